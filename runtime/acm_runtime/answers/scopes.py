"""A run's documents and values as expressions see them, beside the form in which they may be shown."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from acm_runtime.machine.commands import Exchange, Reads
from acm_runtime.machine.program import Program
from acm_runtime.spec import RunSpec
from acm_runtime.values.masks import Masker, hidden_paths, hides, leaves, reach, secrets_in
from acm_runtime.values.sensitivity import Sensitivity
from acm_runtime.values.shelf import Values
from acm_schemas.binding import context_scope
from acm_schemas.diagnostics import AcmError, Steps
from acm_schemas.expressions import Expression, template_expressions


@dataclass(slots=True)
class Scope:
    """`shown` is None in a run with nothing sensitive."""

    real: dict[str, Any]
    shown: dict[str, Any] | None

    def extend(self, name: str, real: Any, shown: Any) -> "Scope":
        return Scope({**self.real, name: real}, None if self.shown is None else {**self.shown, name: shown})

    def hides(self, expressions: Iterable[Expression]) -> bool:
        references = (reference for expression in expressions for reference in expression.references)
        return self.shown is not None and any(hides(self.shown, (ref.root, *ref.path)) for ref in references)

    def tainted_paths(self, template: Any, value: Any) -> Iterator[Steps]:
        """The places in `value`, which `template` gave, that were bound from something sensitive."""
        for path, leaf in leaves(template):
            there, taken = reach(value, path)
            expressions = template_expressions(leaf)
            if taken != path or not self.hides(expressions):
                continue
            first, *others = (ref for expression in expressions for ref in expression.references)
            source = (first.root, *first.path)
            if not others and reach(self.real, source)[0] == there:
                yield from hidden_paths(reach(self.shown, source)[0], path)
            else:
                yield path


class RunData:
    """All that an answer may depend on. Without the real spec and private values, it holds only the shown forms."""

    def __init__(
        self,
        program: Program,
        values: Values,
        salt: str = "",
        shown: RunSpec | None = None,
        inherited: Iterable[Any] = (),
    ) -> None:
        self.program = program
        self.values = values
        self.masker = Masker(salt)
        self.sensitivity = Sensitivity(program)
        self.validators = self.sensitivity.validators
        self.shown_spec = shown or self.sensitivity.shown_spec(self.masker, inherited)
        self.base = Scope(_roots(program.spec), _roots(self.shown_spec) if self.sensitivity.any else None)
        self.secrets = secrets_in(program.spec.to_dict(), self.shown_spec.to_dict()) if self.sensitivity.any else []

    def scope(self, reads: Reads, call: Exchange | None = None) -> Scope:
        real, shown = _with_reads(self.base.real, self.values.real, reads, call), self.base.shown
        return Scope(real, shown and _with_reads(shown, self.values.shown, reads, call))

    def shown_form(self, scope: Scope, template: Any, value: Any, marked: Iterable[Steps] = ()) -> Any:
        if scope.shown is None:
            return value
        return self.masker.mask(value, [*scope.tainted_paths(template, value), *marked], self.secrets)

    def keep_output(self, plan_id: str, job_id: str, input_digest: str | None, output: Any) -> str:
        if not self.sensitivity.any:
            return self.values.put(output, output)
        paths = self.sensitivity.output_paths(plan_id, job_id, output)
        return self.values.put(output, self.masker.mask(output, paths, self._secrets_with([input_digest])))

    def scrub(self, said: Any, *digests: str | None) -> Any:
        """What a tool or a policy said, less the secrets of the run and of the values that it was given."""
        return self.masker.scrub(said, self._secrets_with(digests)) if self.sensitivity.any else said

    def explain(self, error: AcmError, scope: Scope) -> str:
        """An expression's error names keys, and a computed key may be a secret."""
        text = " ".join(
            part for d in error.diagnostics for part in (d.path and f"{d.path}:", d.message, d.hint) if part
        )
        return text if scope.shown is None else str(self.masker.scrub(text, secrets_in(scope.real, scope.shown)))

    def _secrets_with(self, digests: Iterable[str | None]) -> list[Any]:
        values = self.values
        found = [secret for digest in digests for secret in secrets_in(values.real(digest), values.shown(digest))]
        return self.secrets + found


def _roots(spec: RunSpec) -> dict[str, Any]:
    return {"context": context_scope(spec.context), "goal": spec.plans.get("goal") or {}, "params": spec.params}


def _with_reads(
    base: dict[str, Any], read: Callable[[str | None], Any], reads: Reads, call: Exchange | None
) -> dict[str, Any]:
    scope = {**base, "outputs": {task: read(digest) for task, digest in reads.outputs.items()}, "policy": reads.policy}
    if call:
        named = (("input", call.input), ("output", call.output), ("item", call.item))
        scope |= {name: read(digest) for name, digest in named if digest} | {"index": call.index}
    return scope
