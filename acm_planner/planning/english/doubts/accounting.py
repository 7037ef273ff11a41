"""The safety net: every word of a goal must be accounted for, or the plan's writes wait for a person.

A word is accounted for when it became a task, an input, a guard or an edge (`vocabulary`), or when it is known to
change nothing (`inert`). So a wording that nobody foresaw costs an approval rather than a wrong write. Any word may
bear on any write: "Cancel it and refund it. Do both on Friday."
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.conditions.grounding import unknown_parts
from acm_planner.planning.english.conditions.guards import Guard, sources_of
from acm_planner.planning.english.doubts import inert
from acm_planner.planning.english.doubts.request_words import RequestAccount
from acm_planner.planning.english.doubts.vocabulary import Vocabulary
from acm_planner.planning.english.parsing.comparisons import claims, comparing_words
from acm_planner.planning.english.parsing.logic import atoms_of, constant
from acm_planner.planning.english.parsing.requests import Condition, Part, Request
from acm_planner.planning.english.parsing.tokens import Token, has_any, stems_of, text_of
from acm_planner.planning.english.parsing.verbs import LIGHT_VERBS, is_approval, only_reads, senses
from acm_planner.planning.english.parsing.words import ARTICLES, NEGATIONS
from acm_planner.planning.english.selection.matching import Match
from acm_schemas.documents import Plan


class Accounts:
    def __init__(self, plan: Plan, matches: Mapping[str, Match], analysis: Analysis) -> None:
        self._matches, self._analysis, self._parsed = matches, analysis, analysis.parsed
        self._whole = Vocabulary(analysis)
        for task in (task for task in plan.tasks if task.capability in analysis.contracts):
            self._whole.add_task(task, plan, matches[task.id].request if task.id in matches else None)
        self._unknown: dict[Token, int] = {}
        """The words of the conditions that no data answers, with their sentences."""
        closed, enclosed = set[Token](), {token for request in analysis.requests for token in request.tokens}
        for request in analysis.requests:
            account = RequestAccount(request, plan, matches, self._whole)
            closed.update(request.tokens if self._stands_apart(request) else account.accounted())
            for condition in (one for one in atoms_of(request.premise) if not one.embedded):
                if guard := analysis.conditions.meaning(condition, request):
                    enclosed.update(condition.tokens)
                    closed.update(self._in_condition(condition, guard, request))
        closed.update(token for token in self._parsed.tokens if token not in enclosed and self._is_grammar(token))
        self._open = [token for token in self._parsed.tokens if token not in closed]

    def unaccounted(self, request: Request) -> list[str]:
        """The stretches that the plan makes nothing of. An unknown condition may reach over its whole sentence."""
        own = {token for condition in atoms_of(request.premise) for token in condition.tokens}
        near = [token for token, sentence in self._unknown.items() if sentence == request.sentence and token not in own]
        return self._stretches({*self._open, *near})

    def dropped_values(self) -> list[str]:
        """The names, codes and numbers that a served request spells out, and that no task is given."""
        served = {token for match in self._matches.values() for token in match.request.tokens}
        values = (token for token in self._open if token in served and self._parsed.is_value(token))
        return self._stretches(t for t in values if not self._whole.has(t) and not self._analysis.index.is_term(t.text))

    def _stretches(self, tokens: Iterable[Token]) -> list[str]:
        """Words with only inert ones between them are quoted together."""
        kept, parsed = set(tokens), self._parsed
        runs = groupby(parsed.tokens, lambda t: t in kept or (t.low in inert.ANYWHERE and t.kind != "mark"))
        inner = ([parsed.places[token] for token in run if token in kept] for _, run in runs)
        return [text_of(parsed.tokens[places[0] : places[-1] + 1]) for places in inner if places]

    def _is_grammar(self, token: Token) -> bool:
        """Whether a token outside the requests and conditions is accounted for."""
        parsed, word = self._parsed, token.low
        match parsed.parts.get(token):
            case Part.CONNECTIVE | Part.REFUSAL:
                return True
            case Part.COURTESY:
                return word in inert.IN_A_COURTESY or word in inert.ANYWHERE
            case Part.ELLIPSIS:
                return word in inert.IN_A_TEST | inert.POINTING or word in ("so", "yes", "true", "case")
            case Part.SEQUENCE:
                ended = {*inert.OF_AN_END, *self._analysis.index.subjects, *(r.verb for r in parsed.requests)}
                return ended.issuperset(token.stems) if token.stems else word in inert.STATING | inert.POINTING
            case Part.REASON if not parsed.is_value(token) and not is_approval(word):
                return token.is_content or word in inert.STATING | NEGATIONS | inert.ANYWHERE
        if word == "?":
            # "Could you refund it?" asks for a refund, and "Refund it?" only wonders.
            asked = (r for r in parsed.requests if r.tokens[-1].end == token.start and not r.question)
            return not any(asked) or any(t.low == "you" and part is Part.COURTESY for t, part in parsed.parts.items())
        numbers_a_list = word.isdigit() and parsed.beside(token, -1) in ("", "\n") and parsed.beside(token, 1) in ".)"
        is_copula = word in inert.STATING and parsed.beside(token, 1) in ("only", "done")
        return numbers_a_list or is_copula or word in ("go", "yes", "done") or self._whole.covers(token)

    def _in_condition(self, condition: Condition, guard: Guard, request: Request) -> Iterator[Token]:
        """Grounding answers for a condition's content words. Its names, and small words such as "will", are left."""
        tokens = condition.tokens
        if unknown_parts(guard):
            self._unknown |= dict.fromkeys(tokens, request.sentence)
            yield from tokens
            return
        words = {word for source in sources_of(guard) for word in source.field.spelled}
        words |= {str(atom.value).lower() for atom in atoms_of(guard)}
        words |= inert.IN_A_TEST | inert.ANYWHERE - {"to", "about", "only"}
        words |= {"yet"} if has_any(tokens, NEGATIONS) else {"only"}
        for claim in claims(tokens):
            for token in claim.tokens:
                is_name = token.text.istitle() and not any(map(self._analysis.index.knows, token.stems))
                is_content = token.is_content and (not is_name or token is tokens[0] or self._whole.covers(token))
                denies_late = token.low in NEGATIONS and claim.comparison and token.start > claim.compared_at
                if (is_content or token.low in words) and not denies_late:
                    yield token
        yield from (token for token in tokens if token.low in ("and", "or", "but", "nor", ","))
        yield from comparing_words(tokens)
        for host in (host for host in self._parsed.requests if tokens and tokens[0] in host.tokens):
            yield from host.tokens[: host.tokens.index(tokens[0])]  # "Check whether ..."

    def _stands_apart(self, request: Request) -> bool:
        """Whether it is a request that no task serves, in words that could not change what the others ask for."""
        writes = [match for match in self._matches.values() if not match.profile.seems_to_read]
        if self._analysis.conditions.premise(request) != constant(True) or any(m.request is request for m in writes):
            return False
        for token in request.tokens:
            is_plain = token.low in inert.IN_A_STORY or (token.is_content and not self._parsed.is_value(token))
            if is_approval(token.low) or not (is_plain or self._whole.covers(token)):
                return False
        is_served = any(match.request is request for match in self._matches.values())
        return self._is_background(request, writes) or (not is_served and self._is_one_more_job(request, writes))

    def _is_background(self, request: Request, writes: list[Match]) -> bool:
        """Whether it only tells how things stand: "The parcel never came. Refund it", "Void it, it is a duplicate"."""
        index, tokens = self._analysis.index, request.tokens
        subject = next((token for token in tokens if token.low not in ARTICLES), tokens[0])
        actions = {mark for match in writes for mark in match.profile.marks}
        acts, tests = any(actions & set(t.stems) for t in tokens), any(index.is_state(t.low) for t in tokens)
        is_a_rule = (acts and tests) or actions & set(subject.stems) or self._parsed.beside(tokens[-1], 1) == ":"
        is_narrated = tokens[0].low in ARTICLES and self._parsed.beside(tokens[-1], 1) == "."
        if is_a_rule or not (request.mood == "statement" or (request.mood == "fragment" and is_narrated)):
            return False
        if all(request.sentence < match.request.sentence for match in writes):
            return subject.is_content or subject.low in ("they", "he", "she") or "one" in (t.low for t in tokens[:2])
        is_known = self._whole.has(subject) or any(map(index.knows, subject.stems))
        if all(request.index < match.request.index for match in writes):
            return is_known and not tests and not any(token.low.endswith("ing") for token in tokens[:1])
        is_all_known = all(map(index.knows, stems_of(tokens))) and not request.negated and tests
        return (is_known or subject.low == "it") and is_all_known and not acts

    def _is_one_more_job(self, request: Request, writes: list[Match]) -> bool:
        """As "... and delete their account" is: it comes last, and acts on something else."""
        verb = request.verb
        acts = bool(senses(verb)) and "ask" not in senses(verb) and not only_reads(verb) and verb not in LIGHT_VERBS
        is_last = all(m.request.index < request.index and m.request.sentence == request.sentence for m in writes)
        is_joined = self._parsed.beside(request.tokens[0], -1) in ("and", "then") and not request.negated
        is_whole = request.object[-1:] == request.tokens[-1:] and not any(map(self._whole.has, request.object))
        return acts and is_last and is_joined and is_whole and not self._analysis.index.verbs.names(verb)
