"""One thing that a goal asks for, with the conditions under which it does."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Literal

from acm_planner.planning.english.parsing.clauses import Clause
from acm_planner.planning.english.parsing.logic import Formula, atoms_of, constant, spell
from acm_planner.planning.english.parsing.predicates import Opening, direct_object, has_finite_verb, noun_phrase
from acm_planner.planning.english.parsing.tokens import Phrases, Token, Tokens, has_any, stems_of, text_of, word_at
from acm_planner.planning.english.parsing.words import DETERMINERS, NEGATIONS, Bag, word_set

Mood = Literal["command", "question", "wish", "statement", "fragment"]

_WISHING = word_set("need needs should must gets get goes go requires require")
_ASKING = Phrases(
    "tell me|tell us|show me|show us|let me know|let us know|find out|know|check if|check whether|see if|see whether|"
    "determine if|determine whether|explain|wondering|wonder"
)
_ALLOWING = Phrases("can be|can just be|can simply be|has to be|have to be|is to be|are to be|ought to be")
_UNTOUCHED = word_set("alone off out open untouched unchanged be as")
_EVERY = word_set("each every all any them those these ones")
_BACKWARD = word_set("it its them their him his her this that these those")
_WEIGHING = Phrases(
    "to decide|to see|to know|to determine|to judge|to consider|to figure|to work out|so|before|whether"
)
_NEEDLESS = word_set("unnecessary unneeded forbidden prohibited")


class Part(Enum):
    """What a token does that is neither in a request's own words nor in a condition's."""

    CONNECTIVE = auto()
    """It gives the goal its branches and order: "otherwise", "then", "if so, stop"."""
    ELLIPSIS = auto()
    """It stands for the last condition, or its opposite: "if [it is not]"."""
    COURTESY = auto()
    """It comes before a request's verb: "could you please"."""
    REFUSAL = auto()
    """The same, of a negated request: "no need to"."""
    SEQUENCE = auto()
    """It seems to say that an earlier action has ended: "once [that is done]"."""
    REASON = auto()


@dataclass(slots=True, eq=False)
class Condition:
    """A phrase that may be true or false."""

    tokens: Tokens
    implied: bool = False
    """No "if" marks it, so it is dropped when no data speaks of it."""
    embedded: bool = False
    """It lies somewhere in the words of an action: "late orders get a refund"."""

    @property
    def text(self) -> str:
        return text_of(self.tokens)

    @property
    def is_of_the_past(self) -> bool:
        return has_any(self.tokens, {"was", "were", "had", "already"})

    @property
    def is_of_a_change(self) -> bool:
        lows = {token.low for token in self.tokens}
        return bool(lows & {"still", "again", "afterwards"}) or ("now" in lows and "right" not in lows)


Premise = Formula[Condition]
ALWAYS: Premise = constant(True)


def describe(premise: Premise) -> str:
    return spell(premise, lambda part: ("" if part.holds else "not ") + f'"{part.leaf.text}"', " and ", " or ")


@dataclass(eq=False)
class Request:
    tokens: Tokens
    """The clause proper, less its courtesies."""
    text: str
    mood: Mood
    verb: str | None = None
    object: Tokens = ()
    negated: bool = False
    after: bool = False
    """Whether the goal puts it after the requests before it."""
    loose: bool = False
    """Whether it may be no clause of its own, but more of the one before."""
    alternative: bool = False
    """Whether it is one side of an "or", with nothing to choose by."""
    adds: bool = False
    """Whether "also" puts it on top of what went before."""
    may_share: bool = False
    """Whether it may fall under the condition before it, as in "stop it if it is late and [tell them]"."""
    borrows: bool = False
    """Whether it is a bare verb that took the words of the next request, as in "sign and send the form"."""
    aside: bool = False
    """Whether it only gives the circumstances of other requests."""
    premise: Premise = ALWAYS
    background: Tokens = ()
    """Nearby words that ask for nothing but may hold its values."""
    sentence: int = 0
    index: int = 0

    @property
    def question(self) -> bool:
        return self.mood == "question"

    @cached_property
    def bag(self) -> Bag:
        return Bag(stems_of(self.tokens))

    @property
    def is_plural(self) -> bool:
        """Whether it is to be done for each of several things."""
        head = self.object[-1].low if self.object and self.object[-1].text.islower() else ""
        return (head.endswith("s") and not head.endswith(("ss", "us"))) or has_any(self.tokens, _EVERY)

    @property
    def points_back(self) -> bool:
        """Whether a pronoun in it stands for something that went before."""
        return has_any(self.tokens, _BACKWARD)

    @property
    def values(self) -> set[str]:
        """The names, codes and numbers that it spells out."""
        return {t.low for t in self.tokens[1:] if t.is_content and (t.kind != "word" or not t.text.islower())}

    @property
    def predicate(self) -> Tokens:
        """The words that could name an action: in "small claims go to the clerk", those after "go"."""
        if self.verb or self.object:
            # In "get the total to decide on a refund", nobody asks for a refund.
            purposes = (at for at in range(len(self.tokens)) if _WEIGHING.at(self.tokens, at) and at > 1)
            return self.tokens[bool(self.verb) : next(purposes, None)]
        turn = next((at for at, token in enumerate(self.tokens) if token.low in _WISHING - {"should", "must"}), None)
        looks = turn is not None and word_at(self.tokens, turn + 1) == "to" and self.tokens[turn].low.startswith("need")
        return self.tokens if turn is None or looks else self.tokens[turn + 1 :]

    @property
    def condition(self) -> Condition | None:
        """The first condition that the goal states for it."""
        return next((one for one in atoms_of(self.premise) if not one.implied), None)


def request_of(clause: Clause, start: Opening, *, asks: bool) -> Request:
    """`asks` tells that a question mark ends its sentence."""
    body = tuple(token for token in clause.tokens[start.place :] if token.text != "?")
    mood = _mood(body, start, asks)
    verb = start.verb if mood in ("command", "question") else None
    denied = mood != "question" and has_any(_negatable(body, verb), NEGATIONS | _NEEDLESS)
    denied |= word_at(body, 0) in ("leave", "keep") and has_any(body[2:], _UNTOUCHED)
    negated = start.negated or "without" in clause.joints or denied
    lead = [token for token in clause.lead if token.kind == "word" and "without" in clause.joints]
    shown = [*lead, *clause.tokens]
    text = text_of([token for token in shown if token.text != "?"] if negated else body)
    wants_a_thing = mood == "wish" and start.wished and word_at(body, 0) in DETERMINERS - {"this", "that"}
    wanted = noun_phrase(body) if wants_a_thing else ()
    return Request(body, text, mood, verb, direct_object(body) if verb else wanted, negated)


def _negatable(body: Tokens, verb: str | None) -> list[Token]:
    """Where a "no" or "not" denies the whole clause: "send no email", but not "for no more than $5"."""
    turn = next((at for at, token in enumerate(body) if token.low in _WISHING), 0)
    subject_end = turn - 1 if word_at(body, 0) not in NEGATIONS else 0
    places = range(1, min(2, len(body))) if verb else range(max(0, subject_end), len(body))
    return [body[at] for at in places if word_at(body, at + 2) != "than"]


def _mood(body: Tokens, start: Opening, asks: bool) -> Mood:
    if start.question or _ASKING.at(body):
        return "question"
    subject_follows = not start.certain and has_finite_verb(body[1:3])
    if start.verb is not None and not subject_follows:
        return "question" if asks and not start.wished and not start.certain else "command"
    allows = _ALLOWING.within(body)
    if start.wished or ((allows or has_any(body, _WISHING)) and not asks):
        return "wish"
    if asks:
        return "question"
    narrates = any(token.kind == "word" and token.low.endswith("ed") for token in body[1:4])
    return "statement" if has_finite_verb(body) or narrates else "fragment"
