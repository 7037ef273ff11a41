"""Which values are sensitive: those a schema marks, and those a plan binds into a marked field."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from acm_runtime.machine.program import UNDO, Graph, Program
from acm_runtime.redaction.masks import Echoes, Masker, secrets_in
from acm_runtime.redaction.provenance import Provenance
from acm_runtime.spec import RunSpec, stated_tasks
from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.diagnostics import Segments
from acm_schemas.documents import Capability
from acm_schemas.expressions import Reference, template_expressions, template_references
from acm_schemas.json_paths import leaves, reach
from acm_schemas.values import SchemaValidator


@dataclass(frozen=True, slots=True)
class Validators:
    input: SchemaValidator
    output: SchemaValidator


def validators_of(contracts: Mapping[str, Capability]) -> dict[str, Validators]:
    return {name: Validators(compiled(c.input_schema), compiled(c.output_schema)) for name, c in contracts.items()}


@cache
def _builtin_validators() -> dict[str, Validators]:
    return validators_of(BUILTIN_CALLS)


def compiled(schema: Any) -> SchemaValidator:
    return _compiled(to_json(schema))


@lru_cache(maxsize=4096)
def _compiled(schema_text: bytes) -> SchemaValidator:
    return SchemaValidator(from_json(schema_text))


@dataclass(frozen=True, slots=True)
class _Feed:
    """What is at `source` goes to `target` in a tool's input. With `per_item`, that part of each of its items does."""

    source: Segments
    per_item: Reference | None
    target: Segments
    validator: SchemaValidator

    def sensitive_paths(self, scope: Mapping[str, Any]) -> Iterator[Segments]:
        value, taken = reach(scope, self.source)
        if self.per_item is not None and isinstance(value, list):
            for index, item in enumerate(value):
                # A part that must be there, and is not, was made by `forEach` from any of the others.
                is_made = not self.per_item.optional and len(reach(item, self.per_item.path)[1]) < len(
                    self.per_item.path
                )
                part = () if is_made else self.per_item.path
                yield from replace(self, source=(*taken, index, *part), per_item=None).sensitive_paths(scope)
        elif len(taken) == len(self.source):
            depth = len(self.target)
            for path in self.validator.sensitive_paths(_placed_at(self.target, value)):
                if path[:depth] == self.target[: len(path)]:
                    yield taken + path[depth:]
        elif self._has_other_shape(value, taken) and self.validator.sensitive_paths(_placed_at(self.target, "")):
            yield taken

    def _has_other_shape(self, value: Any, taken: Segments) -> bool:
        """Whether an output has a list or text where the plan reads a field, which may then lie anywhere in it."""
        segment = self.source[len(taken)]
        reads_field = taken[:1] == ("outputs",) and isinstance(segment, str) and segment != "length"
        return reads_field and isinstance(value, list | str)


class Sensitivity:
    """`any` is false for most runs, which then skip all of this."""

    def __init__(self, program: Program) -> None:
        self._program = program
        stated = {contract.name: contract for contract in program.plans.capabilities}
        self.validators = _builtin_validators() | validators_of(stated | program.contracts)
        self._parameters = [
            (name, compiled(schema))
            for graph in program.graphs.values()
            for name, schema in graph.plan.parameters.items()
        ]
        marked = [v for pair in self.validators.values() for v in (pair.input, pair.output)]
        nodes = (node for graph in program.graphs.values() for node in graph.nodes.values())
        marked += [compiled(node.task.output_schema) for node in nodes if node.task.output_schema]
        self.any = any([v.has_sensitive for v in marked] + [v.has_sensitive for _, v in self._parameters])
        self.any |= any(link and link["masked"] for link in (program.spec.replan, program.spec.retry))
        self._feeds: dict[tuple[str, ...], list[_Feed]] = {}
        self._secrets_in_code: list[str] = []
        self.spelt_secrets: list[str] = []
        for plan_id, graph in program.graphs.items() if self.any else ():
            for feed in self._find_feeds(graph):
                origin = (plan_id, str(feed.source[1])) if feed.source[0] == "outputs" and feed.source[1:] else ()
                self._feeds.setdefault(origin, []).append(feed)

    def output_paths(self, plan_id: str, job_id: str, output: Any) -> list[Segments]:
        """The sensitive places in the output of one call."""
        node = self._program.node(plan_id, job_id)
        job_id, own = job_id if job_id.endswith(UNDO) else node.task.id, node.task.output_schema
        validator = (
            self.validators[node.contract.name].output if own is None and node.kind == "call" else compiled(own or {})
        )
        paths = validator.sensitive_paths(output) + validator.misshapen_paths(output)
        for feed in self._feeds.get((plan_id, job_id), ()):
            if not node.task.for_each:
                paths += [path[2:] for path in feed.sensitive_paths({"outputs": {job_id: output}})]
                continue
            # This output will be one item of a list, and any item may be the one that is read.
            first = replace(feed, source=(*feed.source[:2], 0, *feed.source[3:])) if feed.source[2:] else feed
            paths += [path[3:] for path in first.sensitive_paths({"outputs": {job_id: [output]}})]
        return paths

    def shown_spec(self, masker: Masker, inherited: Iterable[Any]) -> RunSpec:
        """The spec with its sensitive facts, parameters and literals masked, and the `inherited` secrets too."""
        spec = self._program.spec
        if not self.any:
            return spec
        given = {"context": spec.context, "params": spec.params, "goal": spec.plans.get("goal"), "plans": spec.plans}
        paths = [path for feed in self._feeds.get((), ()) for path in feed.sensitive_paths(given) if path[1:]]
        for name, validator in self._parameters:
            if name in spec.params:
                paths += [("params", name, *path) for path in validator.sensitive_paths(spec.params[name])]
        paths += self._literal_paths()
        # Documents keep their shape, so that they still read as a context, a goal and a plan.
        paths = [(*path, *below) for path in paths for below, _ in leaves(reach(given, path)[0])]
        shown = masker.hide(given, paths)
        secrets = Echoes([*secrets_in(given, shown), *inherited, *self._secrets_in_code, *self.spelt_secrets])
        plans = shown["plans"] | ({"goal": shown["goal"]} if shown["goal"] else {})
        return replace(
            spec,
            context={key: masker.scrub(value, secrets) for key, value in shown["context"].items()},
            params={key: masker.scrub(value, secrets) for key, value in shown["params"].items()},
            plans=_scrub_prose(plans, masker, secrets),
            replan=spec.replan
            and spec.replan | {key: masker.scrub(spec.replan[key], secrets) for key in _REPLAN_PROSE},
        )

    def _literal_paths(self) -> Iterator[Segments]:
        for at_plan, plan in enumerate(self._program.spec.plans["plans"]):
            for place, task in stated_tasks(plan, ("plans", "plans", at_plan)):
                for call, at in ((task, place), (task.get("compensation"), (*place, "compensation"))):
                    if call and call.get("capability") in self.validators and (template := call.get("input")):
                        for path in self.validators[call["capability"]].input.sensitive_paths(template):
                            found = leaves(reach(template, path)[0], (*at, "input", *path))
                            yield from (where for where, leaf in found if not template_expressions(leaf))

    def _find_feeds(self, graph: Graph) -> Iterator[_Feed]:
        provenance = Provenance(graph)
        for node in (node for node in graph.nodes.values() if node.kind == "call"):
            for part in filter(None, (node, node.undo)):
                validator = self.validators[part.contract.name].input
                for target, leaf in leaves(part.task.input) if validator.has_sensitive else ():
                    is_secret = is_sensitive_at(validator, target)
                    for read in template_references(leaf):
                        if is_secret and self._program.rules.secrets_traced_to_literals:
                            self.spelt_secrets += provenance.spelt_earlier(read, node)
                        for source, per_item in provenance.origins(read, node):
                            yield _Feed(source, per_item, target, validator)
                            if is_secret:
                                reads, literals = provenance.ingredients(source)
                                yield from (_Feed(*origin, target, validator) for origin in reads)
                                self._secrets_in_code += literals


def _placed_at(path: Segments, value: Any) -> Any:
    for segment in reversed(path):
        value = {segment: value} if isinstance(segment, str) else [None] * segment + [value]
    return value


def is_sensitive_at(validator: SchemaValidator, path: Segments) -> bool:
    return any(found == path[: len(found)] for found in validator.sensitive_paths(_placed_at(path, "text")))


_PROSE = frozenset(
    {"intent", "mustInclude", "rationale", "title", "uncovered", "planner", "metadata", "default", "code"}
)
_REPLAN_PROSE = ("cause", "difference")
_TEMPLATES = frozenset({"input", "idemKey", "policyInput", "outputs"})
_HOLDS_PROSE = frozenset(
    {
        "goal",
        "acceptance",
        "selection",
        "plans",
        "tasks",
        "compensation",
        "compute",
        "block",
        "test",
        "handlers",
        "else",
        "finally",
    }
)


def _scrub_prose(part: Any, masker: Masker, secrets: Echoes) -> Any:
    """A goal's words and the planner's reasons may quote a secret. Ids, names and expressions stay as they are."""
    if isinstance(part, list):
        return [_scrub_prose(item, masker, secrets) for item in part]
    if not isinstance(part, dict):
        return part
    scrubbed = dict(part)
    for key, item in part.items():
        if key in _HOLDS_PROSE:
            scrubbed[key] = _scrub_prose(item, masker, secrets)
        elif key == "parameters":
            scrubbed[key] = {name: _scrub_prose(schema, masker, secrets) for name, schema in item.items()}
        elif key in _TEMPLATES:
            scrubbed[key] = _scrub_literals(item, masker, secrets)
        elif key in _PROSE:
            scrubbed[key] = masker.scrub(item, secrets)
    return scrubbed


def _scrub_literals(template: Any, masker: Masker, secrets: Echoes) -> Any:
    if isinstance(template, dict):
        return {key: _scrub_literals(item, masker, secrets) for key, item in template.items()}
    if isinstance(template, list):
        return [_scrub_literals(item, masker, secrets) for item in template]
    return template if template_expressions(template) else masker.scrub(template, secrets)
