"""Code: search a model's edits for the source that passes the user's tests and reads best."""

import ast
import re
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from random import Random
from statistics import fmean
from typing import Any, Self

from acm_planner.domains.base import Domain
from acm_planner.domains.trials import Trial, run_tests
from acm_planner.search import MCTSConfig
from acm_planner.search.options import check_numbers
from acm_planner.search.prompts import Complete, ask
from acm_planner.search.waiting import waited
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError

KEEP, REVISE = "keep", "revise"
_DECISIONS = (ast.If, ast.For, ast.While, ast.ExceptHandler, ast.BoolOp, ast.IfExp, ast.match_case)
_FENCED = re.compile(r"^```[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class EditRequest:
    """Asks for `count` new versions of the whole of `source`. `failures` is by test name."""

    source: str
    failures: dict[str, str]
    count: int


@dataclass(frozen=True, slots=True)
class Edit:
    source: str

    def __str__(self) -> str:
        return f"edit {digest(self.source)[7:15]}"


Editor = Callable[[EditRequest], Iterable[str] | Awaitable[Iterable[str]]]


def python_quality(source: str) -> float:
    """From 0 to 1: it parses, is short, has few branches, and its functions are documented."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return 0.0
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    documented = fmean([bool(ast.get_docstring(function)) for function in functions] or [0])
    decisions = sum(isinstance(node, _DECISIONS) for node in nodes) / max(1, len(functions))
    return 0.4 * 200 / (200 + len(nodes)) + 0.4 * 5 / (5 + decisions) + 0.2 * documented


def _keep_or_any(_: Any, actions: Sequence[Any], random: Random) -> Any:
    """A rollout tests one version and calls no model."""
    return KEEP if KEEP in actions else random.choice(actions)


class Code(Domain):
    """Each version is kept or revised, and only revising calls `editor`. Each version is tested once.

    Value: the tests passed, plus half of `quality`, which therefore never outweighs one test. `tests` and `files`
    map file names to their text. The candidate runs with your permissions: use a container for untrusted code.
    """

    config = MCTSConfig(iterations=20, discount=1, rollout=_keep_or_any, refinement=0, exploration=0.5)

    def __init__(
        self,
        source: str,
        *,
        tests: Mapping[str, str],
        editor: Editor,
        filename: str = "solution.py",
        files: Mapping[str, str] | None = None,
        command: Sequence[str] | None = None,
        timeout_sec: float = 10,
        quality: Callable[[str], float] = python_quality,
        branches: int = 3,
        max_edits: int = 4,
    ) -> None:
        self.timeout_sec, self.branches, self.max_edits = timeout_sec, branches, max_edits
        check_numbers(self, "timeout_sec", 0)
        check_numbers(self, "branches max_edits", 1, whole=True)
        _check_files(tests, [filename, *(files or ())], command)
        self._files, self._tests, self._filename = {**(files or {}), **tests}, list(tests), filename
        self._editor, self._command, self._quality = editor, command, quality
        self._id = digest(self._files)
        self._trials: dict[str, Trial] = {}
        self._edits: dict[str, list[Edit]] = {}
        self._edits_made = 0
        self._revising = False
        self.source = source

    def trial(self) -> Trial:
        if self.source not in self._trials:
            files = self._files | {self._filename: self.source}
            self._trials[self.source] = run_tests(files, self._tests, self._command, self.timeout_sec)
        return self._trials[self.source]

    def get_state_hash(self) -> Hashable:
        return self._id, self.source, self._revising

    def get_actions(self) -> list[Any]:
        if not self._revising:
            return [KEEP, REVISE] if self._edits_made < self.max_edits else [KEEP]
        if self.source not in self._edits:
            versions = waited(self._editor(EditRequest(self.source, self.trial().failures, self.branches)))
            distinct = dict.fromkeys([versions] if isinstance(versions, str) else versions)
            self._edits[self.source] = [Edit(text) for text in distinct if text.strip() and text != self.source]
        return self._edits[self.source]

    def step(self, action: Edit | str) -> tuple[Self, float, bool]:
        self._revising = action == REVISE
        if isinstance(action, Edit):
            self.source = action.source
            self._edits_made += 1
        return self, 0.0, action == KEEP

    def evaluate(self) -> float:
        return self.trial().passed + min(1, max(0, self._quality(self.source))) / 2


def prompt_editor(complete: Complete, task: str = "Make the tests pass, and keep the code simple.") -> Editor:
    """An editor that asks any `prompt -> text` function, once for each version."""

    async def edit(request: EditRequest) -> list[str]:
        failures = "\n".join(f"{name}:\n{text}" for name, text in list(request.failures.items())[:3]) or "None."
        prompt = f"{task}\n\nThe file:\n```\n{request.source}\n```\n\nFailing tests:\n{failures}\n\n"
        versions = []
        for number in range(1, request.count + 1):
            order = f"This is attempt {number} of {request.count}. Reply with the whole new file in one code block."
            reply = await ask(complete, prompt + order, 0.7)
            versions.append(max(_FENCED.findall(reply), key=len, default=reply))
        return versions

    return edit


def _check_files(tests: Mapping[str, str], others: list[str], command: Sequence[str] | None) -> None:
    if not isinstance(tests, Mapping) or not tests:
        raise UsageError.of("bad-option", "There are no tests to judge by.", 'Give tests={"test_x.py": its text}.')
    if isinstance(command, str):
        raise UsageError.of("bad-option", "The command is one string.", 'Give a list, such as ["pytest", "-q"].')
    names = [*tests, *others]
    for name in names:
        if not PurePath(name).parts or PurePath(name).anchor or ".." in PurePath(name).parts or names.count(name) > 1:
            message = f"{name!r} cannot name a file in the test folder."
            raise UsageError.of("bad-option", message, "Use each name once, as a relative path with no '..'.")
