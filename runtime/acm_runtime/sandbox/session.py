"""The variables of one running plan, and how a compute task runs on them."""

import keyword
import weakref
from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from acm_runtime.sandbox import programs
from acm_runtime.sandbox.crossing import typed, untyped
from acm_runtime.sandbox.gathering import Gathering
from acm_runtime.sandbox.interpreter import monty
from acm_runtime.sandbox.messages import Input, Outcome, Raised, SandboxLost, Snippet
from acm_runtime.sandbox.workers import Seat, Workers, shared_workers
from acm_schemas.compute import EXCEPTIONS, Fault
from acm_schemas.compute.dialect import RESERVED_PREFIX
from acm_schemas.documents import Compute

if TYPE_CHECKING:
    from pydantic_monty import MontySession


class Sandbox:
    """The variables of one running plan. It starts Monty at its first `run`, and takes one `run` at a time."""

    def __init__(self) -> None:
        self._place: tuple[Workers, Seat] | None = None
        self._codes: dict[str, int] = {}
        self._variables: set[str] = set()
        self._name_sets: dict[frozenset[str], int] = {}
        self._forgotten: deque[str] = deque()
        self._gathering = Gathering()

    def run(self, snippet: Snippet, *, patient: bool = False) -> Outcome:
        """`patient` gives more time, for code that has run before. Raises `SandboxLost` if the variables are gone."""
        return self.run_all([snippet], patient=patient)[0]

    def run_all(self, snippets: Sequence[Snippet], *, patient: bool = False) -> list[Outcome]:
        """Run the first snippet, and in the same trip as many of the next as need no preparing, up to one that raises.

        They share the limits of one. So if several pass a limit, none can be blamed, and it raises `SandboxLost`.
        """
        if self.hold(snippets[0]):
            return [Outcome({})]
        snippets = [snippets[0], *takewhile(self._is_prepared, snippets[1:])]
        try:
            workers, seat = self._place or self._start()
            with workers.session(seat, patient) as session:
                outcomes = self._trip(session, snippets)
        except monty().MontyCrashedError as error:
            if not error.timed_out or snippets[1:]:
                raise SandboxLost(str(error)) from error
            return [Outcome(limit="time")]
        if limit := outcomes[-1].limit:
            self.close()
            if snippets[1:]:
                raise SandboxLost("snippets that shared a trip passed a limit")
            if limit == "time" and patient and not seat.patient:
                raise SandboxLost("a sandbox that has run with the usual time limit cannot be given more")
        for snippet, outcome in zip(snippets, outcomes, strict=False):
            self._gathering.has_run(snippet, succeeded=outcome.gives is not None)
            outcome.gives = outcome.gives and untyped(outcome.gives, snippet.output_schema)
        return outcomes

    def knows(self, compute: Compute) -> bool:
        return compute.code in self._codes

    def may_hold(self, compute: Compute) -> bool:
        return self._gathering.may_hold(compute) and not (self._place and self._place[1].is_lost)

    def hold(self, snippet: Snippet) -> bool:
        """Keep the snippet for the next trip, if it is sure to succeed and to give nothing."""
        if not (self.may_hold(snippet.compute) and self._gathering.is_repeat(snippet)):
            return False
        self._gathering.hold(snippet, self._request(snippet))
        return True

    def forget(self, key: str) -> None:
        """Free the variables of a round that has ended."""
        self._gathering.forget(key)
        if self._place:
            self._forgotten.append(key)

    def close(self) -> None:
        """Free the worker and the variables. A `run` that is under way in another thread ends first."""
        if self._place:
            workers, seat = self._place
            workers.release(seat)

    def _start(self) -> tuple[Workers, Seat]:
        workers = shared_workers()
        seat = workers.new_seat()
        weakref.finalize(self, workers.release, seat).atexit = False
        self._place = workers, seat
        return self._place

    def _trip(self, session: "MontySession", snippets: Sequence[Snippet]) -> list[Outcome]:
        if (held := self._gathering.take_held()) and (stopped := _feed_held(session, held)):
            return [stopped]
        if not self._is_prepared(snippets[0]) and (refused := self._prepare(session, snippets[0])):
            return [refused]
        return _feed(session, [self._request(snippet) for snippet in snippets])

    def _is_prepared(self, snippet: Snippet) -> bool:
        return (
            self.knows(snippet.compute)
            and self._variables.issuperset((*snippet.inputs, *snippet.compute.gives))
            and all(each.names in self._name_sets for each in snippet.rounds)
        )

    def _prepare(self, session: "MontySession", snippet: Snippet) -> Outcome | None:
        """Tell the session the code and the names that are new to it. Gives an outcome if they cannot run."""
        compute, inputs, rounds = snippet.compute, snippet.inputs, snippet.rounds
        program = "" if compute.code in self._codes else programs.program(compute.code)
        if isinstance(program, Fault):
            return _refused(f"{program.message} {program.hint}".strip(), program.line)
        name_sets = list(dict.fromkeys(each.names for each in rounds if each.names not in self._name_sets))
        names = sorted({*inputs, *compute.gives}.union(*name_sets) - self._variables)
        if bad := [name for name in names if not _is_variable(name)]:
            return _refused(f"{bad[0]!r} cannot be the name of a variable.")
        lines = [program, *map(programs.accessors, names)]
        lines += [f"_acm_NAME_SETS.append({sorted(name_set)!r})" for name_set in name_sets]
        try:
            session.feed_run("\n".join(lines))
        except monty().MontySyntaxError as error:
            return _refused(f"The sandbox cannot take this code: {error}.")
        except monty().MontyRuntimeError as error:
            return _uncaught(error.exception())
        self._codes.setdefault(compute.code, len(self._codes))
        self._variables.update(names)
        for name_set in name_sets:
            self._name_sets[name_set] = len(self._name_sets)
        return None

    def _request(self, snippet: Snippet) -> tuple[Any, ...]:
        """The arguments of the prelude's `run`. What is seldom there is left out, as each value costs time to send."""
        values, errors = {}, {}
        for name, given in snippet.inputs.items():
            if isinstance(given, Input):
                values[name] = typed(given)
            else:
                errors[name] = given.type, given.message, given.ref
        request = snippet.if_given, self._codes[snippet.compute.code], values, snippet.compute.gives, snippet.ref
        if not (snippet.rounds or errors or self._forgotten):
            return request
        places = [(each.key, self._name_sets[each.names]) for each in snippet.rounds]
        forgotten = [self._forgotten.popleft() for _ in range(len(self._forgotten))]
        return *request, places, forgotten, errors


def _feed(session: "MontySession", requests: list[tuple[Any, ...]]) -> list[Outcome]:
    try:
        answers = session.feed_run("_acm_run_all(_acm_in)", inputs={"_acm_in": requests})
    except monty().MontyRuntimeError as error:
        outcome = _uncaught(error.exception())
        if requests[1:] and not outcome.limit:
            raise SandboxLost("one of several snippets could not be taken") from error
        return [outcome]
    return [_outcome(answer) for answer in answers]


def _feed_held(session: "MontySession", requests: list[tuple[Any, ...]]) -> Outcome | None:
    """They give nothing, and only a limit can stop them. Gives an outcome if one did."""
    last = _feed(session, requests)[-1]
    if last.raised:
        raise SandboxLost("code that had appended to a list could not do so again")
    return last if last.limit else None


def _outcome(answer: dict[str, Any] | tuple[str, str, int | None] | str) -> Outcome:
    if isinstance(answer, tuple):
        return _raised(*answer)
    return Outcome(limit=answer) if isinstance(answer, str) else Outcome(answer)


def _uncaught(error: BaseException) -> Outcome:
    """The prelude catches all that the code could. What passes it is a limit, or something that Monty cannot do."""
    if isinstance(error, MemoryError | TimeoutError):
        return Outcome(limit="memory" if isinstance(error, MemoryError) else "time")
    return _raised(type(error).__name__, str(error), None)


def _raised(name: str, message: str, line: int | None) -> Outcome:
    return Outcome(raised=Raised(EXCEPTIONS.get(name) or (name, *EXCEPTIONS["Exception"]), message, line))


def _refused(message: str, line: int | None = None) -> Outcome:
    return Outcome(raised=Raised(("SyntaxError",), message, line))


def _is_variable(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and not name.startswith(RESERVED_PREFIX)
