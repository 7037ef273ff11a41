"""From the words of a command line to the values that the Python calls take."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from acm_schemas.diagnostics import UsageError

if TYPE_CHECKING:
    from acm_schemas.documents import Context, PlanSet

_GOAL_SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".md")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def wrong_call(message: str, hint: str) -> UsageError:
    return UsageError.of("wrong-call", message, hint)


def with_flag_repeated(words: Sequence[str], flag: str) -> list[str]:
    """`--tools a b`, as a shell pattern gives it, becomes `--tools a --tools b`."""
    spread: list[str] = []
    for word in words:
        if spread[-2:-1] == [flag] and not word.startswith("-"):
            spread.append(flag)
        spread.append(word)
    return spread


def goal_source(text: str) -> str | Path:
    """A mistyped file name must be reported as one, not planned for as if it were a goal."""
    path = Path(text)
    has_suffix = text.lower().endswith(_GOAL_SUFFIXES)
    if os.path.isfile(text):  # noqa: PTH113 - Path.is_file raises when the words are too long for a name.
        return path
    if re.search(r"\s", text):
        in_a_folder = bool(re.search(r"[/\\]", text)) and (path.is_absolute() or os.path.lexists(path.parent))
        is_path = has_suffix and in_a_folder
    else:
        is_path = has_suffix or bool(re.search(r"[/\\]|\.\w{2,5}$", text))
    return path if is_path else text


def declared_params(words: Iterable[str]) -> dict[str, str]:
    """`NAME:TYPE`, where the type is a string unless it is stated."""
    pairs = []
    for word in words:
        name, _, kind = word.partition(":")
        if not name or "=" in word:
            hint = "Write NAME:TYPE, as in orderId:string. The value is given to `acm run`."
            raise wrong_call(f"--param {word!r} does not declare a parameter.", hint)
        pairs.append((name, kind or "string"))
    return _once_each(pairs)


def param_values(words: Iterable[str], schemas: Mapping[str, Any]) -> dict[str, Any]:
    pairs = []
    for word in words:
        name, equals, text = word.partition("=")
        if not name or not equals:
            raise wrong_call(f"--param {word!r} gives no value.", "Write NAME=VALUE, as in orderId=O123.")
        pairs.append((name, _by_schema(text, schemas.get(name, {}))))
    return _once_each(pairs)


def json_value(text: str, flag: str) -> Any:
    try:
        return _strict_json(text)
    except ValueError as error:
        raise wrong_call(f"{flag} is not JSON: {error}.", 'Quote it for the shell, as in \'{"id": "R1"}\'.') from None


def age(text: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)([smhdw])", text)
    if not match:
        raise wrong_call(f"{text!r} is not an age.", "Write a number and s, m, h, d or w, as in 90d.")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def with_limits(specs: Mapping[str, str], limits: Mapping[str, Any]) -> dict[str, Any]:
    """The named models, each with the limits that flags set."""
    if not limits:
        return {}
    from acm_planner.llm import Model

    served = {role: spec for role, spec in specs.items() if not spec.startswith("record:")}
    if not served:
        hint = "Add --model ollama:NAME or openai:NAME, or leave them out."
        raise wrong_call("--model-timeout, --token-budget and --model-cache need a model on a server.", hint)
    return {role: replace(Model.from_environment(spec), **limits) for role, spec in served.items()}


def _by_schema(text: str, schema: Mapping[str, Any]) -> Any:
    """`007` stays text where text is wanted, and `5.10` where a Decimal is. The run refuses what fits neither way."""
    from acm_schemas.values import SchemaValidator, schema_faults

    try:
        value = _strict_json(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text
    if isinstance(value, str) or schema.get("type") == "string" or schema_faults(schema):
        return text
    validator = SchemaValidator(dict(schema))
    would_round = isinstance(value, float) and repr(value) != text and validator.with_quantities(text) is not text
    return text if (would_round or validator.faults(value)) and not validator.faults(text) else value


def _strict_json(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a JSON number")

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values:
            raise wrong_call(f"--param {name} is given twice.", "Give it once. Write a list as JSON: ids='[1, 2]'.")
        values[name] = value
    return values


def read_context(file: Path | None) -> "Context | None":
    """Once, as it may be a pipe."""
    from acm_schemas.reading import as_context

    return None if file is None else as_context(file)


def params_for(plans: "PlanSet", plan_id: str | None, words: list[str] | None) -> dict[str, Any]:
    ranked = [*plans.plans, plans.get(plan_id) if plan_id else plans.chosen]
    schemas = {name: schema for plan in ranked for name, schema in plan.parameters.items()}
    return param_values(words or (), schemas)
