"""Whether a request really asks for a write. These are rules, not weights: no sum of weak evidence overrides them."""

from dataclasses import dataclass
from enum import IntEnum

from acm_planner.planning.index import Index, Profile
from acm_planner.planning.language.quantities import quantity_at
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.tokens import Token, stems_of
from acm_planner.planning.language.verbs import LIGHT_VERBS, are_synonyms, is_drastic, only_reads, senses, tells
from acm_planner.planning.language.words import Bag, stem_set, word_set

_GENERIC_SENSES = frozenset({"create", "add", "change", "run", "set up", "file", "manage", "record", "give"})
_CARRYING_SENSES = frozenset({"move", "forward", "run", "create", "file", "add", "give"})
_WITH_RECIPIENT = frozenset({"pay", "repay", "charge"})
_EMPTY_NOUNS = stem_set("thing update note message heads-up notice notification word know time case way new")
_MANNER = word_set("to by as via with into from in")
_PARTIAL = stem_set("half part partial partially partly portion twice")


class Level(IntEnum):
    REFUSED = 0
    UNSURE = 1
    SURE = 2


@dataclass(frozen=True, slots=True)
class Permission:
    level: Level
    doubt: str = ""


_REFUSED = Permission(Level.REFUSED)
_SURE = Permission(Level.SURE)


def permission(request: Request, said: Bag, profile: Profile, index: Index) -> Permission:
    """Judged as if the request were not negated. `said` holds its stems and their aliases."""
    if not profile.writes:
        return _SURE if _may_be_read(request, profile) else _REFUSED
    strict = _Reading(request, said, profile, index).judge()
    if profile.surely_writes or strict.level is Level.SURE:
        return strict
    if _opposes(request, said, profile):
        return _REFUSED
    if profile.seems_to_read and said.share(profile.nouns) >= 0.5 and (request.question or only_reads(request.verb)):
        return _SURE
    return Permission(Level.UNSURE, strict.doubt or "the goal's words match it only loosely")


def _may_be_read(request: Request, profile: Profile) -> bool:
    """Looking an order up does not serve "archive the order", however many words they share."""
    verb = request.verb
    if request.question or verb is None or profile.purpose_bag.match(verb):
        return True
    if only_reads(verb) and verb not in LIGHT_VERBS or any(are_synonyms(verb, own) for own in profile.verbs):
        return True
    things = [word for word in stems_of(request.object)[-1:] if word not in profile.subjects]
    return (verb in LIGHT_VERBS or "create" in senses(verb)) and not tells(verb) and any(map(profile.bag.match, things))


def _opposes(request: Request, said: Bag, profile: Profile) -> bool:
    if any(are_synonyms(request.verb, verb) or said.match(verb) for verb in profile.verbs):
        named = said.share(profile.nouns) > 0 or said.share(profile.told) > 0 or not profile.nouns
        return (request.question and is_drastic(profile.verb)) or (bool(request.object) and not named)
    return is_drastic(profile.verb) or (is_drastic(request.verb) and not profile.purpose_bag.match(request.verb or ""))


@dataclass(slots=True)
class _Reading:
    request: Request
    said: Bag
    profile: Profile
    index: Index

    def judge(self) -> Permission:
        request = self.request
        if request.question or not (self._has_verb() or self._is_carried()) or self._has_other_object():
            return _REFUSED
        foreign = [token for token in request.tokens[bool(request.verb) :] if self._is_foreign(token)]
        missing = [noun for noun in self.profile.nouns if not self.said.match(noun)]
        unnamed = self._is_unnamed(missing)
        if unnamed and (foreign or not self._is_direct() or self._is_generic()):
            return _REFUSED
        if missing and foreign and tells(self.profile.verb) and len(missing) == len(self.profile.nouns):
            if any(self._follows(token, word_set("to")) for token in foreign):
                return _REFUSED
        doubt = self._doubt(foreign)
        return Permission(Level.UNSURE, doubt) if doubt else _SURE

    def _is_direct(self) -> bool:
        verb = self.request.verb
        as_noun = verb in self.profile.marks and not self.index.verbs.names(verb)
        return verb in self.profile.verbs or as_noun

    def _has_verb(self) -> bool:
        return self._is_direct() or any(are_synonyms(self.request.verb, verb) for verb in self.profile.verbs)

    def _is_generic(self) -> bool:
        return self.request.verb in LIGHT_VERBS or not senses(self.request.verb).isdisjoint(_GENERIC_SENSES)

    def _is_carried(self) -> bool:
        """Whether the action is named by a noun, as in "issue a refund" or "it goes to the controller"."""
        verb = self.request.verb
        light = verb is None or verb in LIGHT_VERBS or not senses(verb).isdisjoint(_CARRYING_SENSES)
        words = Bag(word for word in self.said.stems if word != verb)
        named = any(words.match(mark) for mark in self.profile.marks)
        if verb is None and not named:
            stems = stems_of(self.request.tokens)
            named = any(
                are_synonyms(word, own) for word in stems for own in self.profile.verbs if word not in LIGHT_VERBS
            )
            named = named or self._is_described()
        return light and (named or (self._is_described() and not is_drastic(self.profile.verb)))

    def _is_described(self) -> bool:
        """Whether it uses words that only this capability's description has."""
        own = [word for word in self.profile.told if word not in self.index.subjects and word not in _EMPTY_NOUNS]
        return sum(word in self.said and self.index.rarity(word) == 1 for word in own) >= 1 + (not self._has_verb())

    def _is_unnamed(self, missing: list[str]) -> bool:
        """Whether it leaves out every noun that sets this capability apart, as "deploy it" does for staging."""
        marks = [noun for noun in self.profile.nouns if noun in self.profile.marks]
        named_by_verb = self.request.verb in marks
        return bool(marks) and set(marks) <= set(missing) and not named_by_verb and not self._is_described()

    def _has_other_object(self) -> bool:
        phrase = self.request.object
        nouns = [token for token in phrase if token.kind == "word" and token.text.islower() and token.stems]
        if not nouns or not self._is_foreign(nouns[-1]):
            return False
        if not senses(self.profile.verb).isdisjoint(_WITH_RECIPIENT) and nouns[-1].stems[-1] in self.index.subjects:
            return False
        return not ("-" in nouns[-1].text and not self.profile.marks[1:] and not tells(self.profile.verb))

    def _is_foreign(self, token: Token) -> bool:
        """Whether it is a plain word that neither this capability nor a supplier of its inputs knows."""
        if token.kind != "word" or not token.stems or not token.text[1:].islower() or quantity_at([token], 0):
            return False
        if token.text[0].isupper() and token is not self.request.tokens[0]:
            return False
        words = [alias for word in token.stems for alias in (word, *self.index.aliases.get(word, ()))]
        if any(self.profile.bag.match(word) or word in _EMPTY_NOUNS or word in LIGHT_VERBS for word in words):
            return False
        suppliers = self.index.producers(word for field in self.profile.inputs for word in field.qualifiers)
        own = [word for supplier in suppliers for word in supplier.nouns if word not in supplier.subjects]
        return not any(word in own for word in words)

    def _follows(self, token: Token, prepositions: frozenset[str]) -> bool:
        before = [other.low for other in self.request.tokens if other.start < token.start and not other.is_content]
        return not prepositions.isdisjoint(before[-2:])

    def _doubt(self, foreign: list[Token]) -> str:
        request, profile = self.request, self.profile
        head = request.object[-1].stems[-1:] if request.object else ()
        if request.mood == "statement" or (request.mood == "fragment" and not self._is_branch()):
            return "the goal mentions it without clearly asking for it"
        if request.alternative:
            return "the goal offers a choice of actions and nothing to choose by"
        if any(word in _PARTIAL and not profile.bag.match(word) for word in stems_of(request.tokens)):
            return "the goal asks for a part or a multiple of what it does"
        if "approve" in senses(profile.verb) and not self._has_verb():
            return "the goal may be asking for someone's approval, not giving it"
        if is_drastic(profile.verb):
            if odd := [token.text for token in foreign if self._follows(token, _MANNER)]:
                return f"its contract says nothing of {odd[0]!r}"
            other_thing = bool(head) and head[0] in self.index.subjects and not profile.name_bag.match(head[0])
            named = self.said.share(profile.nouns) > 0 or not profile.nouns
            if other_thing and not named and senses(profile.verb).isdisjoint(_WITH_RECIPIENT):
                return f"the goal speaks of {request.object[-1].text!r}, which is not what it acts on"
        return ""

    def _is_branch(self) -> bool:
        """A clause with no verb is a command after "if", "otherwise" or "then"."""
        return self.request.condition is not None or self.request.after or self.request.index == 0
