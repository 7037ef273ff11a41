"""The conditions in force at each place of a goal, as "if", "unless" and "otherwise" open and close them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from acm_planner.planning.english.parsing.clauses import Clause
from acm_planner.planning.english.parsing.comparisons import compares, is_relative
from acm_planner.planning.english.parsing.logic import Is, all_of, atoms_of, combine, negate
from acm_planner.planning.english.parsing.predicates import Verbs
from acm_planner.planning.english.parsing.requests import ALWAYS, Condition, Part, Premise, Request
from acm_planner.planning.english.parsing.tokens import Phrases, Token, has_any, stems_of, word_at
from acm_planner.planning.english.parsing.verbs import only_reads
from acm_planner.planning.english.parsing.words import AUXILIARIES, NEGATIONS, PRONOUNS, stem_set

ALSO = Phrases("also|too|as well|additionally|in addition|first|on top")
_OUTCOMES = stem_set("fail succeed work error")
_BREAKS = frozenset({"else", "so", "always", ";", "and", "but"})


@dataclass(slots=True)
class Premises:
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

    def _connect(self, clause: Clause, place: int, rest: list[Clause]) -> None:
        joints = clause.joints
        self.after |= bool(joints & {"then", "always"}) and not (self.unused and place > 0)
        self.after |= ("before" in joints and place > 0) or word_at(clause.tokens, 0) == "next"
        trailing = place > 0 and not clause.tokens and clause.role == "action"
        is_instead = has_any(clause.tokens, {"instead"}) and clause.role == "action"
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
            restrict(self.run, Is(self.topic))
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
        self.outer = all_of(*(negate(stated_outright(case)) for case in cases))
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
        restrict(governed, case)
        self.branches.append((self.sentence, case))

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
            nested = "and" in clause.joints and (ALSO.within(clause.tokens) or not _same_subject(self.leading, premise))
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
            denies = has_any(tokens, NEGATIONS)
            is_bare = all(token.low not in AUXILIARIES for token in tokens)
            return Is(self.topic, denies == (not is_bare and has_any(self.topic.tokens, NEGATIONS)))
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
        restrict(governed, premise)
        if self.branches[-1:] == [(self.sentence, self.leading)]:
            self.branches.pop()
        self.branches.append((self.sentence, all_of(self.leading, premise)))
        self._start_run([])


def restrict(requests: Iterable[Request], premise: Premise) -> None:
    for request in requests:
        request.premise = all_of(request.premise, premise)


def stated_outright(case: Premise) -> Premise:
    """An "otherwise" shows that an implied condition was meant as one, so it may no longer be dropped."""
    for condition in atoms_of(case):
        condition.implied = False
    return case


def _same_subject(one: Premise, other: Premise) -> bool:
    """Whether two conditions look like cases of one question."""
    first, second = ([condition.tokens for condition in atoms_of(premise)] for premise in (one, other))
    if not first or not second:
        return True
    shared = set(stems_of(first[-1])) & set(stems_of(second[-1]))
    words = sum(token.kind == "word" and token.is_content for token in second[-1])
    return bool(shared) or words <= 1 + compares(second[-1])
