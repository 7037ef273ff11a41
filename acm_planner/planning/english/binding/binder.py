"""Choosing a value for each input of one step: a parameter, a fact, an earlier output or the goal's own words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.assignment import choose, is_same_output
from acm_planner.planning.english.binding.defaults import Defaults, is_parameter
from acm_planner.planning.english.binding.links import link_features, reference
from acm_planner.planning.english.binding.name_resolution import NameResolver
from acm_planner.planning.english.binding.operations import Operation, Option
from acm_planner.planning.english.binding.scope import Scope, shared_input
from acm_planner.planning.english.catalogue.fields import SAME_THING, Field, affinity, identify_different_things
from acm_planner.planning.english.catalogue.lookups import takes
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import implies
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import has_any, word_at
from acm_planner.planning.english.parsing.words import DETERMINERS
from acm_schemas.expressions import escape

_EXACT = ("id", "email", "url", "phone")
_SURE = 0.6
_GUESS = 0.5
_SHORTEST_PHONE = 5
_WORTH_A_GUESS = 0.14
_WORTH_A_GUESS_IN_A_WRITE = 0.35
_WORTH_AN_OPTIONAL = 0.35


class Supplier(Protocol):
    def __call__(self, field: Field, *, listing: bool = False, name: Mention | None = None) -> Option | None:
        """Add a step that gives an input's value, if there is one: a `listing` of them, or by looking up a `name`."""


class Binder:
    def __init__(self, analysis: Analysis, step: Operation, request: Request, earlier: Sequence[Operation]) -> None:
        self._analysis, self._step, self._request, self._earlier = analysis, step, request, earlier
        self._literals = analysis.literals(request, step.profile)
        self._defaults = Defaults(analysis, request, step.profile)
        self._known = self._defaults.of
        self._over_each = request.is_plural
        self._scope = Scope(analysis.parsed, request, step.profile)
        self._chosen: dict[Field, Option] = {}
        self._stated: dict[Field, Any] = {}

    def bind(self, supply: Supplier, named: Mapping[str, Mention]) -> None:
        """`named` has the names to look up, by input, where they are settled already."""
        step = self._step
        fields = [field for field in step.profile.inputs if field.name not in step.input]
        leaves = [leaf for field in fields for leaf in self._parts(field)]
        self._chosen = self._choose(leaves)
        self._stated = self._stated_values(leaves, named)
        if others := [one for one in self._earlier if self._scope.is_about_another(one, self._stated)]:
            self._earlier = [one for one in self._earlier if one not in others]
            self._chosen = self._choose(leaves)
        wanted = [leaf for leaf in leaves if self._is_wanted(leaf) and not is_parameter(self._known(leaf))]
        known = [*filter(self._known, wanted)]
        resolver = NameResolver(self._analysis, self._request, step.profile, self._chosen, known)
        names = resolver.assign(wanted, named)
        taken: list[Option] = []
        for leaf in leaves:
            if name := names.get(leaf):
                found = supply(leaf, name=name) or Option(leaf, escape(name.text), {}, _GUESS)
                option: Option | None = replace(found, mention=name)
            else:
                option = self._settle(leaf, self._chosen.get(leaf), supply)
            if option and any(is_same_output(option, other) for other in taken):
                continue
            if option and (option.each is None or step.for_each in (None, option.each)):
                self._take(option)
                taken.append(option)
        if step.profile.surely_writes:
            step.guessed += [option.field.path[0] for option in taken if self._is_doubtful(option)]
            step.guessed += [field.path[0] for field in names] if resolver.are_in_doubt(names) else []
        for field in fields:
            needed = (child for child in field.children if child.is_needed)
            is_partial = field not in leaves and not field.is_needed and field.name in step.input
            if is_partial and any(child.name not in step.input[field.name] for child in needed):
                del step.input[field.name]
        step.input = {field.name: step.input[field.name] for field in step.profile.inputs if field.name in step.input}

    def _stated_values(self, leaves: Sequence[Field], named: Mapping[str, Mention]) -> dict[Field, Any]:
        """The inputs that the goal or the facts give as they stand."""
        stated = self._step.input
        given = {field: stated[field.name] for field in self._step.profile.inputs if field.name in stated}
        texts = (f for f in leaves if (f.type == "string" or f.sort == "id") and f.is_needed and f.name not in named)
        options = (self._settle(leaf, self._chosen.get(leaf), lambda *_, **__: None) for leaf in texts)
        plain = (o for o in options if o and o.step is None and o.each is None and o.chance >= _GUESS)
        return given | {option.field: option.template for option in plain}

    def shared_with(self, read: Profile) -> dict[str, Any]:
        """The input that makes a read be about this step's thing."""
        own = shared_input(read, self._stated)
        return {read.key.name: self._stated[own]} if own and read.key else {}

    def _is_doubtful(self, option: Option) -> bool:
        field, known = option.field, self._known(option.field)
        if known and option.template == known.template:
            return field.is_numeric and not is_parameter(known) and self._acts_on_another()
        exact = option.mention if not option.step and field.sort in _EXACT else None
        if exact and not self._has_the_form(option, exact):
            return True
        values = [option.mention] if option.mention else option.step.sources_in_goal if option.step else []
        if option.step and field.sort not in _EXACT:
            return False
        is_plain_word = any(map(self._analysis.parsed.is_plain_words, values)) and not field.choices
        is_besides_the_fact = bool(known) and {"this", "and"} <= {token.low for token in self._request.tokens}
        if is_besides_the_fact or (is_plain_word and (known or option.step)):
            return True
        return any(self._scope.is_doubtful(value, is_id=field.sort in _EXACT) for value in values[:1])

    def _has_the_form(self, option: Option, value: Mention) -> bool:
        """A date is no id, and a short number no phone. Where the facts give an id, another must be called one."""
        field, parsed = option.field, self._analysis.parsed
        if field.sort == "phone":
            return sum(map(str.isdigit, value.text)) >= _SHORTEST_PHONE
        is_labelled = field.bag.share(parsed.tokens[value.first - 1].stems) > 0 or "used alike" in option.features
        is_code = value.shape == "code" and parsed.tokens[value.first].kind != "number"
        is_unclear = value.shape in ("date", "time") or (not is_code and self._known(field) is not None)
        return field.sort != "id" or is_labelled or not is_unclear

    def _acts_on_another(self) -> bool:
        """Whether the goal names another order than the facts do, whose amount is then not this one's."""
        ids = ((value, self._known(field)) for field, value in self._stated.items() if field.sort == "id")
        known = self._analysis.known
        return any(fact and value != fact.template and not known.holds(str(value)) for value, fact in ids)

    def is_spoken_for(self, field: Field, supplier: Operation, offered: Field) -> bool:
        """Whether this supplier starts from the value for a like input, as from the payee when the payer is wanted."""
        takes_words = supplier.profile.key is not None and not takes(supplier.profile.key, "code")
        return any(
            option.mention in supplier.sources_in_goal
            and (affinity(other, offered) >= SAME_THING or (other.sort == "id" and takes_words))
            for other, option in self._chosen.items()
            if other is not field
        )

    def _is_wanted(self, field: Field) -> bool:
        return field.is_needed or field is self._step.profile.key

    def _parts(self, field: Field) -> list[Field]:
        """An object is filled part by part, unless something gives it whole."""
        is_whole = not field.children or self._known(field)
        if is_whole or any(o.strength >= SAME_THING or o.mention for o in self.options(field)):
            return [field]
        return list(field.children)

    def _take(self, option: Option) -> None:
        step, (*parents, name) = self._step, option.field.path
        target = step.input.setdefault(parents[0], {}) if parents else step.input
        target[name] = option.template
        step.for_each = option.each or step.for_each
        if option.step and option.step not in step.needs:
            step.needs.append(option.step)
        if option.mention:
            step.mentions[option.field.name] = option.mention
        if option.chance < _SURE:
            step.guessed.append(option.field.path[0])

    def options(self, field: Field, *, every: bool = False) -> Iterator[Option]:
        """The links and the likeliest literals that an input could take, or `every` one."""
        taken = [(name, m) for step in self._earlier for name, m in step.mentions.items()]
        for literal in self._literals.of(field) if every else self._literals.likeliest(field):
            features = literal.features
            if uses := [name for name, mention in taken if mention is literal.mention]:
                features = features | {"used alike" if field.name in uses else "used before": 1}
            elif literal.mention and any(literal.mention.overlaps(mention) for _, mention in taken):
                features = features | {"overlaps one used": 1}
            yield Option(field, escape(literal.value), features, mention=literal.mention)
        served = [step for step in self._earlier if step.request]
        for step in self._earlier[-12:]:
            distance = len(served) - 1 - served.index(step) if step in served else 1
            for offered in step.profile.first_outputs:
                if link := self.link(field, step, offered):
                    features = link_features(field, offered, step.profile, self._step.profile, self._request, distance)
                    yield replace(link, features=features)

    def link(self, field: Field, step: Operation, offered: Field) -> Option | None:
        is_repeated = step.for_each is not None
        option = reference(field, offered, f"outputs.{step.id}", plural=self._over_each, repeated=is_repeated)
        return option and replace(option, step=step)

    def _choose(self, fields: Sequence[Field]) -> dict[Field, Option]:
        usable = {field: [option for option in self.options(field) if self._is_usable(option)] for field in fields}
        return choose(usable, self._step.profile)

    def _is_usable(self, option: Option) -> bool:
        if option.step and option.source:
            return self._is_usable_link(option, option.step, option.source)
        if option.mention and self._scope.is_displaced(option.field, option.mention):
            return False
        if option.mention and self._step.profile.is_declared and not self._could_be(option, option.mention):
            return False
        if self._step.request is None and option.field.sort == "place" and self._is_object(option):
            return False  # In "text Ken if it rains", the weather is not that of Ken.
        known = self._known(option.field)
        defaults = self._defaults
        return known is None or defaults.is_outranked(known, option) or defaults.spelled_by(option) is not None

    def _is_usable_link(self, option: Option, step: Operation, source: Field) -> bool:
        """An output may be read only where its step is sure to have run, and never from an unasked one on a whim."""
        if source.is_numeric and option.field.type == "string" and option.field.sort in ("place", "name"):
            return False
        is_uncalled_for = not option.field.required and option.strength < 1 and not option.features["link mentioned"]
        if is_uncalled_for and self._step.profile.surely_writes:
            return False
        plain = option.strength >= SAME_THING
        in_reach = implies(self._step.guard, step.guard)
        is_strict = self._step.profile.is_declared or identify_different_things(option.field, source)
        is_key = option.field.sort == "id" and is_strict and not option.features["link mentioned"]
        if self._step.request is None or step.request is None or (is_key and not plain):
            return plain and in_reach
        if "[0]" in str(option.template) and self._step.profile.is_declared and not option.features["link pointed at"]:
            return False
        is_opaque = source.type in ("any", "object") and option.field.type != "object" and not source.path
        if is_opaque and option.field.sort not in (("text",) if step.profile.surely_writes else ("text", "other")):
            return False  # An output of unknown shape is no name or id, whatever its tool is called.
        failed = step in self._step.after_failure_of
        return not failed and (in_reach or (plain and option.field.is_needed and not self._known(option.field)))

    def _could_be(self, option: Option, value: Mention) -> bool:
        """An address has a form of its own, and not every word or number is something to look up."""
        field, parsed = option.field, self._analysis.parsed
        if field.type != "string" or field.choices:
            return True
        # "Subject of the email" is of that sort too, going by its description.
        if field.sort == "email" and ("email" in field.stems or "address" in field.told):
            return value.shape in ("email", "quote")
        if field.sort == "phone":
            return value.shape not in ("name", "phrase", "passage")
        if field.sort == "id" and parsed.tokens[value.first].kind == "number":
            is_labelled = field.bag.share(tuple(parsed.neighbours(value)[0][:1])) > 0
            return is_labelled or "used alike" in option.features or self._is_object(option)
        is_added_search = self._step.request is None and field is self._step.profile.key and not field.names_a_thing
        return not is_added_search or (value.is_distinct and parsed.tokens[value.first].kind != "number")

    def _settle(self, field: Field, option: Option | None, supply: Supplier) -> Option | None:
        """Weigh the likeliest link or literal against what is known beforehand and what another step could give."""
        if settled := self._defaults.settle(field, option) or (option and self._if_certain(option)):
            return settled
        trusted = option is not None and self._is_trusted(option)
        # In "delete every file in /tmp", the one path that is stated is not the path of each file.
        is_many = self._over_each and not self._is_object(option) and self._step.profile.is_declared
        if field.is_needed and (is_many or not trusted) and (supplied := supply(field, listing=trusted)):
            return supplied
        least = _WORTH_A_GUESS_IN_A_WRITE if self._step.profile.surely_writes else _WORTH_A_GUESS
        if option is None or option.chance < (least if self._is_wanted(field) else _WORTH_AN_OPTIONAL):
            return self._only_value(field) if field.is_needed else None
        if option.mention is None or field.sort not in _EXACT or field.choices:
            return option
        is_full_name = option.mention.shape == "name" and " " in str(option.template)
        chance = min(option.chance, _GUESS if is_full_name else 1)
        return replace(option, chance=chance) if option.mention.is_distinct else None

    def _if_certain(self, option: Option) -> Option | None:
        is_linked = option.strength >= SAME_THING and (option.field.is_needed or option.chance >= _WORTH_AN_OPTIONAL)
        if is_linked and "[0]" in str(option.template):
            return option
        is_certain = is_linked or self._is_plainly_meant(option) or self._is_the_only_value(option)
        return replace(option, chance=max(option.chance, _SURE)) if is_certain else None

    def _is_trusted(self, option: Option) -> bool:
        """Whether it is likely enough that no read need be added for its input."""
        mention = option.mention
        is_name_for_id = mention and mention.shape in ("name", "phrase") and option.field.sort == "id"
        if self._defaults.spelled_by(option) or is_name_for_id:
            return False
        return option.chance >= (0.5 if mention and mention.is_distinct else 0.75)

    def _is_plainly_meant(self, option: Option) -> bool:
        """Whether "it" points to an earlier step's value, or an id has the form of its input or served one like it."""
        is_id = option.field.sort == "id" and self._step.profile.is_declared
        is_own = option.mention is not None and option.mention.shape == "code" and option.features.get("form agrees")
        if "used alike" in option.features:
            return is_id or has_any(self._request.tokens, {"it"})
        return is_id and bool(is_own)

    def _is_the_only_value(self, option: Option) -> bool:
        """Whether the request's object is the one value that it spells out, and this the one input left to take it."""
        mention, profile = option.mention, self._step.profile
        if mention is None or not profile.is_declared or not self._is_object(option) or option.field.sort in _EXACT:
            return False
        spelled = [other for other in self._analysis.parsed.mentions_in(self._request) if other.is_distinct]
        open_inputs = [field for field in profile.inputs if field.is_needed and not self._known(field)]
        return bool(spelled) and all(map(mention.overlaps, spelled)) and open_inputs == [option.field]

    def _is_object(self, option: Option | None) -> bool:
        """Whether a literal stands in the request's object, as in "delete the files a.txt and b.txt"."""
        mention = option and option.mention
        return bool(mention and self._analysis.parsed.tokens[mention.first] in self._request.object)

    def _only_value(self, field: Field) -> Option | None:
        """The last open input takes what an earlier step was given under its name, or the one word left over."""
        profile, request = self._step.profile, self._request
        others = (f for f in profile.inputs if f.is_needed and f is not field and f.name not in self._step.input)
        takes_text = field.type == "string" and not field.choices and profile.is_declared
        if not takes_text or not all(map(self._known, others)):
            return None
        given = (step for step in reversed(self._earlier) if field.name in step.mentions and field.name in step.input)
        if (step := next(given, None)) and has_any(request.tokens, {"it", "that"}):
            return Option(field, step.input[field.name], {})
        words = (token for token in request.tokens[1:] if token.is_content)
        spare = [token for token in words if not (token.kind == "word" and profile.bag.share(token.stems))]
        before = word_at(request.tokens, request.tokens.index(spare[0]) - 1) if spare else ""
        is_open = len(spare) == 1 and before not in DETERMINERS and field.sort in ("name", "other")
        is_open = is_open and spare[0].kind in ("word", "code", "name")
        if not is_open or self._analysis.index.is_choice(spare[0].text):
            return None
        return Option(field, escape(spare[0].text), {}, _SURE if self._request.verb in profile.verbs else _GUESS)
