"""Whether a request really asks for a capability. These are rules: no sum of weak evidence overrides them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.predicates import noun_phrase
from acm_planner.planning.english.parsing.quantities import quantity_at
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import Token, Tokens, stems_of, word_at
from acm_planner.planning.english.parsing.verbs import (
    LIGHT_VERBS,
    MESSAGES,
    OPPOSITE_PARTICLES,
    are_synonyms,
    is_drastic,
    moves_money,
    only_reads,
    senses,
    tells,
    undoes,
)
from acm_planner.planning.english.parsing.words import DETERMINERS, Bag, pieces, stem_set, word_set

Aliases = Callable[[str], tuple[str, ...]]

_GENERIC_SENSES = frozenset({"create", "add", "change", "run", "set up", "file", "manage", "record", "give"})
_CARRYING_SENSES = frozenset({"move", "forward", "run", "create", "file", "add", "give", "ask"})
_PERFORMING = _GENERIC_SENSES | _CARRYING_SENSES | {"deploy", "book", "buy", "assign", "upload", "plot"}
_STATES = frozenset({"close", "approve", "reject", "pause", "mark"})
_EMPTY_NOUNS = stem_set("thing time case way new look go one")
_MANNER = word_set("to by as via with into from in on")
_AGENT_ENDINGS = ("er", "or", "ant", "ent", "ee", "ers", "ors")


class Level(IntEnum):
    REFUSED = 0
    UNSURE = 1
    SURE = 2


@dataclass(frozen=True, slots=True)
class Applicability:
    level: Level
    doubt: str = ""


_REFUSED = Applicability(Level.REFUSED)
_SURE = Applicability(Level.SURE)


def applicability(request: Request, said: Bag, profile: Profile, index: Index, aliases: Aliases) -> Applicability:
    """Judged as if the request were not negated. `said` holds its stems and their aliases.

    A contract that is silent on side effects may well be a read, so looser words admit it, though only as unsure.
    """
    if not profile.writes:
        return _SURE if _may_be_read(request, profile) else _REFUSED
    strict = _Judge(request, said, profile, index, aliases).judge()
    if profile.surely_writes or strict.level is Level.SURE:
        return strict
    if _opposes(request, said, profile):
        return _REFUSED
    if profile.seems_to_read and said.share(profile.nouns) >= 0.5 and (request.question or only_reads(request.verb)):
        return _SURE
    return Applicability(Level.UNSURE, strict.doubt or "the goal's words match it only loosely")


def _performs(verb: str | None) -> bool:
    """Whether a capability of this verb brings about what its nouns name, as create_refund does and deny_refund not."""
    return verb is None or (verb != "mark" and (verb in LIGHT_VERBS or tells(verb) or bool(senses(verb) & _PERFORMING)))


def _changes(verb: str | None) -> bool:
    """Whether a request of this verb plainly asks for a change, which only a capability of a like verb can make."""
    return is_drastic(verb) or undoes(verb) or "approve" in senses(verb)


def _may_be_read(request: Request, profile: Profile) -> bool:
    """Looking an order up does not serve "archive the order", however many words they share."""
    verb = request.verb
    own_verbs = [own for own in profile.verbs if own not in LIGHT_VERBS or only_reads(own)]
    if request.question or verb is None or any(are_synonyms(verb, own) for own in own_verbs):
        return True
    if _changes(verb):
        return False
    # "Map the area" may be get_area_map, but "ship the order" is not get_shipping.
    is_its_noun = verb in profile.nouns and verb not in profile.subjects
    both_look = senses(verb) and "look" in senses(profile.verb)
    if (only_reads(verb) and verb not in LIGHT_VERBS) or (is_its_noun and not both_look):
        return True
    things = [word for word in stems_of(request.object)[-1:] if word not in profile.subjects]
    is_unknown = not senses(verb) and "look" not in senses(profile.verb)
    makes = verb in LIGHT_VERBS or not senses(verb).isdisjoint({"create", "run"}) or is_unknown
    if "create" in senses(verb) and verb not in LIGHT_VERBS and not senses(profile.verb).isdisjoint({"look", "assess"}):
        return False
    return makes and not tells(verb) and any(map(profile.purpose_bag.match, things))


def _opposes(request: Request, said: Bag, profile: Profile) -> bool:
    if any(are_synonyms(request.verb, verb) or said.match(verb) for verb in profile.verbs):
        named = said.share(profile.nouns) > 0 or said.share(profile.told) > 0 or not profile.nouns
        return is_drastic(profile.verb) and (request.question or (bool(request.object) and not named))
    shared = [word for word in said.stems if profile.bag.match(word)]
    if not profile.seems_to_read and set(shared) <= set(profile.subjects) and len(shared) < 2:
        return True
    if request.verb in profile.nouns or request.verb in LIGHT_VERBS:
        return _changes(request.verb) or _changes(profile.verb) or profile.verb == "mark"
    return is_drastic(profile.verb) or (is_drastic(request.verb) and not profile.purpose_bag.match(request.verb or ""))


@dataclass
class _Judge:
    """A write is asked for when the request names its action and speaks of nothing else that it would act on."""

    request: Request
    said: Bag
    profile: Profile
    index: Index
    aliases: Aliases

    def judge(self) -> Applicability:
        request = self.request
        if request.question or (request.aside and not request.negated) or not self._names_its_action():
            return _REFUSED
        if self._has_other_object():
            is_ours = word_at(request.tokens, 1) == "this" and self._is_direct
            doubt = f"its contract says nothing of {request.object[-1].text!r}"
            return Applicability(Level.UNSURE, doubt) if is_ours else _REFUSED
        if self._is_for_something_else() or self._is_to_someone_else():
            return _REFUSED
        doubt = self._doubt()
        return Applicability(Level.UNSURE if doubt else Level.SURE, doubt)

    def _names_its_action(self) -> bool:
        """ "Check out" does not name check_in."""
        particle, lows = self.profile.particle, {token.low for token in self.request.tokens}
        is_opposite = particle is not None and particle not in lows and OPPOSITE_PARTICLES[particle] in lows
        return not is_opposite and (self._has_verb or self._is_carried())

    @cached_property
    def _foreign(self) -> list[Token]:
        """The words that it knows nothing of, other than an object that its verb has been seen to take."""
        request = self.request
        accepted = () if not self._has_verb else request.tokens if request.borrows else request.object[-1:]
        return [t for t in request.tokens[bool(request.verb) :] if t not in accepted and self._is_foreign(t)]

    def _is_for_something_else(self) -> bool:
        """Whether the request lacks the nouns that set it apart, and has only a general verb or other nouns."""
        request, profile = self.request, self.profile
        if (gift := self._second_object()) and self._is_foreign(gift[-1]) and not self._is_direct:
            return True
        generic = request.verb in LIGHT_VERBS or not senses(request.verb).isdisjoint(_GENERIC_SENSES)
        aimed = any(token in request.object or self._follows(token, _MANNER) for token in self._foreign)
        by_name = profile.verb in profile.marks and self.said.match(profile.verb or "")
        return self._is_unnamed() and (
            aimed or (generic and (not by_name or request.verb == profile.verb)) or not (self._has_verb or by_name)
        )

    def _is_to_someone_else(self) -> bool:
        """ "Email the student" is not to email the student's parent."""
        request, profile = self.request, self.profile
        is_to_another = not self.index.subjects.isdisjoint(stems_of(request.object[-1:])) and self._is_unnamed()
        if is_to_another and tells(profile.verb) and senses(profile.verb) != {"publish"}:
            return True
        addressed = any(self._follows(token, word_set("to")) for token in self._foreign)
        return addressed and (tells(profile.verb) or tells(request.verb)) and not self._names_recipient()

    @cached_property
    def _is_direct(self) -> bool:
        """Whether the verb is its own, or a noun of its name used as one: "ticket it"."""
        verb = self.request.verb
        if verb in self.profile.verbs:
            return verb not in LIGHT_VERBS or verb == self.profile.verb
        # To refund something is not to request, approve or mark its refund. To resolve it is to mark it resolved.
        is_a_state = "mark" in senses(self.profile.verb) and senses(verb) <= _STATES
        if "ask" in senses(self.profile.verb) or not (_performs(self.profile.verb) or is_a_state):
            return False
        return verb in self.profile.marks and not any(are_synonyms(verb, other) for other in self.index.verbs.stems)

    @cached_property
    def _has_verb(self) -> bool:
        verb, profile = self.request.verb, self.profile
        if self._is_direct or (only_reads(verb) and not profile.seems_to_read and verb not in LIGHT_VERBS):
            return self._is_direct
        if "change" in senses(verb) and "change" not in senses(profile.verb):
            # "Update the vendor" tells them something; "update the vendor's address" does not.
            head = stems_of(self.request.object)[-1:]
            if not any(w in profile.nouns or (w in profile.told and w not in profile.subjects) for w in head):
                return False
        return any(are_synonyms(verb, own) for own in profile.verbs if own not in LIGHT_VERBS or own == profile.verb)

    def _is_carried(self) -> bool:
        """Whether the action is named by a noun, as in "issue a refund" or "it goes to the controller"."""
        verb, rest = self.request.verb, self.request.predicate
        if verb is not None and verb not in LIGHT_VERBS and senses(verb).isdisjoint(_CARRYING_SENSES):
            return self._is_the_means()
        fetches = "look" in senses(verb) and word_at(rest, 0) in ("the", "its", "their", "me", "us")
        if fetches and not self._second_object() and not rest[-1].low.endswith("ed"):
            return False
        if "ask" in senses(verb) and is_drastic(self.profile.verb):
            return False
        is_mild = _performs(self.profile.verb) and not (is_drastic(self.profile.verb) or undoes(self.profile.verb))
        is_paraphrased = is_mild and self._is_described and not any(map(self._is_foreign, rest))
        return self._names_a_mark() or self._sends_a_message() or is_paraphrased

    def _names_a_mark(self) -> bool:
        profile, verb, rest = self.profile, self.request.verb, self.request.predicate
        kept = [token for token in rest if not self._follows(token, word_set("off from"))]
        words = Bag(alias for word in stems_of(kept) for alias in self.aliases(word))
        own = [mark for mark in profile.marks if mark == profile.verb or not self.index.verbs.names(mark)]
        # "Start the job" must not carry stop_job, nor "keep the deposit" refund_deposit.
        needs_its_verb = undoes(profile.verb) or not _performs(profile.verb) or verb == "keep"
        marks = [mark for mark in own if mark == profile.verb] if needs_its_verb else own or profile.marks
        acts = (word for word in words.stems if word not in LIGHT_VERBS and word not in self.index.subjects)
        is_passive = verb is None or word_at(rest, len(rest) - 1).endswith("ed")
        return any(map(words.match, marks)) or (is_passive and any(are_synonyms(word, profile.verb) for word in acts))

    def _sends_a_message(self) -> bool:
        message = stems_of(self._second_object() or self.request.object)[-1:]
        is_sent = bool(self._second_object()) or tells(self.request.verb)
        return is_sent and any(map(tells, self.profile.verbs)) and not MESSAGES.isdisjoint(message)

    def _is_the_means(self) -> bool:
        """Whatever the verb, "by email" names a way of telling, and an unknown one "to the depot" names where to."""
        request, profile = self.request, self.profile
        if tells(profile.verb):
            return any(profile.verb in t.stems and self._follows(t, word_set("by via")) for t in request.tokens)
        places = [
            t for t in request.tokens if self._follows(t, word_set("to into")) and set(t.stems) & set(profile.marks)
        ]
        return bool(places) and not senses(request.verb) and not undoes(profile.verb) and "to" in pieces(profile.name)

    @cached_property
    def _is_described(self) -> bool:
        """Whether it uses a word that only this capability's description has."""
        plain = self.index.subjects | _EMPTY_NOUNS | MESSAGES
        return any(
            word in self.said and self.index.rarity(word) == 1 for word in self.profile.told if word not in plain
        )

    def _is_unnamed(self) -> bool:
        """Whether it leaves out every noun that sets this capability apart, as "deploy it" does for staging."""
        marks = [noun for noun in self.profile.nouns if noun in self.profile.marks]
        return bool(marks) and not any(map(self.said.match, marks)) and not self._is_described

    def _names_recipient(self) -> bool:
        recipients = [noun for noun in self.profile.nouns if tells(self.profile.verb) or noun in self.profile.marks]
        return any(map(self.said.match, recipients)) or self._is_described or word_at(self.request.tokens, 1) == "them"

    def _has_other_object(self) -> bool:
        tokens = self.request.tokens
        listed = [noun_phrase(tokens[at + 1 :]) for at, token in enumerate(tokens) if token.low in ("and", ",")]
        own = {*self.profile.nouns, *self.profile.marks}
        if any(phrase and not own.isdisjoint(phrase[-1].stems) for phrase in listed):
            return False
        nouns = [token for token in self.request.object if token.kind == "word" and token.text.islower()]
        if not nouns or not self._is_foreign(nouns[-1]):
            return False
        head = nouns[-1].stems[-1]
        takes_text = self._is_direct and any(field.sort == "text" for field in self.profile.inputs)
        if (self.request.borrows or takes_text) and self.index.knows(head):
            return False
        is_undetermined = word_at(tokens, tokens.index(nouns[-1]) - 1) not in DETERMINERS
        is_bare = len(self.request.object) == 1 and is_undetermined
        if is_bare and self._has_verb and any(f.is_needed and f.sort == "name" for f in self.profile.inputs):
            return False  # It may be a name: "check out main".
        is_mild = self._is_direct and not is_drastic(self.profile.verb) and not tells(self.profile.verb)
        if is_mild and any(head in supplier.subjects for supplier in self._suppliers):
            return False
        if moves_money(self.profile.verb):
            return head not in self.index.subjects
        is_name = "-" in nouns[-1].text and is_undetermined
        return not is_name or tells(self.profile.verb)

    def _second_object(self) -> Tokens:
        """What is given or sent in "send the customer a replacement"."""
        tokens = () if self.request.borrows else self.request.tokens
        if len(tokens) < 3:
            return ()
        after = tokens.index(self.request.object[-1]) + 1 if self.request.object else 2
        has_article = word_at(tokens, after) in ("a", "an", "some", "another", "the", "their")
        given = has_article and self.request.verb is not None
        has_recipient = given and (self.request.object or tokens[1].low in ("them", "him", "her"))
        return noun_phrase(tokens[after:]) if has_recipient else ()

    def _is_foreign(self, token: Token) -> bool:
        """Whether it is a plain word that neither this capability nor a supplier of its inputs knows."""
        if token.kind != "word" or not token.stems or not token.text[1:].islower() or quantity_at([token], 0):
            return False
        if token.text[0].isupper() and token is not self.request.tokens[0]:
            return False
        words = [alias for word in token.stems for alias in self.aliases(word)]
        idle = _EMPTY_NOUNS | LIGHT_VERBS | (MESSAGES if any(map(tells, self.profile.verbs)) else frozenset())
        idle |= stem_set("money") if moves_money(self.profile.verb) else frozenset()
        if any(self.profile.bag.match(word) or word in idle for word in words):
            return False
        if any(are_synonyms(word, self.profile.verb) and word not in self.index.subjects for word in words):
            return False
        for supplier in self._suppliers:
            # A read that is described by a word which none of the fields has is using it for one of them: "its buyer".
            paraphrases = token.low.endswith(_AGENT_ENDINGS) and not any(w in supplier.output_bag for w in words)
            known = supplier.told if paraphrases else [word for word in supplier.nouns if word not in supplier.subjects]
            if any(word in known for word in words):
                return False
        return True

    @cached_property
    def _suppliers(self) -> list[Profile]:
        return self.index.producers(word for field in self.profile.inputs for word in field.gist if word != "id")

    def _follows(self, token: Token, prepositions: frozenset[str]) -> bool:
        before = [other.low for other in self.request.tokens if other.start < token.start and not other.is_content]
        governing = [word for word in before if word not in DETERMINERS][-1:]
        return not prepositions.isdisjoint(governing) and not ("off" in governing and "sign" in self.said)

    def _doubt(self) -> str:
        """What is amiss though every word may be accounted for."""
        request, profile = self.request, self.profile
        if request.mood == "statement" and request.condition is None:
            return "the goal mentions it without clearly asking for it"
        if request.alternative:
            return "the goal leaves open whether to do it"
        if profile.particle and request.verb == profile.stems[0]:  # To check a guest is not to check them in.
            said = {piece for token in request.tokens for piece in pieces(token.text)}
            if profile.particle not in said:
                return f'the goal says "{request.tokens[0].text}" without "{profile.particle}"'
        is_done = "mark" in senses(request.verb) or (request.mood == "wish" and request.tokens[-1].low.endswith("ed"))
        if "approve" in senses(profile.verb) and not self._has_verb and not is_done:
            return "the goal may be asking for someone's approval, not giving it"
        head = stems_of(request.object)[-1:]
        is_other = bool(head) and head[0] in self.index.subjects and not profile.name_bag.match(head[0])
        destroys = is_drastic(profile.verb) and not moves_money(profile.verb)
        if destroys and is_other and profile.nouns and not self.said.share(profile.nouns):
            return f"the goal speaks of {request.object[-1].text!r}, which is not what it acts on"
        return ""
