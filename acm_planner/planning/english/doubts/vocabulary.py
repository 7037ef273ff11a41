"""The words and values that a plan's tasks and guards stand for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.environment import FACTS
from acm_planner.planning.english.catalogue.fields import Field, accessor
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import Guard
from acm_planner.planning.english.doubts import inert
from acm_planner.planning.english.parsing.comparisons import comparison_at
from acm_planner.planning.english.parsing.logic import atoms_of
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.quantities import quantity_at, unit_named
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import Token
from acm_planner.planning.english.parsing.verbs import MESSAGES, are_synonyms, moves_money, senses, tells
from acm_planner.planning.english.parsing.words import content_stems, pieces, stem, stem_set, without_denial
from acm_planner.planning.graphs import outputs_read
from acm_schemas import json_paths
from acm_schemas.documents import Plan, Task
from acm_schemas.expressions import escape

_PUNCTUATION = "\"'`“”‘’.,;:!?()#"
_DERIVING = ("ment", "ation", "ion", "al")


@dataclass
class Vocabulary:
    analysis: Analysis
    stems: set[str] = field(default_factory=set)
    verbs: set[str] = field(default_factory=set)
    """Each stands for its synonyms too."""
    names: set[str] = field(default_factory=set)
    """The words of the capabilities' names."""
    values: set[Token] = field(default_factory=set)
    """The tokens of the goal that became an input or a threshold."""
    texts: list[str] = field(default_factory=list)
    """The texts that inputs are given, as words between spaces."""

    def has(self, token: Token) -> bool:
        is_word = token.kind == "word" and bool(token.stems)
        return self.has_value(token) or (is_word and all(map(self._has_stem, token.stems)))

    def has_value(self, token: Token) -> bool:
        is_fact = token.kind != "number" and self.analysis.known.is_value(token.text)
        is_given = token in self.values or any(_spaced(token.text) in text for text in self.texts)
        is_value = token in self.values or (is_fact and self.analysis.parsed.is_value(token))
        return (is_given and token.kind != "mark") or is_value

    def has_value_after(self, token: Token) -> bool:
        following = self.analysis.parsed.tokens[self.analysis.parsed.places[token] + 1 :]
        return any(map(self.has_value, islice((one for one in following if one.is_content), 2)))

    def covers(self, token: Token) -> bool:
        """Whether it has the token, or the token changes nothing. The "up to" of "up to $10" does."""
        tokens, place = self.analysis.parsed.tokens, self.analysis.parsed.places[token]
        end = place + comparison_at(tokens, place)[1]
        is_a_bound = place < end < len(tokens) and quantity_at(tokens, end) is not None
        return (token.low in inert.ANYWHERE and not is_a_bound) or self.has(token)

    def _has_stem(self, word: str) -> bool:
        bare = (stem(word.removesuffix(ending)) for ending in _DERIVING if word.endswith(ending))
        forms = (word, *bare, *self.analysis.index.aliases_of(word), *self.analysis.known.meanings.get(word, ()))
        return not self.stems.isdisjoint(forms)

    def has_verb(self, verb: str | None) -> bool:
        return verb in self.stems or any(are_synonyms(verb, own) for own in self.verbs)

    def add_capability(self, profile: Profile, *, with_fields: bool = False) -> None:
        """What it does and to what. A word for a state, such as "flagged", takes a guard to account for it."""
        self.verbs.update(profile.verbs)
        self.stems.add("".join(noun[0] for noun in profile.nouns))  # "PO", for match_purchase_order.
        self.names.update(pieces(profile.name))
        words = profile.bag.stems if with_fields else profile.summary
        states = profile.states if profile.seems_to_read else set()
        self.stems.update(set(words) - states, profile.stems, profile.subjects)
        self.stems.update(self.analysis.index.related_subjects(profile))
        if any(map(tells, profile.verbs)):
            self.stems |= MESSAGES
        if moves_money(profile.verb):
            self.stems |= stem_set("money")
        if not senses(profile.verb).isdisjoint({"create", "file"}):
            self.stems.add("new")

    def add_task(self, task: Task, plan: Plan, request: Request | None) -> None:
        profile = self.analysis.index.profiles[task.capability]
        self.add_capability(profile)
        self._add_inputs(task, profile, request)
        for supplier, path in _suppliers(task, plan):
            if theirs := self.analysis.index.profiles.get(supplier.capability):
                self._add_supplier(theirs, path)
                self._add_inputs(supplier, theirs, request)

    def _add_supplier(self, supplier: Profile, path: Sequence[Any]) -> None:
        """A word for one of its other outputs would be a condition, or a value, that nothing reads."""
        read = [output for output in supplier.outputs if output.name in path]
        others = {word for output in supplier.outputs if output not in read for word in output.qualifiers}
        self.names.update(pieces(supplier.name))
        self.stems.update(set(supplier.summary) - others - set(supplier.verbs), supplier.nouns, supplier.subjects)
        self.stems.update(word for output in read for word in output.bag.stems)

    def _add_inputs(self, task: Task, profile: Profile, request: Request | None) -> None:
        for wanted, template in _given(profile.inputs, task.input):
            unchosen = {word for choice in wanted.choices for word in content_stems(str(choice))}
            self.stems.update(wanted.stems, set(wanted.gist) - unchosen)
            values = [template, *(escape(value) for value in self._facts_in(template))]
            texts = (value for _, value in json_paths.leaves(values) if isinstance(value, str))
            self.texts += [_spaced(text) for text in texts if "${" not in text.replace("$${", "")]
            if request:
                self._add_mentions(self._sources(wanted, values, profile, request))

    def _facts_in(self, template: Any) -> Iterator[Any]:
        for source, value in self.analysis.known.values.items():
            if f"${{{accessor(FACTS, source.field.path)}}}" in str(template):
                self.stems.update(source.field.gist)
                yield value

    def _sources(
        self, wanted: Field, values: list[Any], profile: Profile, request: Request
    ) -> Sequence[Mention | None]:
        """Where the goal has this value. A declared parameter takes the place of the one that the goal spells out."""
        literals = self.analysis.literals(request, profile)
        if any(values[0] == f"${{{accessor('params', (name,))}}}" for name in self.analysis.params):
            return [one.mention for one in literals.likeliest(wanted) if one.mention and one.mention.is_distinct][:1]
        # In "from basic to pro", the first choice is what is left behind.
        found = (
            one
            for one in literals.of(wanted)
            if escape(one.value) in values or (wanted.choices and one.features.get("side differs"))
        )
        return [literal.mention for literal in found]

    def _add_mentions(self, mentions: Iterable[Mention | None]) -> None:
        tokens = self.analysis.parsed.tokens
        for mention in filter(None, mentions):
            self.values.update(tokens[mention.first : mention.last + 1])
            after = tokens[mention.last + 1 : mention.last + 2]
            self.values.update(token for token in after if mention.quantity and unit_named(token.low))

    def add_guard(self, guard: Guard, words: Sequence[Token]) -> None:
        """`words` are those that it was found in."""
        tokens = self.analysis.parsed.tokens
        amounts = [m for m in self.analysis.parsed.mentions if m.quantity and tokens[m.first] in words]
        for atom in atoms_of(guard):
            self.stems.update(content_stems(atom.value) if atom.source and isinstance(atom.value, str) else ())
            for tested in atom.sources:
                own = tested.field
                self.stems.update(own.bag.stems, own.owner, *map(content_stems, map(str, own.choices)))
                self.texts += [_spaced(str(choice)) for choice in own.choices]
                self.values.update(word for word in words if without_denial(word.low) in self.stems)
                self.values.update(word for word in words if word.kind == "word" and own.name_bag.share(word.stems))
                self._add_mentions(
                    m
                    for m in amounts
                    if m.quantity and m.quantity.expressed_in(own.unit, as_fraction=own.is_fraction) == atom.value
                )


def _suppliers(task: Task, plan: Plan) -> Iterator[tuple[Task, Sequence[Any]]]:
    """The tasks that its inputs come from, at any remove, each with the path that is read."""
    tasks, seen, waiting = {one.id: one for one in plan.tasks}, {task.id}, [task]
    while waiting:
        reader = waiting.pop()
        for task_id, *path in outputs_read([reader.input, reader.for_each]):
            if task_id in tasks:
                yield tasks[task_id], path
                waiting += [] if task_id in seen else [tasks[task_id]]
                seen.add(task_id)


def _given(fields: Sequence[Field], values: dict[str, Any]) -> Iterator[tuple[Field, Any]]:
    for wanted in (one for one in fields if one.name in values):
        yield wanted, values[wanted.name]
        if isinstance(values[wanted.name], dict):
            yield from _given(wanted.children, values[wanted.name])


def _spaced(text: str) -> str:
    """Cut only at spaces, so that "7" is not found in "INV-7"."""
    return f" {' '.join(word.strip(_PUNCTUATION) for word in text.lower().split())} "
