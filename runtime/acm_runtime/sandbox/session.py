"""The variables of one running plan, and how a compute task runs on them."""

import keyword
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acm_runtime.sandbox import programs
from acm_runtime.sandbox.crossing import typed, untyped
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
        self._seat = Seat()
        self._workers: Workers | None = None
        self._codes: dict[str, int] = {}
        self._variables: set[str] = set()
        self._name_sets: dict[frozenset[str], int] = {}
        self._forgotten: deque[str] = deque()
        self._has_prelude = False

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
        program = programs.program(compute.code)
        if isinstance(program, Fault):
            return _refused(f"{program.message} {program.hint}".strip(), program.line)
        new_sets = [each.names for each in rounds if each.names not in self._name_sets]
        names = {*inputs, *compute.gives}.union(*new_sets) - self._variables
        if bad := sorted(name for name in names if not _is_variable(name)):
            return _refused(f"{bad[0]!r} cannot be the name of a variable.")
        values = {name: typed(given) for name, given in inputs.items() if isinstance(given, Input)}
        errors = {name: (it.type, it.message, it.ref) for name, it in inputs.items() if isinstance(it, Caught)}
        workers = self._own_workers()
        with workers.session(self._seat, patient) as session:
            text = self._definitions(compute.code, program, names, new_sets) + "_acm_run(*_acm_request)"
            places = [(each.key, self._name_sets[each.names]) for each in rounds]
            forgotten = [self._forgotten.popleft() for _ in range(len(self._forgotten))]
            request = (self._codes[compute.code], values, errors, compute.gives, places, forgotten, ref)
            outcome = self._feed(session, text, request)
            if outcome.limit:
                workers.release(self._seat)
        if outcome.limit == "time" and patient and not self._seat.patient:
            raise SandboxLost("a sandbox that began with the usual time limit cannot be given more")
        return Outcome(untyped(outcome.gives, output_schema)) if outcome.gives else outcome

    def forget(self, key: str) -> None:
        """Free the variables of a round that has ended."""
        if self._workers:
            self._forgotten.append(key)

    def close(self) -> None:
        """Free the worker and the variables."""
        if self._workers:
            _release(self._workers, self._seat)

    def _own_workers(self) -> Workers:
        workers = shared_workers()
        if self._workers is None:
            self._workers = workers
            weakref.finalize(self, _release, workers, self._seat).atexit = False
        if workers is not self._workers:
            raise SandboxLost("the sandbox belongs to the process that this one was forked from")
        return workers

    def _definitions(self, code: str, program: str, names: set[str], name_sets: list[frozenset[str]]) -> str:
        """What the session has not been told yet."""
        text = ""
        if code not in self._codes:
            self._codes[code] = len(self._codes)
            text = f"{program}\n_acm_CODES.append({programs.CODE_FUNCTION})\n"
        self._variables |= names
        text += "".join(map(programs.accessors, sorted(names)))
        for name_set in dict.fromkeys(name_sets):
            self._name_sets[name_set] = len(self._name_sets)
            text += f"_acm_NAME_SETS.append({sorted(name_set)!r})\n"
        return text

    def _feed(self, session: "MontySession", text: str, request: tuple[Any, ...]) -> Outcome:
        from pydantic_monty import MontyCrashedError, MontyRuntimeError

        try:
            if not self._has_prelude:
                session.feed_run(programs.prelude().text)
                self._has_prelude = True
            answer = session.feed_run(text, inputs={"_acm_request": request})
        except MontyRuntimeError as error:
            # The prelude catches each exception that the code could have caught. These two are Monty's own.
            if isinstance(cause := error.exception(), MemoryError | TimeoutError):
                return Outcome(limit="memory" if isinstance(cause, MemoryError) else "time")
            raise
        except MontyCrashedError as error:
            if error.timed_out:
                return Outcome(limit="time")
            shared_workers().release(self._seat)
            raise SandboxLost(str(error)) from error
        if isinstance(answer, tuple):
            name, message, line = answer
            return Outcome(raised=Raised(EXCEPTIONS.get(name) or (name, *EXCEPTIONS["Exception"]), message, line))
        return Outcome(limit="size") if answer is None else Outcome(answer)


def _refused(message: str, line: int | None = None) -> Outcome:
    return Outcome(raised=Raised(("SyntaxError",), message, line))


def _is_variable(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and not name.startswith(RESERVED_PREFIX)


def _release(workers: Workers, seat: Seat) -> None:
    with seat.lock:
        workers.release(seat)
