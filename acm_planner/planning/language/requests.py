"""A goal as the things that it asks for, each with the conditions under which it does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from acm_planner.planning.language.clauses import Clause, clauses, sentences
from acm_planner.planning.language.logic import Formula, Is, all_of, constant, is_constant, leaves, negate, spell
from acm_planner.planning.language.predicates import Opening, Verbs, direct_object, has_finite_verb, opening
from acm_planner.planning.language.tokens import Phrases, Token, Tokens, stems_of, text_of, word_at
from acm_planner.planning.language.verbs import LIGHT_VERBS
from acm_planner.planning.language.words import AUXILIARIES, NEGATIONS, PRONOUNS, stem_set, word_set

Mood = Literal["command", "question", "wish", "statement", "fragment"]

_WISHING = word_set("need needs should must gets get goes go wants want requires require")
_ASKING = Phrases(
    "tell me|tell us|show me|show us|let me know|let us know|find out|know|check if|check whether|see if|see whether|"
    "determine if|determine whether|explain"
)
_CHECKING = Phrases("make sure|ensure|verify that|confirm that|check that|verify|confirm|check")
_IDLE = Phrases(
    "do nothing|stop|leave it|leave them|leave things|wait|skip it|do anything|take no action|abort|nothing"
)
_ALSO = Phrases("also|too|as well|additionally|in addition|first")
_FINISHED = stem_set("done complete finish ready over through obtain receive have get retrieve gather that this")
_PRO_VERBS = word_set("do so it this that")


@dataclass(frozen=True, slots=True)
class Condition:
    """A phrase that may be true or false. One that is only `implied` is dropped when no data speaks of it."""

    tokens: Tokens
    implied: bool = False

    @property
    def text(self) -> str:
        return text_of(self.tokens)


Premise = Formula[Condition]
ALWAYS: Premise = constant(True)


def describe(premise: Premise) -> str:
    return spell(premise, lambda part: ("" if part.holds else "not ") + f'"{part.leaf.text}"', " and ", " or ")


@dataclass(slots=True, eq=False)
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
    alternative: bool = False
    """Whether it is one side of an "or", with nothing to choose by."""
    premise: Premise = ALWAYS
    background: Tokens = ()
    """Nearby words that ask for nothing but may hold its values."""
    sentence: int = 0
    index: int = 0

    @property
    def question(self) -> bool:
        return self.mood == "question"

    @property
    def condition(self) -> Condition | None:
        """The first condition that the goal states for it."""
        return next((part.leaf for part in leaves(self.premise) if not part.leaf.implied), None)


def read_requests(tokens: Tokens, verbs: Verbs) -> tuple[Request, ...]:
    reader = _Reader(verbs)
    for sentence in sentences(tokens):
        reader.read(sentence)
    requests = reader.finish()
    for index, request in enumerate(requests):
        request.index = index
    return tuple(requests)


@dataclass(slots=True)
class _Reader:
    """Walks the clauses, keeping track of which conditions are in force."""

    verbs: Verbs
    requests: list[Request] = field(default_factory=list)
    sentence: int = 0
    gate: Premise = ALWAYS
    """Holds for the rest of the goal, after "make sure that" or "if so, stop"."""
    outer: Premise = ALWAYS
    """What an "otherwise" has ruled out."""
    leading: Premise = ALWAYS
    """The "if" that the coming actions fall under."""
    unused: bool = False
    replaces: bool = False
    """Whether the coming action stands in for the ones before, as after "but if"."""
    branches: list[tuple[int, Premise]] = field(default_factory=list)
    """The cases that an "otherwise" would exclude, by sentence."""
    run: list[Request] = field(default_factory=list)
    """The actions that a trailing condition would govern."""
    topic: Condition | None = None
    after: bool = False
    background: list[Token] = field(default_factory=list)

    def read(self, sentence: Tokens) -> None:
        self.sentence += 1
        found = clauses(sentence, self.verbs)
        if not self.unused:
            self.outer = self.leading = ALWAYS
        first = len(self.requests)
        for place, clause in enumerate(found):
            self._connect(clause, place)
            if clause.role == "action":
                self._act(clause, asks=sentence[-1].text == "?")
            elif clause.role == "reason" or (clause.role == "once" and self._is_sequence(clause)):
                self._aside(clause, trailing=place > 0 and not clause.joints - {","})
            else:
                self._condition(clause, found[place + 1 :], opens=place == 0)
        if found[0].joints & {"before"} and len(self.requests) > first + 1:
            self.requests.append(self.requests.pop(first))
            self.requests[-1].after = True

    def finish(self) -> list[Request]:
        if self.unused:
            self._restrict(self.requests, self.leading)
        if self.requests:
            self.requests[-1].background += tuple(self.background)
        return self.requests

    def _connect(self, clause: Clause, place: int) -> None:
        joints = clause.joints
        self.after |= bool(joints & {"then", "always"}) and not (self.unused and place > 0)
        self.after |= ("before" in joints and place > 0) or word_at(clause.tokens, 0) == "next"
        if "else" in joints:
            self._otherwise(trailing=not clause.tokens and place > 0)
        elif "so" in joints and self.topic:
            self.leading, self.unused, self.run = Is(self.topic), True, []
        elif "always" in joints and not clause.tokens and self.run:
            for request in self.run[-1:]:
                request.premise, request.after = self.gate, True
        elif "always" in joints or (";" in joints and not self.unused):
            self.outer = self.leading = ALWAYS
            self.run = [] if clause.role == "action" else self.run

    def _otherwise(self, *, trailing: bool) -> None:
        moved = self.run if trailing else []
        if not self.branches and not trailing:
            self._imply_branch()
        last = self.branches[-1][1] if self.branches else ALWAYS
        near = bool(self.branches) and self.branches[-1][0] == self.sentence
        cases = [case for at, case in self.branches if not near or at == self.sentence or _same_subject(case, last)]
        self.outer = all_of(*map(negate, cases))
        self.leading, self.unused, self.run, self.after = ALWAYS, False, [], False
        self._restrict(moved, self.outer)

    def _imply_branch(self) -> None:
        """An "otherwise" with no "if": the case is a question just asked, or lies in the words of the last action."""
        if not self.requests:
            return
        last = self.requests[-1]
        if self.topic and (last.question or not is_constant(self.gate, True)):
            case: Premise = Is(self.topic)
            self.gate = ALWAYS
        else:
            case = Is(Condition(last.background + last.tokens))
            self._restrict([r for r in self.requests if r.sentence == last.sentence], case)
        self.branches.append((self.sentence, case))

    def _is_sequence(self, clause: Clause) -> bool:
        """Whether "once ..." only says that an earlier action has ended."""
        stems = set(stems_of(clause.tokens)) | {token.low for token in clause.tokens[-1:]}
        earlier = {request.verb for request in self.requests}
        start = opening(clause.tokens, self.verbs)
        return not stems or start.gerund or bool(stems & (_FINISHED | earlier)) or word_at(clause.tokens, 0) == "you"

    def _aside(self, clause: Clause, *, trailing: bool) -> None:
        start = opening(clause.tokens, self.verbs)
        is_new = start.gerund and start.verb not in {request.verb for request in self.requests}
        if clause.role == "once" and is_new:
            request = self._request(clause, start, asks=False)
            request.premise = all_of(self.gate, self.outer, self.leading)
            if trailing and self.requests:
                self.requests[-1].after = True
                self.requests.insert(-1, request)
                return
            self.requests.append(request)
        elif trailing and self.requests:
            self.requests[-1].background += tuple(clause.tokens)
        else:
            self.background += clause.tokens
        self.after |= clause.role == "once" and not trailing

    def _condition(self, clause: Clause, rest: list[Clause], *, opens: bool) -> None:
        stated = self._stated(clause)
        premise = negate(stated) if clause.role == "unless" else stated
        following = rest[0] if rest else None
        has_main = following is not None and not following.joints & {"else", "so", "always", ";", "and", "but"}
        if following is not None and following.role != "action":
            has_main = opens or self.unused
        if self.unused:
            self.leading = all_of(self.leading, premise)
        elif has_main and (opens or clause.joints - {","} or not self.run or self._is_between(clause, rest)):
            nested = "and" in clause.joints and not _same_subject(self.leading, premise)
            self.leading, self.unused = all_of(self.leading if nested else ALWAYS, premise), True
            self.replaces = "but" in clause.joints and clause.role != "unless"
            self.run = self.run if self.replaces else []
        else:
            self._trail(clause, premise)

    def _is_between(self, clause: Clause, rest: list[Clause]) -> bool:
        """Whether a condition between commas belongs to what follows: "A if x, if y, B"."""
        return "," in clause.joints and "then" not in rest[0].joints and not any(c.role != "action" for c in rest[1:2])

    def _stated(self, clause: Clause) -> Premise:
        tokens = tuple(token for token in clause.tokens if token.text not in ("?", "(", ")"))
        if self.topic and not any(token.is_content for token in tokens):
            denies = any(token.low in NEGATIONS for token in tokens)
            return Is(self.topic, denies == any(token.low in NEGATIONS for token in self.topic.tokens))
        self.topic = Condition(tokens)
        return Is(self.topic)

    def _trail(self, clause: Clause, premise: Premise) -> None:
        last_sentence = [r for r in self.requests if r.sentence == self.requests[-1].sentence]
        governed = self.run or last_sentence
        if not governed:
            self.leading, self.unused = premise, True
            return
        if not clause.joints and self.run:
            governed = governed[max((at for at, r in enumerate(governed) if r.after or r in self._apart), default=0) :]
        for request in governed:
            # "Do not pay unless it is signed" asks for payment when it is.
            if request.negated and clause.role == "unless":
                request.negated, premise = False, negate(premise)
            elif request.negated and any(not other.negated for other in governed):
                continue
        self._restrict(governed, premise)
        if self.branches and self.branches[-1] == (self.sentence, self.leading):
            self.branches.pop()
        self.branches.append((self.sentence, all_of(self.leading, premise)))
        self.run = []

    _apart: list[Request] = field(default_factory=list)

    def _restrict(self, requests: Sequence[Request], premise: Premise) -> None:
        for request in requests:
            request.premise = all_of(request.premise, premise)

    def _act(self, clause: Clause, *, asks: bool) -> None:
        start = opening(clause.tokens, self.verbs)
        body = clause.tokens[start.place :]
        if self.unused and self._is_about_earlier(clause, start):
            return
        if not any(token.is_content for token in body):
            return
        request = self._request(clause, start, asks=asks)
        if request.mood == "fragment" and not self.unused and "else" not in clause.joints and not request.negated:
            if word_at(body, 0) in ("for", "on", "with", "in") and "then" not in clause.joints:
                self.leading = all_of(self.leading, Is(Condition(tuple(body[1:]), implied=True)))
        self._place(request, clause)
        self._note_topic(request)

    def _is_about_earlier(self, clause: Clause, start: Opening) -> bool:
        """Apply "if so, do nothing" and "only do that if ..." to the actions that they mean."""
        body = clause.tokens[start.place :]
        idle = _IDLE.at(body)
        stops = bool(idle) and not any(token.is_content and token.low != "alone" for token in body[idle:])
        if not stops and not (all(token.low in _PRO_VERBS for token in body) and (body or start.negated)):
            return False
        premise = negate(self.leading) if stops or start.negated else self.leading
        if self.requests:
            self._restrict([r for r in self.requests if r.sentence >= self.sentence - 1 and not r.question], premise)
        self.gate = all_of(self.gate, premise) if stops else self.gate
        self.branches.append((self.sentence, self.leading))
        self.leading, self.unused = ALWAYS, False
        return True

    def _request(self, clause: Clause, start: Opening, *, asks: bool) -> Request:
        body = tuple(token for token in clause.tokens[start.place :] if token.text != "?")
        mood = _mood(body, start, asks)
        verb = start.verb if mood in ("command", "question") else None
        negated = start.negated or "without" in clause.joints
        negated |= any(token.low in NEGATIONS for token in (body[1:2] if verb else body)) and mood != "question"
        if self.run and self.run[-1].negated and not start.wished and word_at(clause.tokens, 0) not in ("just", "only"):
            negated |= "or" in clause.joints or clause.joints == {"and"}
        shown = [*clause.lead[-2:], *clause.tokens] if "without" in clause.joints else clause.tokens
        text = text_of([t for t in shown if t.text != "?"] if negated else body)
        return Request(body, text, mood, verb, direct_object(body[1:] if verb else ()), negated, sentence=self.sentence)

    def _place(self, request: Request, clause: Clause) -> None:
        previous = self.requests[-1] if self.requests else None
        if self.unused:
            instead = any(token.low == "instead" for token in clause.tokens)
            if previous and not request.negated and (instead or (self.replaces and not _ALSO.within(clause.tokens))):
                replaced = [r for r in self.requests if r.sentence == previous.sentence and r.premise != self.leading]
                self._restrict(replaced, negate(self.leading))
            self.branches.append((self.sentence, self.leading))
            self.run, self.unused, self.replaces = [], False, False
        elif is_constant(all_of(self.outer, self.leading), True) and previous and previous.sentence < self.sentence:
            self.branches, self.run = [], []
        request.premise = all_of(self.gate, self.outer, self.leading)
        request.after, self.after = self.after, False
        request.background, self.background = tuple(self.background), []
        if previous and previous in self.run:
            if "or" in clause.joints and not request.negated:
                previous.alternative = request.alternative = True
            if len(previous.tokens) == 1 and previous.verb and request.verb and "then" not in clause.joints:
                previous.tokens, previous.object = previous.tokens + request.tokens[1:], request.object
            elif (
                "but" in clause.joints
                or _ALSO.at(clause.tokens)
                or (len(self.run) == 1 and {",", "and"} <= clause.joints)
            ):
                self._apart.append(request)
        self.run.append(request)
        self.requests.append(request)

    def _note_topic(self, request: Request) -> None:
        """Remember what a later "if so" would mean."""
        tokens = request.tokens
        asked = next((at + 1 for at, token in enumerate(tokens[:5]) if token.low in ("if", "whether")), None)
        if asked is not None or (request.question and word_at(tokens, 0) in AUXILIARIES):
            self.topic = Condition(tokens[asked or 0 :])
        elif (length := _CHECKING.at(tokens)) and (length > 1 or has_finite_verb(tokens)) and not request.negated:
            self.topic = Condition(tokens[length:], implied=True)
            self.gate = all_of(self.gate, Is(self.topic))
            self._restrict([r for r in self.requests[:-1] if r.sentence == self.sentence], Is(self.topic))


def _mood(body: Tokens, start: Opening, asks: bool) -> Mood:
    if start.question or _ASKING.at(body):
        return "question"
    subject_follows = not start.certain and has_finite_verb(body[1:3])
    if start.verb is not None and not subject_follows:
        return "command"
    if start.wished or any(token.low in _WISHING for token in body):
        return "wish"
    if asks:
        return "question"
    past = any(token.low.endswith("ed") and token.stems and token.stems[0] not in LIGHT_VERBS for token in body[1:4])
    return "statement" if has_finite_verb(body) or past else "fragment"


def _same_subject(one: Premise, other: Premise) -> bool:
    """Whether two conditions look like cases of one question."""
    first, second = ([part.leaf.tokens for part in leaves(premise)] for premise in (one, other))
    if not first or not second:
        return True
    shared = set(stems_of(first[-1])) & set(stems_of(second[-1]))
    return bool(shared) or word_at(second[-1], 0) in PRONOUNS or len(second[-1]) == 1
