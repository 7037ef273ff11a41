"""From the capabilities that a search chose to steps with their inputs, suppliers and guards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.binder import Binder
from acm_planner.planning.english.binding.operations import Operation, Option
from acm_planner.planning.english.binding.repeats import Repeat, repeats_of
from acm_planner.planning.english.catalogue.conversions import conversion, fits_plainly
from acm_planner.planning.english.catalogue.environment import Source
from acm_planner.planning.english.catalogue.fields import SAME_THING, Field, affinity
from acm_planner.planning.english.catalogue.lookups import accepts
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import implies, item_filter, with_sources
from acm_planner.planning.english.lowering.acceptance import place_of
from acm_planner.planning.english.lowering.scheduling import carried_inputs, changes_to
from acm_planner.planning.english.parsing.comparisons import compares
from acm_planner.planning.english.parsing.logic import atoms_of
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.requests import Request, describe
from acm_planner.planning.english.parsing.tokens import stems_of
from acm_planner.planning.english.parsing.words import content_stems
from acm_planner.planning.english.selection.matching import Match
from acm_schemas.checks.supply import capabilities_read

_LONGEST_CHAIN = 3


class Assembly:
    """Builds the steps in the goal's order. Suppliers come from outside `avoided`, which is how plans get to differ."""

    def __init__(self, analysis: Analysis, avoided: frozenset[str] = frozenset(), last_id: int = 0) -> None:
        self._analysis, self._avoided, self._last_id = analysis, avoided, last_id
        self._pending: list[Profile] = []
        self._planned: list[Profile] = []
        self._planned_ids: set[str] = set()
        self.steps: list[Operation] = []

    def build(self, matches: Sequence[Match]) -> list[Operation]:
        required = (name for match in matches for name in capabilities_read(match.capability))
        suppliers = filter(None, map(self._analysis.index.profiles.get, required))
        self._planned = [*(match.profile for match in matches), *suppliers]
        self._planned_ids = {f.name for profile in self._planned for f in profile.inputs if f.sort == "id"}
        for match in matches:
            self._serve(match.request, match.profile)
        for result in self._analysis.goal.acceptance.must_include if matches else ():
            self._accept(result, matches[0].request)
        return self.steps

    def _accept(self, result: str, request: Request) -> None:
        """Add a read for a result that the goal's acceptance names and no step gives."""
        if any(place_of(result, step.profile) is not None for step in self.steps):
            return
        for profile in self._analysis.index.nearest(content_stems(result), _LONGEST_CHAIN):
            gives_it = not profile.writes and place_of(result, profile) is not None
            if gives_it and not self._analysis.conditions.bans(profile):
                self._provide(profile, request, f"The goal's acceptance asks for {result!r}.")
                return

    def _serve(self, request: Request, profile: Profile, repeat: Repeat | None = None) -> None:
        reason = f'The goal asks: "{request.text}"'
        reason += f", when {describe(request.premise)}." if request.condition else "."
        step = Operation(profile, request, reason, guard=self._analysis.guard(request, profile))
        named = repeat.start(step) if repeat else {}
        if repeat:
            step.guard = with_sources(step.guard, repeat.source)
        self._read_for_guard(step, request)
        first_helper = len(self.steps)
        self._complete(step, request, named)
        if step.after_failure_of:
            # An ordinary edge from a helper would start the step whether or not anything failed.
            for helper in self.steps[first_helper:]:
                helper.guard, helper.readers = step.guard, step.readers
        filtered = item_filter(step.guard, step.locate)
        if filtered and step.for_each and filtered.startswith(step.for_each[:-1] + ".filter("):
            step.for_each = filtered
        twin = self._twin(step)
        if twin and (twin.request is None or not profile.writes):
            if twin.request is None:
                twin.request, twin.reason = request, f"{step.reason} {twin.reason}"
            return
        self._append(step)
        for other in () if repeat else repeats_of(step, request, self._analysis):
            self._serve(request, profile, other)

    def _read_for_guard(self, step: Operation, request: Request) -> None:
        """Find or add the calls whose outputs the step's guard tests."""
        for atom in atoms_of(step.guard):
            for source in atom.sources:
                if isinstance(source.owner, Profile):
                    known = list(self.steps)
                    reader = self._reader(source.owner, source, request)
                    if atom.operator != "failed":
                        reader = self._timed(reader, request, is_new=reader not in known)
                    step.readers[source] = reader

    def _reader(self, profile: Profile, source: Source, request: Request) -> Operation:
        done = (step for step in reversed(self.steps) if step.profile is profile)
        topic = source.topic
        fitting = (step for step in done if topic is None or any(m.text == topic.text for m in step.sources_in_goal))
        reason = f"A condition of the goal reads its {source.field.name}."
        carried = carried_inputs(profile, request, self.steps)
        return next(fitting, None) or self._provide(profile, request, reason, carried, name=topic)

    def _timed(self, reader: Operation, request: Request, *, is_new: bool) -> Operation:
        """ "If it is healthy" is read after an earlier request's restart, and "if it was" before it."""
        writes, condition = changes_to(reader, request, self.steps), request.condition
        if not writes or condition is None:
            return reader
        if condition.is_of_the_past:
            first = self.steps.index(writes[0])
            if is_new and all(self.steps.index(need) < first for need in reader.needs):
                self.steps.insert(first, self.steps.pop(self.steps.index(reader)))
                writes[0].needs.append(reader)
        elif is_new:
            reader.needs += [write for write in writes if write not in reader.needs]
        elif (request.after or condition.is_of_a_change) and self.steps.index(reader) < self.steps.index(writes[-1]):
            reason = f"A condition of the goal reads it again after {writes[-1].profile.name}."
            return self._append(replace(reader, request=None, reason=reason, needs=[*reader.needs, *writes]))
        return reader

    def _provide(
        self,
        profile: Profile,
        request: Request,
        reason: str,
        given: Mapping[str, Any] | None = None,
        consumer: Operation | None = None,
        name: Mention | None = None,
    ) -> Operation:
        step = Operation(profile, None, reason, input=dict(given or {}))
        named = {profile.key.name: name} if name and profile.key else {}
        if name and profile.key and accepts(profile.key, name):
            value = int(name.text.lstrip("#")) if profile.key.is_numeric else name.text
            step.input[profile.key.name], step.mentions = self._analysis.known.template_for(value), named
        if consumer and given:
            step.needs = [need for need in consumer.needs if f"outputs.{need.id}" in str(given)]
            step.for_each = consumer.for_each if "${item" in str(given) else None
        self._complete(step, request, named)
        return self._twin(step) or self._append(step)

    def _complete(self, step: Operation, request: Request, named: Mapping[str, Mention]) -> None:
        self._pending.append(step.profile)
        binder = Binder(self._analysis, step, request, list(self.steps))
        binder.bind(partial(self._supply, step, request, binder), named)
        for name in capabilities_read(step.profile.contract):
            supplier = self._analysis.index.profiles.get(name)
            if supplier and supplier not in self._pending:
                calls = (other for other in self.steps if other.profile is supplier)
                done = (other for other in calls if _agree(other, step) and implies(step.guard, other.guard))
                step.needs.append(next(done, None) or self.add_required(supplier, step, request))
        self._pending.pop()

    def add_required(self, supplier: Profile, consumer: Operation, request: Request) -> Operation:
        """Add a step whose output a contract's `requires` reads. It shares the consumer's inputs, name by name."""
        shared = {field.name: consumer.input[field.name] for field in supplier.inputs if field.name in consumer.input}
        return self._provide(supplier, request, f"{consumer.profile.name} requires its output.", shared, consumer)

    def _twin(self, step: Operation) -> Operation | None:
        same = (other for other in self.steps if other.profile is step.profile and other.for_each == step.for_each)
        return next((other for other in same if other.input == step.input and implies(step.guard, other.guard)), None)

    def _append(self, step: Operation) -> Operation:
        step.id = f"t{self._last_id + len(self.steps) + 1}"
        self.steps.append(step)
        return step

    def _supply(
        self,
        consumer: Operation,
        request: Request,
        binder: Binder,
        field: Field,
        *,
        listing: bool = False,
        name: Mention | None = None,
    ) -> Option | None:
        """Add a read that gives this input, if one can itself be given all that it needs."""
        if len(self._pending) > _LONGEST_CHAIN:
            return None
        for profile, offered in self._suppliers(field, consumer.profile, request, name):
            if listing and offered.within is None:
                continue
            kept = len(self.steps)
            reason = f"It gives the {field.name} that {consumer.profile.name} needs."
            step = self._provide(profile, request, reason, {} if name else binder.shared_with(profile), name=name)
            # It may leave open what the plan must be told in any case.
            bound = all(f.name in step.input or f.name in self._planned_ids for f in profile.inputs if f.is_needed)
            is_free = bound and (name or not binder.is_spoken_for(field, step, offered))
            is_risky = step.guessed and consumer.profile.surely_writes
            if is_free and not is_risky and (option := binder.link(field, step, offered)):
                return option
            del self.steps[kept:]
        return None

    def _suppliers(
        self, field: Field, consumer: Profile, request: Request, name: Mention | None
    ) -> list[tuple[Profile, Field]]:
        analysis = self._analysis
        ranked = []
        named = [word for word in stems_of(request.tokens[1:]) if field.is_numeric and not consumer.bag.match(word)]

        def fit(offered: Field) -> float:
            """An amount may also be named outright: "credit them the order's total"."""
            is_named = bool(named) and offered.is_numeric and any(word in named for word in offered.qualifiers)
            return max(affinity(field, offered), SAME_THING * (is_named and not compares(request.tokens)))

        index = analysis.index
        for profile in index.lookups.of(field, name.shape) if name else index.producers((*field.gist, *named)):
            if not self._may_add(profile, field, consumer, by_name=name is not None):
                continue
            fitting = (offered for offered in profile.first_outputs if offered.path or offered.type != "any")
            fitting = (o for o in fitting if fits_plainly(o, field) or conversion(o, field) == "listed")
            offered = max(fitting, key=fit, default=None)
            if offered and (strength := fit(offered)) >= SAME_THING:
                strength += 0.2 * consumer.bag.share(profile.nouns) + 0.2 * analysis.evidence.goal.share(profile.nouns)
                strength += 0.25 * all(analysis.known.has(own) for own in profile.inputs if own.is_needed)
                strength += bool(name and profile.key and accepts(profile.key, name))
                strength += 0.3 * ((offered.within is not None) == request.is_plural)
                ranked.append((-strength, profile.contract.cost or 0, profile.name, profile, offered))
        return [(profile, offered) for *_, profile, offered in sorted(ranked, key=lambda entry: entry[:3])[:3]]

    def _may_add(self, profile: Profile, field: Field, consumer: Profile, *, by_name: bool) -> bool:
        if profile in self._pending or profile.name in self._avoided or self._analysis.conditions.bans(profile):
            return False
        if not profile.seems_to_read or any(affinity(field, own) == 1 for own in profile.inputs if own.is_needed):
            return False
        # What may be a write is added only if the goal speaks of its subject, or it is from the same server.
        is_kin = field.sort == "id" and profile.namespace == consumer.namespace != ""
        is_spoken_of = is_kin or self._analysis.evidence.goal.share(profile.nouns) > 0.5
        return not profile.writes or by_name or (is_spoken_of and profile not in self._planned)


def _agree(supplier: Operation, consumer: Operation) -> bool:
    return all(consumer.input[name] == value for name, value in supplier.input.items() if name in consumer.input)
