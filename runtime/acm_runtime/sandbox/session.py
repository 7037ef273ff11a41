"""The variables of one running plan, and how a compute task runs on them."""

import keyword
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acm_runtime.sandbox import programs
from acm_runtime.sandbox.crossing import typed, untyped
from acm_runtime.sandbox.gathering import Gathering
from acm_runtime.sandbox.interpreter import monty
from acm_runtime.sandbox.messages import Caught, Input, Outcome, Raised, Round, SandboxLost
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

    def run(
        self,
        compute: Compute,
        inputs: Mapping[str, Input | Caught],
        *,
        output_schema: dict[str, Any] | None = None,
        rounds: Sequence[Round] = (),
        ref: int = 0,
        patient: bool = False,
    ) -> Outcome:
        """Run the code, within `rounds`, outermost first. A later `Caught` with this `ref` is what it raised.

        `patient` gives more time, for a compute that has run before. Raises `SandboxLost` if the variables are gone.
        """
        kind = self._gathering.kind_of(compute, inputs, rounds)
        is_repeat = self._gathering.is_proven(kind) and not (self._place and self._place[1].is_lost)
        if is_repeat and self._gathering.hold(self._request(compute, inputs, rounds, ref)):
            return Outcome({})
        try:
            workers, seat = self._place or self._start()
            with workers.session(seat, patient) as session:
                outcome = _feed_all(session, self._gathering.take_held())
                if not (is_repeat or outcome.limit):
                    outcome = self._prepare(session, compute, inputs, rounds) or _feed(
                        session, self._request(compute, inputs, rounds, ref)
                    )
        except monty().MontyCrashedError as error:
            if not error.timed_out:
                raise SandboxLost(str(error)) from error
            return Outcome(limit="time")
        self._gathering.has_run(kind, succeeded=outcome.gives is not None)
        if outcome.limit:
            self.close()
        if outcome.limit == "time" and patient and not seat.patient:
            raise SandboxLost("a sandbox that has run with the usual time limit cannot be given more")
        return Outcome(untyped(outcome.gives, output_schema)) if outcome.gives else outcome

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

    def _prepare(
        self, session: "MontySession", compute: Compute, inputs: Mapping[str, object], rounds: Sequence[Round]
    ) -> Outcome | None:
        """Tell the session the code and the names that are new to it. Gives an outcome if they cannot run."""
        program = "" if compute.code in self._codes else programs.program(compute.code)
        if isinstance(program, Fault):
            return _refused(f"{program.message} {program.hint}".strip(), program.line)
        name_sets = list(dict.fromkeys(each.names for each in rounds if each.names not in self._name_sets))
        names = sorted({*inputs, *compute.gives}.union(*name_sets) - self._variables)
        if bad := [name for name in names if not _is_variable(name)]:
            return _refused(f"{bad[0]!r} cannot be the name of a variable.")
        if not (program or names or name_sets):
            return None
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

    def _request(
        self, compute: Compute, inputs: Mapping[str, Input | Caught], rounds: Sequence[Round], ref: int
    ) -> tuple[Any, ...]:
        """The arguments of the prelude's `run`."""
        values = {name: typed(given) for name, given in inputs.items() if isinstance(given, Input)}
        errors = {name: (it.type, it.message, it.ref) for name, it in inputs.items() if isinstance(it, Caught)}
        places = [(each.key, self._name_sets[each.names]) for each in rounds]
        forgotten = [self._forgotten.popleft() for _ in range(len(self._forgotten))]
        return self._codes[compute.code], values, errors, compute.gives, places, forgotten, ref


def _feed(session: "MontySession", request: tuple[Any, ...]) -> Outcome:
    try:
        answer = session.feed_run("_acm_run(*_acm_in)", inputs={"_acm_in": request})
    except monty().MontyRuntimeError as error:
        return _uncaught(error.exception())
    if isinstance(answer, tuple):
        return _raised(*answer)
    return Outcome(limit=answer) if isinstance(answer, str) else Outcome(answer)


def _feed_all(session: "MontySession", requests: list[tuple[Any, ...]]) -> Outcome:
    """Requests that give nothing, and that only a limit can stop."""
    code = "[_acm_answer for _acm_each in _acm_in if (_acm_answer := _acm_run(*_acm_each))]"
    try:
        unexpected = session.feed_run(code, inputs={"_acm_in": requests}) if requests else []
    except monty().MontyRuntimeError as error:
        unexpected = [_uncaught(error.exception()).limit]
    if unexpected and not isinstance(unexpected[0], str):
        raise SandboxLost("code that had appended to a list could not do so again")
    return Outcome(limit=unexpected[0]) if unexpected else Outcome({})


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
