"""A run's documents and values as expressions see them, beside the form in which they may be shown."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from acm_runtime.evaluation.quantities import Quantities, node_of_call
from acm_runtime.evaluation.sandboxes import Sandboxes
from acm_runtime.evaluation.suppliers import Suppliers
from acm_runtime.evaluation.tallies import RunningTotals
from acm_runtime.machine.commands import Exchange, Question, Reads
from acm_runtime.machine.messages import frozen_sentence
from acm_runtime.machine.program import Node, Program, has_code
from acm_runtime.policy.copies import SharedCopies
from acm_runtime.redaction.masks import Echoes, Masker, hidden_paths, hides, secrets_in
from acm_runtime.redaction.secrecy import SecretsMet
from acm_runtime.redaction.sensitivity import Sensitivity, compiled
from acm_runtime.spec import RunSpec, stated_tasks
from acm_runtime.values.blobs import Values
from acm_schemas.binding import scope_of_parsed
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError, Segments
from acm_schemas.documents import Capability
from acm_schemas.expressions import Expression, template_expressions
from acm_schemas.expressions.numbers import integers_as_doubles
from acm_schemas.json_paths import leaves, reach
from acm_schemas.values import SchemaValidator

# What a capability would make of a stated input, given the call's index too. None if it takes it as it is.
Converter = Callable[[str, dict[str, Any], int], dict[str, Any] | None]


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

    def tainted_paths(self, template: Any, value: Any) -> Iterator[Segments]:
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
        if has_code(graph.plan for graph in program.graphs.values()):
            values.keep_order()
        self.masker = Masker(salt)
        self.sensitivity = Sensitivity(program)
        self.validators = self.sensitivity.validators
        self.shown_spec = shown or self.sensitivity.shown_spec(self.masker, inherited)
        self.base = Scope(_roots(program.spec), _roots(self.shown_spec) if self.sensitivity.any else None)
        self.secrets = secrets_in(program.spec.to_dict(), self.shown_spec.to_dict()) if self.sensitivity.any else []
        self.secrets += self.sensitivity.spelt_secrets
        self._fixed, self._met = Echoes(self.secrets), SecretsMet(values)
        self.quantities = {plan_id: Quantities(program, graph, values) for plan_id, graph in program.graphs.items()}
        # Set by whoever drives the run, from its tools. A replay sets it from the record.
        self.convert: Converter = lambda *_: None
        self.suppliers_in_loops: dict[tuple[str, str], Suppliers] = {}
        self.policy_copies = SharedCopies()
        self.sandboxes: dict[str, Sandboxes] = defaultdict(Sandboxes)

    @cached_property
    def shown_code(self) -> dict[tuple[str, str], str]:
        """The code of each compute task as it may be shown, by plan and task."""
        plans = self.shown_spec.plans["plans"]
        tasks = ((plan["id"], task) for plan in plans for _, task in stated_tasks(plan))
        return {(plan_id, task["id"]): task["compute"]["code"] for plan_id, task in tasks if "compute" in task}

    @cached_property
    def totals(self) -> RunningTotals:
        return RunningTotals(self._tools_to_total(), self.values.real)

    @cached_property
    def shown_totals(self) -> RunningTotals:
        return RunningTotals(self._tools_to_total(), self.values.shown)

    def _tools_to_total(self) -> dict[str, Capability]:
        inherited = {call["capability"] for call in self.program.inherited}
        stated = {contract.name: contract for contract in self.program.plans.capabilities if contract.name in inherited}
        return stated | self.program.contracts

    def close_sandboxes(self) -> None:
        """Free their processes. The next compute makes the variables again."""
        for sandboxes in self.sandboxes.values():
            sandboxes.close()

    def output_validator(self, node: Node) -> SchemaValidator:
        own = node.task.output_schema
        return self.validators[node.contract.name].output if own is None else compiled(own)

    @cached_property
    def earlier_writes(self) -> dict[tuple[str, str], list[int]]:
        """The positions of the replaced runs' writes, by capability and the digest of the real input."""
        found: dict[tuple[str, str], list[int]] = {}
        for position, write in enumerate(self.program.spec.earlier_writes):
            planned = self.as_planned(write["capability"], write["input"], write.get("stated"))
            found.setdefault((write["capability"], digest(planned)), []).append(position)
        return found

    def as_planned(self, capability: str, input_digest: str | None, stated: str | None) -> Any:
        """An input with its schema's defaults, before any validator: what tells whether two calls are the same."""
        if stated is None or capability not in self.validators:
            return self.values.real(input_digest)
        return self.validators[capability].input.with_defaults(self.values.real(stated))

    def arithmetic(self) -> AbstractContextManager[None]:
        """Within this, expressions calculate as the run's rules say."""
        return nullcontext() if self.program.rules.exact_values else integers_as_doubles()

    def scope(self, command: Question, call: Exchange | None = None) -> Scope:
        values, reads = self.values, command.reads
        real = _with_reads(self.base.real, values.peek, reads, call)
        if call and call.stated:
            node = node_of_call(self.program.graphs[command.plan], command)
            # A compensation's own validators would otherwise act on what has been through the write's already.
            real["input"] = self.as_planned(node.contract.name, call.input, call.stated)
        if (quantities := self.quantities[command.plan]).any:
            quantities.mark(real, command, call)
        if self.base.shown is None:
            return Scope(real, None)
        real["policy"] = {task: values.unmask(verdict) for task, verdict in reads.policy.items()}
        return Scope(real, _with_reads(self.base.shown, values.public.peek, reads, call))

    def shown_form(self, scope: Scope, template: Any, value: Any, marked: Iterable[Segments] = ()) -> Any:
        if scope.shown is None:
            return value
        return self.masker.mask(value, [*scope.tainted_paths(template, value), *marked], self._fixed)

    def keep_output(self, plan_id: str, job_id: str, input_digest: str | None, output: Any) -> str:
        if not self.sensitivity.any:
            return self.values.put(output, output, is_read=True)
        paths = self.sensitivity.output_paths(plan_id, job_id, output)
        given = self._met.held_by(self.values, [input_digest])
        return self.values.put(output, self.masker.mask(output, paths, self._fixed, given), is_read=True)

    def scrub(self, said: Any, *digests: str | None) -> Any:
        """What a tool or a policy said, less the secrets of the run and of the values that it was given."""
        if not (said and self.sensitivity.any):
            return said
        return self.masker.scrub(said, self._fixed, self._met.held_by(self.values, digests))

    def scrub_all(self, value: Any) -> Any:
        """The value less every secret that the run has met."""
        return self.masker.scrub(value, self._fixed, self._met.everything()) if self.sensitivity.any else value

    def explain(self, error: AcmError, scope: Scope) -> str:
        """An expression's error names keys, and a computed key may be a secret."""
        text = " ".join(
            part for d in error.diagnostics for part in (d.path and f"{d.path}:", d.message, d.hint) if part
        )
        if scope.shown is None:
            return text
        item = Echoes(secrets_in(scope.real.get("item"), scope.shown.get("item")))
        return str(self.masker.scrub(text, self._fixed, self._met.everything(), item))


def _roots(spec: RunSpec) -> dict[str, Any]:
    return {"context": scope_of_parsed(spec.context), "goal": spec.plans.get("goal") or {}, "params": spec.params}


def _with_reads(
    base: dict[str, Any], read: Callable[[str], Any], reads: Reads, call: Exchange | None
) -> dict[str, Any]:
    scope = {**base, "outputs": {task: read(kept) for task, kept in reads.outputs.items()}, "policy": reads.policy}
    if reads.outcomes:
        scope["outcomes"] = {task: read(kept) for task, kept in reads.outcomes.items()}
    if reads.loops:
        loops = {
            loop: {"index": round_.index} | ({"item": read(round_.item)} if round_.item else {})
            for loop, round_ in reads.loops.items()
        }
        scope |= {"loops": loops, "previous": reads.previous and read(reads.previous), **next(iter(loops.values()))}
    if error := reads.error:
        scope["error"] = {"type": error.type, "message": frozen_sentence(error.message), "task": error.task}
    if call:
        named = (("input", call.input), ("output", call.output), ("item", call.item))
        scope |= {name: read(kept) for name, kept in named if kept}
        if call.index is not None:
            scope["index"] = call.index
    return scope
