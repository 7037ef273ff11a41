"""Which conditions govern which requests. Where the reach of a condition is unclear, it governs more, not less."""

from dataclasses import replace
from itertools import takewhile

from acm_planner.planning.english.parsing.clauses import Clause, clauses, sentences
from acm_planner.planning.english.parsing.comparisons import RELATIVE, compares, is_relative
from acm_planner.planning.english.parsing.logic import Is, all_of, atoms_of, negate
from acm_planner.planning.english.parsing.predicates import Opening, Verbs, has_finite_verb, opening
from acm_planner.planning.english.parsing.premises import ALSO, Premises, restrict, stated_outright
from acm_planner.planning.english.parsing.requests import ALWAYS, Condition, Part, Premise, Request, request_of
from acm_planner.planning.english.parsing.tokens import Phrases, Token, Tokens, has_any, stems_of, text_of, word_at
from acm_planner.planning.english.parsing.verbs import VERBS, are_synonyms
from acm_planner.planning.english.parsing.words import AUXILIARIES, NEGATIONS, stem_set

_CHECKING = Phrases("make sure|ensure|verify that|confirm that|check that|verify|confirm|check|double-check")
_IDLE = Phrases(
    "do nothing|stop|stop there|leave it|leave it be|leave them|leave things|wait|skip it|skip that|do anything|"
    "take no action|abort|nothing|nothing to do|no action|bother|hold off|we 're done|you 're done"
)
_CONSENT = Phrases("do it|do that|do so|do this|go ahead|process it|make it so|sort it out|proceed|take care of it")
_FINISHED = stem_set("done complete finish ready obtain receive get retrieve gather")
_URGING = frozenset({"only", "please", "instead", "first", "too"})
_SHORT_QUESTION = 4


def read_requests(tokens: Tokens, verbs: Verbs) -> tuple[tuple[Request, ...], dict[Token, Part]]:
    """The requests, and the part that is played by each of the tokens around them that the grammar took up."""
    reader = _Reader(verbs)
    for sentence in sentences(tokens):
        reader.read(sentence)
    requests = reader.finish()
    asks = any(request.mood in ("command", "wish", "question") for request in requests)
    for index, request in enumerate(requests):
        request.index = index
        urged = request.mood == "fragment" and (request.after or has_any(request.tokens, _URGING))
        request.aside = asks and request.mood in ("statement", "fragment") and request.premise == ALWAYS and not urged
    return tuple(requests), reader.parts


class _Reader(Premises):
    """Goes through the clauses in order, and makes a request of each action."""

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
            restrict(self.requests, self.leading)
            for words in (one.tokens for one in atoms_of(self.leading) if one.tokens and not one.implied):
                if not any(request.tokens == words for request in self.requests):
                    wish = Request(words, text_of(words), "wish", premise=self.leading, sentence=self.sentence)
                    self.requests.append(wish)
        if self.requests:
            self.requests[-1].background += tuple(self.background)
        return self.requests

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
        if compares(clause.tokens) or has_any(clause.tokens, NEGATIONS):
            return False
        if len(self.requests) <= trails:
            return start.gerund or start.wished
        if not stems:
            return word_at(clause.tokens, len(clause.tokens) - 1) not in AUXILIARIES
        return start.gerund or ends or names_one or bool(stems & earlier) or start.wished

    def _aside(self, clause: Clause, *, trailing: bool) -> None:
        start = opening(clause.tokens, self.verbs)
        is_new = clause.role == "once" and start.gerund and start.verb not in {r.verb for r in self.requests}
        if is_new:
            request = request_of(clause, start, asks=False)
            request.premise, request.sentence = all_of(self.gate, self.outer, self.leading), self.sentence
            self.requests.insert(len(self.requests) - (trailing and bool(self.requests)), request)
            self.requests[-1].after = True
        else:
            words = takewhile(lambda token: token.kind != "mark", clause.tokens)
            self._mark(words, Part.SEQUENCE if clause.role == "once" else Part.REASON)
            if trailing and self.requests:
                self.requests[-1].background += tuple(clause.tokens)
            else:
                self.background += clause.tokens
        self.after |= clause.role == "once" and not trailing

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
            is_case = compares(tokens) or has_any(tokens, NEGATIONS | RELATIVE)
            is_case |= any(token.text in (">", "→", "means") for token in rest[0].lead)
            if rest[0].is_pointed_to and self.branches:
                is_case, self.branches = True, [(at, stated_outright(case)) for at, case in self.branches]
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
        restrict((r for r in self.requests if r.sentence >= self.sentence - 1 and not r.question), premise)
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
        instead = has_any(clause.tokens, {"instead"}) and not request.negated
        if self.unused:
            if previous and (instead or (self.replaces and not request.negated and not ALSO.within(clause.tokens))):
                replaced = (r for r in self.requests if r.sentence == previous.sentence and r.premise != self.leading)
                restrict(replaced, negate(self.leading))
            self.branches.append((self.sentence, self.leading))
            self.unused = self.replaces = False
        elif all_of(self.outer, self.leading) == ALWAYS and previous and previous.sentence < self.sentence:
            self.branches = []
            self._start_run([])
        request.premise = all_of(self.gate, self.outer, self.leading)
        if previous and previous.sentence == self.sentence and not clause.joints & {"always", "else", ";", "then"}:
            follows_a_trailing_condition = not self.run and previous.premise != request.premise
            request.may_share = previous.may_share or (follows_a_trailing_condition and not previous.negated)
        request.after, self.after, request.adds = self.after, False, ALSO.within(clause.tokens)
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
        elif request.after or "but" in clause.joints or ALSO.at(clause.tokens):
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
            restrict((r for r in self.requests[:-1] if r.sentence == self.sentence), Is(self.topic))
