"""Which conditions govern which requests. Where the reach of a condition is unclear, it governs more, not less."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from acm_planner.planning.english.parsing.clauses import Clause, clauses, sentences
from acm_planner.planning.english.parsing.comparisons import RELATIVE, compares, is_relative
from acm_planner.planning.english.parsing.logic import Is, all_of, combine, leaves, negate
from acm_planner.planning.english.parsing.predicates import Opening, Verbs, has_finite_verb, opening
from acm_planner.planning.english.parsing.requests import ALWAYS, Condition, Part, Premise, Request, request_of
from acm_planner.planning.english.parsing.tokens import Phrases, Token, Tokens, stems_of, text_of, word_at
from acm_planner.planning.english.parsing.verbs import VERBS, are_synonyms, only_reads
from acm_planner.planning.english.parsing.words import AUXILIARIES, NEGATIONS, PRONOUNS, stem_set

_CHECKING = Phrases("make sure|ensure|verify that|confirm that|check that|verify|confirm|check|double-check")
_IDLE = Phrases(
    "do nothing|stop|stop there|leave it|leave it be|leave them|leave things|wait|skip it|skip that|do anything|"
    "take no action|abort|nothing|nothing to do|no action|bother|hold off|we 're done|you 're done"
)
_CONSENT = Phrases("do it|do that|do so|do this|go ahead|process it|make it so|sort it out|proceed|take care of it")
_ALSO = Phrases("also|too|as well|additionally|in addition|first|on top")
_FINISHED = stem_set("done complete finish ready obtain receive get retrieve gather")
_OUTCOMES = stem_set("fail succeed work error")
_URGING = frozenset({"only", "please", "instead", "first", "too"})
_SHORT_QUESTION = 4
_BREAKS = frozenset({"else", "so", "always", ";", "and", "but"})


def read_requests(tokens: Tokens, verbs: Verbs) -> tuple[tuple[Request, ...], dict[Token, Part]]:
    """The requests, and the part that is played by each of the tokens around them that the grammar took up."""
    reader = _Reader(verbs)
    for sentence in sentences(tokens):
        reader.read(sentence)
    requests = reader.finish()
    asks = any(request.mood in ("command", "wish", "question") for request in requests)
    for index, request in enumerate(requests):
        request.index = index
        urged = request.mood == "fragment" and (request.after or any(t.low in _URGING for t in request.tokens))
        request.aside = asks and request.mood in ("statement", "fragment") and request.premise == ALWAYS and not urged
    return tuple(requests), reader.parts


@dataclass(slots=True)
class _Reader:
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
    """Whether that "if" still waits for its action."""
    replaces: bool = False
    """Whether that action stands in for the ones before, as after "but if"."""
    branches: list[tuple[int, Premise]] = field(default_factory=list)
    """The cases that an "otherwise" would exclude, each with its sentence."""
    run: list[Request] = field(default_factory=list)
    """The actions that a trailing condition could govern; `fresh` is where the nearest group of them starts."""
    fresh: int = 0
    topic: Condition | None = None
    """What "if so" would mean."""
    after: bool = False
    background: list[Token] = field(default_factory=list)
    parts: dict[Token, Part] = field(default_factory=dict)

    def read(self, sentence: Tokens) -> None:
        self.sentence += 1
        found = clauses(sentence, self.verbs)
        if not self.unused:
            self.outer = self.leading = ALWAYS
        first = len(self.requests)
        for place, clause in enumerate(found):
            rest = found[place + 1 :]
            self._connect(clause, place, rest)
            self._mark(clause.lead, Part.CONNECTIVE)
            if clause.role == "action":
                self._act(clause, rest, asks=sentence[-1].text == "?")
            elif clause.role == "reason" or (clause.role == "once" and self._is_sequence(clause)):
                self._aside(clause, trailing=place > 0 and not clause.joints - {","})
            else:
                self._condition(clause, rest, opens=place == 0)
        if "before" in found[0].joints and len(self.requests) > first + 1:
            self.requests.append(self.requests.pop(first))
            self.requests[-1].after = True

    def finish(self) -> list[Request]:
        if self.unused:
            # A condition that found no action may have swallowed it, so it governs the rest and is reported.
            _restrict(self.requests, self.leading)
            conditions = (part.leaf for part in leaves(self.leading))
            for words in (one.tokens for one in conditions if one.tokens and not one.implied):
                if not any(request.tokens == words for request in self.requests):
                    wish = Request(words, text_of(words), "wish", premise=self.leading, sentence=self.sentence)
                    self.requests.append(wish)
        if self.requests:
            self.requests[-1].background += tuple(self.background)
        return self.requests

    def _connect(self, clause: Clause, place: int, rest: list[Clause]) -> None:
        joints = clause.joints
        self.after |= bool(joints & {"then", "always"}) and not (self.unused and place > 0)
        self.after |= ("before" in joints and place > 0) or word_at(clause.tokens, 0) == "next"
        trailing = place > 0 and not clause.tokens and clause.role == "action"
        is_instead = any(token.low == "instead" for token in clause.tokens) and clause.role == "action"
        unconditioned = not self.unused and self.outer == ALWAYS and not any(c.role != "action" for c in rest[:1])
        answers = place == 0 and "then" in joints and bool(self.requests) and self.requests[-1].question
        if answers and self.topic and self.topic.tokens[-1:] == self.requests[-1].tokens[-1:]:
            self._lead(Is(self.topic))
        elif "else" in joints or (is_instead and unconditioned and self.branches and (place == 0 or ";" in joints)):
            self._otherwise(trailing=trailing)
        elif "always" in joints and trailing and self.requests:
            last = self.requests[-1]
            last.premise, last.after, last.may_share = self.gate, True, False
        elif "always" in joints or (";" in joints and not self.unused):
            self.outer = self.leading = ALWAYS
            self._start_run([] if clause.role == "action" or rest else self.run)
        elif "so" in joints and self.topic and trailing:
            _restrict(self.run, Is(self.topic))
            self.branches.append((self.sentence, Is(self.topic)))
        elif "so" in joints and self.topic:
            self._lead(Is(self.topic))

    def _mark(self, tokens: Iterable[Token], part: Part) -> None:
        self.parts |= dict.fromkeys(tokens, part)

    def _start_run(self, run: list[Request]) -> None:
        self.run, self.fresh = run, 0

    def _lead(self, premise: Premise) -> None:
        self.leading, self.unused = premise, True
        self._start_run([])

    def _otherwise(self, *, trailing: bool) -> None:
        moved = self.run[self.fresh :] if trailing else []
        if not self.branches:
            self._imply_branch([request for request in self.requests if request not in moved])
        near = bool(self.branches) and self.branches[-1][0] == self.sentence
        cases = (
            case
            for sentence, case in self.branches
            if not near or sentence == self.sentence or _same_subject(case, self.branches[-1][1])
        )
        self.outer = all_of(*(negate(_stated_outright(case)) for case in cases))
        self.leading, self.unused, self.after = ALWAYS, False, False
        self._start_run([])
        for request in moved:
            request.premise = all_of(self.gate, self.outer)

    def _imply_branch(self, earlier: list[Request]) -> None:
        """An "otherwise" with no "if": the case is a question just asked, or lies in the words of the last action."""
        if not earlier:
            return
        asked = max((at for at, request in enumerate(earlier) if request.question), default=-1)
        if self.topic and (asked >= max(0, len(earlier) - 3) or self.gate != ALWAYS):
            case: Premise = Is(self.topic)
            governed, self.gate = earlier[asked + 1 :] if asked >= 0 else [], ALWAYS
        else:
            governed = [request for request in earlier if request.sentence == earlier[-1].sentence]
            words = tuple(token for request in governed for token in (*request.background, *request.tokens))
            case = Is(Condition(words, embedded=True))
        _restrict(governed, case)
        self.branches.append((self.sentence, case))

    def _is_sequence(self, clause: Clause) -> bool:
        """Whether "once ..." only says that an earlier action has ended."""
        stems = set(stems_of(clause.tokens))
        earlier = {request.verb for request in self.requests}
        spoken = {word for request in self.requests for word in stems_of(request.tokens)}
        is_phrase = bool(stems & spoken) and not has_finite_verb(clause.tokens)
        names_one = is_phrase and not clause.tokens[-1].low.endswith("s")
        known = {token.low for request in self.requests for token in request.tokens}
        names_a_thing = any(token.kind == "code" and token.low not in known for token in clause.tokens)
        # In "pay it once the job is done", there is no earlier action to have ended.
        trails = not clause.joints and bool(self.requests) and self.requests[-1].sentence == self.sentence
        ends = bool(stems & _FINISHED) and not names_a_thing
        start = opening(clause.tokens, self.verbs)
        if compares(clause.tokens) or any(token.low in NEGATIONS for token in clause.tokens):
            return False
        if len(self.requests) <= trails:
            return start.gerund or start.wished
        if not stems:
            return word_at(clause.tokens, len(clause.tokens) - 1) not in AUXILIARIES
        return start.gerund or ends or names_one or bool(stems & earlier) or start.wished

    def _aside(self, clause: Clause, *, trailing: bool) -> None:
        start = opening(clause.tokens, self.verbs)
        is_new = clause.role == "once" and start.gerund and start.verb not in {r.verb for r in self.requests}
        if not is_new:
            words = takewhile(lambda token: token.kind != "mark", clause.tokens)
            self._mark(words, Part.SEQUENCE if clause.role == "once" else Part.REASON)
        if is_new:
            request = request_of(clause, start, asks=False)
            request.premise, request.sentence = all_of(self.gate, self.outer, self.leading), self.sentence
            self.requests.insert(len(self.requests) - (trailing and bool(self.requests)), request)
            self.requests[-1].after = True
        elif trailing and self.requests:
            self.requests[-1].background += tuple(clause.tokens)
        else:
            self.background += clause.tokens
        self.after |= clause.role == "once" and not trailing

    def _condition(self, clause: Clause, rest: list[Clause], *, opens: bool) -> None:
        stated = self._stated(clause.tokens)
        premise = negate(stated) if clause.role == "unless" else stated
        has_main = bool(rest) and (opens if rest[0].role != "action" else not rest[0].joints & _BREAKS)
        # In "A, if x, B if y" the first condition trails.
        between = "," in clause.joints and has_main and all(other.role == "action" for other in rest[1:2])
        between |= has_main and (clause.is_pointed_to or not rest[0].lead)
        if self.unused:
            self.leading = combine("or" not in clause.joints, (self.leading, premise))
        elif "or" in clause.joints and not has_main and self.branches and not self.run:
            self._widen(premise)
        elif has_main and (opens or clause.joints - {","} or not self.run or between):
            nested = "and" in clause.joints and (
                _ALSO.within(clause.tokens) or not _same_subject(self.leading, premise)
            )
            self.replaces = "but" in clause.joints and clause.role != "unless"
            self._lead(all_of(self.leading if nested else ALWAYS, premise))
        elif self.requests:
            self._trail(clause, premise)
        else:
            self._lead(premise)

    def _widen(self, premise: Premise) -> None:
        """ "A if x, or if y" does A in either case."""
        sentence, case = self.branches.pop()
        wider = combine(False, (case, premise))
        for request in self.requests:
            if request.sentence == sentence and request.premise == all_of(self.gate, self.outer, case):
                request.premise = all_of(self.gate, self.outer, wider)
        self.branches.append((sentence, wider))

    def _stated(self, words: list[Token]) -> Premise:
        tokens = tuple(token for token in words if token.text not in ("?", "(", ")"))
        if self.topic and is_relative(tokens):
            self._mark(tokens, Part.CONNECTIVE)
            return Is(self.topic, False)
        if self.topic and all(not token.is_content or token.low in ("yes", "true", "case") for token in tokens):
            self._mark(tokens, Part.ELLIPSIS)
            denies = any(token.low in NEGATIONS for token in tokens)
            is_bare = all(token.low not in AUXILIARIES for token in tokens)
            return Is(self.topic, denies == (not is_bare and any(t.low in NEGATIONS for t in self.topic.tokens)))
        self.topic = Condition(tokens)
        return Is(self.topic)

    def _trail(self, clause: Clause, premise: Premise) -> None:
        governed = self.run or [r for r in self.requests if r.sentence == self.requests[-1].sentence]
        if self.run and (not clause.joints or self.run[-1].sentence < self.sentence):
            governed = self.run[self.fresh :]
        stems = stems_of(clause.tokens)
        is_of_earlier = word_at(clause.tokens, 0) in PRONOUNS or any(r.verb in stems for r in governed[:-1])
        if is_of_earlier and not _OUTCOMES.isdisjoint(stems):
            governed = governed[-1:]
        governed = [
            r for r in governed if r is governed[-1] or not (r.question or only_reads(r.verb) or r.verb == "run")
        ]
        if clause.role == "unless" and governed[-1].negated:
            # "Do not pay unless it is signed" asks for payment when it is.
            governed, premise = [request for request in governed if request.negated], negate(premise)
            for request in governed:
                request.negated = False
        elif governed[-1].negated:
            governed = [request for request in governed if request.negated]
        _restrict(governed, premise)
        if self.branches[-1:] == [(self.sentence, self.leading)]:
            self.branches.pop()
        self.branches.append((self.sentence, all_of(self.leading, premise)))
        self._start_run([])

    def _act(self, clause: Clause, rest: list[Clause], *, asks: bool) -> None:
        start = opening(clause.tokens, self.verbs)
        is_label = asks or (bool(rest) and rest[0].is_pointed_to)
        if is_label and sum(token.kind != "mark" for token in clause.tokens) == 1 and not self.verbs.names(start.verb):
            start = replace(start, verb=None)
        if self._is_about_earlier(clause, start, rest):
            return
        if not any(token.is_content for token in clause.tokens[start.place :]):
            return
        request = request_of(clause, start, asks=asks)
        request.sentence = self.sentence
        if asks and start.verb is None and not start.question and not start.wished:
            request.tokens, request.negated = tuple(token for token in clause.tokens if token.text != "?"), False
        if self._is_heading(request, clause, rest):
            return
        if self.run and self.run[-1].negated and not start.wished and word_at(clause.tokens, 0) not in ("just", "only"):
            spreads = clause.joints == {"and"} and self.run[-1].text.lower().startswith(("do", "never"))
            spreads &= self.run[-1].tokens[-1].text != ")"
            request.negated |= spreads or "or" in clause.joints
        self._mark(clause.tokens[: start.place], Part.REFUSAL if start.negated else Part.COURTESY)
        self._place(request, clause)
        self._note_topic(request)

    def _is_heading(self, request: Request, clause: Clause, rest: list[Clause]) -> bool:
        """A phrase before an action may be its case: "Over $500: escalate", "For members, waive it"."""
        heads = bool(rest) and rest[0].role == "action" and rest[0].joints <= {",", "then"}
        opens = not self.run or self.run[-1].sentence < self.sentence or bool(clause.joints & {";", "else", "but"})
        opens |= heads and rest[0].is_pointed_to
        if not heads or not opens or self.unused:
            return False
        is_label = rest[0].is_pointed_to and request.verb not in VERBS and not self.verbs.names(request.verb)
        if request.mood not in ("fragment", "statement") and not (is_label and request.mood == "command"):
            return False
        tokens = tuple(clause.tokens[word_at(clause.tokens, 0) in ("for", "on", "with", "in") :])
        if "always" in clause.joints and word_at(tokens, 0) == "of":
            self._mark(tokens, Part.REASON)  # "Regardless of the price"
        elif is_relative(tokens) and self.branches:
            self._mark(tokens, Part.CONNECTIVE)
            self._otherwise(trailing=False)
        elif request.mood == "fragment" or len(tokens) <= 3 or rest[0].is_pointed_to:
            # One label may be a title. An arrow, or a second label, makes cases of them.
            is_case = compares(tokens) or any(token.low in NEGATIONS | RELATIVE for token in tokens)
            is_case |= any(token.text in (">", "→", "means") for token in rest[0].lead)
            if rest[0].is_pointed_to and self.branches:
                is_case, self.branches = True, [(at, _stated_outright(case)) for at, case in self.branches]
            self.topic = Condition(tokens, implied=not is_case)
            self.background += () if compares(tokens) else tokens
            self._lead(Is(self.topic))
        else:
            return False
        return True

    def _is_about_earlier(self, clause: Clause, start: Opening, rest: list[Clause]) -> bool:
        """Apply "if so, do nothing" and "do that only if ..." to the actions that they mean."""
        body = clause.tokens[start.place :]
        tail = body or clause.tokens[-2:]
        idle, consent = _IDLE.at(tail), _CONSENT.at(tail)
        if any(token.is_content and token.low != "alone" for token in tail[idle or consent :]) and body:
            return False
        stops = bool(idle) != (start.negated and bool(consent or not body)) or (start.negated and bool(idle))
        if not self.unused and rest and rest[0].role in ("if", "unless", "once") and (stops or consent):
            stated = self._stated(rest[0].tokens)
            self._lead(negate(stated) if rest[0].role == "unless" else stated)
            rest[0].role, rest[0].tokens, rest[0].joints = "reason", [], set()
        if (consent and not stops) or (stops and (self.unused or self.outer != ALWAYS)):
            self._mark(clause.tokens, Part.CONNECTIVE)
        if self.unused and (stops or consent):
            self._govern_earlier(negate(self.leading) if stops else self.leading, gates=bool(idle))
        if consent and not stops and self.requests:
            self._consent(self.requests[-1])
        return bool(stops or consent)

    def _govern_earlier(self, premise: Premise, *, gates: bool) -> None:
        _restrict((r for r in self.requests if r.sentence >= self.sentence - 1 and not r.question), premise)
        self.gate = all_of(self.gate, premise) if gates else self.gate
        self.branches.append((self.sentence, self.leading))
        self.leading, self.unused = ALWAYS, False

    def _consent(self, last: Request) -> None:
        """ "Go ahead" asks for what was just described, or after "otherwise", for what was just ruled out."""
        if self.outer != ALWAYS and last.negated:
            self.requests.append(replace(last, text=text_of(last.tokens), negated=False, premise=self.outer))
        if self.requests[-1].mood == "statement":
            self.requests[-1].mood = "wish"

    def _place(self, request: Request, clause: Clause) -> None:
        previous = self.requests[-1] if self.requests else None
        instead = any(token.low == "instead" for token in clause.tokens) and not request.negated
        if self.unused:
            if previous and (instead or (self.replaces and not request.negated and not _ALSO.within(clause.tokens))):
                replaced = (r for r in self.requests if r.sentence == previous.sentence and r.premise != self.leading)
                _restrict(replaced, negate(self.leading))
            self.branches.append((self.sentence, self.leading))
            self.unused = self.replaces = False
        elif all_of(self.outer, self.leading) == ALWAYS and previous and previous.sentence < self.sentence:
            self.branches = []
            self._start_run([])
        request.premise = all_of(self.gate, self.outer, self.leading)
        if previous and previous.sentence == self.sentence and not clause.joints & {"always", "else", ";", "then"}:
            follows_a_trailing_condition = not self.run and previous.premise != request.premise
            request.may_share = previous.may_share or (follows_a_trailing_condition and not previous.negated)
        request.after, self.after, request.adds = self.after, False, _ALSO.within(clause.tokens)
        if request.mood == "fragment" and word_at(clause.tokens, 0) in ("just", "only"):
            request.mood = "wish"
        request.background, self.background = tuple(self.background), []
        is_joined = bool(clause.joints) and clause.joints <= {",", "and", "or"} and not request.condition
        request.loose = is_joined and not opening(clause.tokens, self.verbs).certain
        if self.run:
            self._relate(request, self.run[-1], clause)
        self.run.append(request)
        self.requests.append(request)

    def _relate(self, request: Request, previous: Request, clause: Clause) -> None:
        if "or" in clause.joints and not request.negated and not request.question:
            start = max((at for at, one in enumerate(self.run) if one.after), default=0)
            for one in (*self.run[start:], request):
                one.alternative = True
        if len(previous.tokens) == 1 and previous.verb and request.verb and "then" not in clause.joints:
            previous.tokens, previous.object = previous.tokens + request.tokens[1:], request.object
            previous.borrows = True
            request.loose |= are_synonyms(previous.verb, request.verb)
        elif request.after or "but" in clause.joints or _ALSO.at(clause.tokens):
            self.fresh = len(self.run)
        elif len(self.run) == 1 and "," in clause.joints:
            self.fresh = 1
        elif len(self.run) > 1 and self.fresh == 1 and not previous.after:
            self.fresh = 0  # A list of three or more stands or falls together.

    def _note_topic(self, request: Request) -> None:
        tokens = request.tokens
        asked = next((at + 1 for at, token in enumerate(tokens[:6]) if token.low in ("if", "whether")), None)
        if asked is not None or (request.question and word_at(tokens, 0) in AUXILIARIES):
            self.topic = Condition(tokens[asked or 0 :])
        elif request.question and not request.verb and not opening(tokens, self.verbs).question:
            # "Overdue? Send a reminder."
            self.topic = Condition(tokens, implied=len(tokens) > _SHORT_QUESTION and not compares(tokens))
            self._lead(Is(self.topic))
        elif (length := _CHECKING.at(tokens)) and (length > 1 or has_finite_verb(tokens)) and not request.negated:
            self.topic = Condition(tokens[length:], implied=True)
            self.gate = all_of(self.gate, Is(self.topic))
            _restrict((r for r in self.requests[:-1] if r.sentence == self.sentence), Is(self.topic))


def _restrict(requests: Iterable[Request], premise: Premise) -> None:
    for request in requests:
        request.premise = all_of(request.premise, premise)


def _stated_outright(case: Premise) -> Premise:
    """An "otherwise" shows that an implied condition was meant as one, so it may no longer be dropped."""
    for part in leaves(case):
        part.leaf.implied = False
    return case


def _same_subject(one: Premise, other: Premise) -> bool:
    """Whether two conditions look like cases of one question."""
    first, second = ([part.leaf.tokens for part in leaves(premise)] for premise in (one, other))
    if not first or not second:
        return True
    shared = set(stems_of(first[-1])) & set(stems_of(second[-1]))
    words = sum(token.kind == "word" and token.is_content for token in second[-1])
    return bool(shared) or words <= 1 + compares(second[-1])
