"""The safety net: every word of a goal must be accounted for, or the plan's writes wait for a person.

A word is accounted for when it became a task, an input, a guard or an edge, or when it is known to change nothing.
The lists here are all of the second kind. So a wording that nobody foresaw costs an approval, never a wrong write.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.grounding import unknown_parts
from acm_planner.planning.english.doubts.vocabulary import Vocabulary
from acm_planner.planning.english.reading.comparisons import compares, comparison_at
from acm_planner.planning.english.reading.logic import constant, leaves
from acm_planner.planning.english.reading.quantities import quantity_at
from acm_planner.planning.english.reading.requests import ALWAYS, Condition, Part, Request
from acm_planner.planning.english.reading.tokens import Token, Tokens, stems_of, text_of, word_at
from acm_planner.planning.english.reading.verbs import LIGHT_VERBS, PHRASAL, is_approval, is_drastic, only_reads, senses
from acm_planner.planning.english.reading.words import ARTICLES, BE, NEGATIONS, WH_WORDS, stem, stem_set, word_set
from acm_planner.planning.english.selection.matching import Match
from acm_schemas.documents import Plan

_INERT = (
    ARTICLES
    | word_set(
        "this that my our your his her its their 's i we you he she it they me us him them one whoever "
        "of in on at to for from with by as into onto about through via up out off down back over along using "
        "and then please pls plz kindly just also too only now again right away immediately simply straight directly "
        "ahead here there well asap quickly promptly today thanks thank cheers urgent urgently hi hello hey ok okay "
        "regarding named called titled saying done 're , . ; : ! - – — ( ) * • &"
    )
    | {"\n"}
)
_COURTEOUS = word_set(
    "can could would will 'd 'll should must need want like have help let go make be sure remember do not forget time "
    "is finish end wrap start begin first next so both feel free proceed addition same parallel"
)
_WISHING = word_set("need needs should must get gets go goes be can want like see look take")
_STATING = BE | word_set("has have had")
_TESTING = (
    _STATING
    | NEGATIONS
    | word_set("'re 've do does did or but either both any all some still already currently without which who whether")
)
_DENYING = NEGATIONS | word_set(
    "do does should be is are 're need want leave keep alone skip any anything anyone or yet"
)
_ASKING = WH_WORDS | word_set("tell show let know find many much")
_EVERY = word_set("each every all both these those")
_NAMESAKES = 8
_FINISHED = stem_set("complete finish")
_CARRIERS = LIGHT_VERBS - stem_set("try keep receive arrange require") | stem_set(
    "create generate file open raise add submit log push move pass forward hand route grant"
)
"""Verbs that do nothing but carry out what their object names, as "draft", "plan" and "request" do not."""


class Accounts:
    def __init__(self, plan: Plan, matches: Mapping[str, Match], analysis: Analysis) -> None:
        self._plan, self._matches, self._analysis = plan, matches, analysis
        self._tokens, self._parts = analysis.reading.tokens, analysis.reading.parts
        self._places = {token: place for place, token in enumerate(self._tokens)}
        self._whole = Vocabulary(analysis)
        for task in plan.tasks:
            if task.capability in analysis.contracts:
                self._whole.add_task(task, plan, matches[task.id].request if task.id in matches else None)
        conditions = {part.leaf: request for request in analysis.requests for part in leaves(request.premise)}
        self._unknown: dict[Token, int] = {}
        """The words of the conditions that no data answers, with their sentences."""
        tested = {token for one, request in conditions.items() for token in self._in_condition(one, request)}
        asked = {token for request in analysis.requests for token in self._in_request(request)}
        owned = {token for request in analysis.requests for token in request.tokens}
        around = {token for token in self._tokens if token not in owned and self._is_around(token)}
        self._open = [token for token in self._tokens if not (token in tested or token in asked or token in around)]

    def unaccounted(self, request: Request) -> list[str]:
        """The stretches of the goal that could bear on a write for this request, and that the plan makes nothing of."""
        own = {token for part in leaves(request.premise) for token in part.leaf.tokens}
        near = [token for token, sentence in self._unknown.items() if sentence == request.sentence and token not in own]
        return self._stretches({*self._open, *near})

    def dropped_values(self) -> list[str]:
        """The names, codes and numbers that a served request spells out, and that no task is given."""
        served = {token for match in self._matches.values() for token in match.request.tokens}
        return self._stretches(t for t in self._open if t in served and self._is_value(t) and not self._whole.has(t))

    def _stretches(self, tokens: Iterable[Token]) -> list[str]:
        """Words that stand together, or with only inert ones between them, are quoted together."""
        kept = set(tokens)
        runs = groupby(self._tokens, lambda token: token in kept or (token.low in _INERT and token.kind != "mark"))
        inner = ([self._places[token] for token in run if token in kept] for _, run in runs)
        return [text_of(self._tokens[places[0] : places[-1] + 1]) for places in inner if places]

    def _is_value(self, token: Token) -> bool:
        if token.kind != "word":
            return token.kind != "mark"
        is_name = token.is_content and token.text[0].isupper() and self._before(token) not in ("", *".!?:\n")
        return is_name or (token.is_content and quantity_at([token], 0) is not None)

    def _before(self, token: Token) -> str:
        return word_at(self._tokens, self._places[token] - 1)

    def _is_inert(self, token: Token) -> bool:
        place = self._places[token]
        length = comparison_at(self._tokens, place)[1]
        bounds = length and place + length < len(self._tokens) and quantity_at(self._tokens, place + length)
        is_fact = self._is_value(token) and token.kind != "number" and self._analysis.known.is_value(token.text)
        numbers_a_list = (
            token.text.isdigit() and self._before(token) in ("", "\n") and word_at(self._tokens, place + 1) in ".)"
        )
        return (token.low in _INERT and not bounds) or is_fact or numbers_a_list

    def _is_around(self, token: Token) -> bool:
        """Whether a token outside the requests and conditions is accounted for."""
        part = self._parts.get(token)
        if part in (Part.CONNECTIVE, Part.REFUSAL) or self._is_inert(token):
            return True
        if part is Part.COURTESY:
            return token.low in _COURTEOUS
        if part is Part.ELLIPSIS:
            return token.low in _TESTING or token.low in ("so", "yes", "true", "case")
        if part is Part.SEQUENCE:
            ended = {
                *_FINISHED,
                *self._whole.verbs,
                *self._analysis.index.subjects,
                *(r.verb for r in self._analysis.requests),
            }
            return token.low in _STATING or (bool(token.stems) and ended.issuperset(token.stems))
        if part is Part.REASON and not self._is_value(token):
            return token.low in _STATING | NEGATIONS or (token.is_content and not is_approval(token.low))
        if token.text == "?":
            return self._ends_a_question(token)
        is_copula = token.low in BE and Part.CONNECTIVE in map(
            self._parts.get, self._tokens[self._places[token] + 1 :][:1]
        )
        return is_copula or token.low in ("go", "yes") or self._whole.has(token)

    def _ends_a_question(self, mark: Token) -> bool:
        """ "Could you refund it?" asks for a refund, and "Refund it?" only wonders."""
        last = next((r for r in reversed(self._analysis.requests) if r.tokens[0].start < mark.start), None)
        if last is None or last.question:
            return True
        courtesies = (token.low for token, part in self._parts.items() if part is Part.COURTESY)
        return "you" in courtesies or last.tokens[-1] is not self._tokens[self._places[mark] - 1]

    def _in_condition(self, condition: Condition, request: Request) -> Iterator[Token]:
        """Grounding answers for a condition's content words. Its small words, such as "will", are looked at here."""
        guard = None if condition.embedded else self._analysis.conditions.meaning(condition, request)
        if guard is None:
            return
        if unknown_parts(guard):
            self._unknown |= dict.fromkeys(condition.tokens, request.sentence)
            yield from condition.tokens
            return
        words = {word for part in leaves(guard) for source in part.leaf.sources for word in source.field.spelled}
        words |= {"yet"} if any(token.low in NEGATIONS for token in condition.tokens) else set()
        words |= _TESTING | _INERT - {"to", "about", "only"}
        words |= {str(part.leaf.value).lower() for part in leaves(guard)}
        for token in condition.tokens:
            is_name = (
                token.text.istitle() and self._is_value(token) and not any(map(self._analysis.index.knows, token.stems))
            )
            if token.low in words or (
                token.is_content and (not is_name or self._whole.has(token) or self._is_inert(token))
            ):
                yield token
        yield from _comparisons(condition.tokens)
        yield from (token for host in self._analysis.requests for token in _lead_in(host, condition))

    def _in_request(self, request: Request) -> Iterator[Token]:
        served = {task_id: match for task_id, match in self._matches.items() if match.request is request}
        if not served and not request.negated and self._is_apart(request):
            yield from request.tokens
            return
        vocabulary, words = self._vocabulary(request, served)
        for token in request.tokens:
            if is_approval(token.low) and token not in vocabulary.values:
                is_known = any(map(is_approval, vocabulary.names)) or (
                    token is request.tokens[0] and vocabulary.has_verb(request.verb)
                )
            else:
                is_known = (
                    token.low in words
                    or self._is_inert(token)
                    or vocabulary.has(token)
                    or self._is_verb(token, request, vocabulary)
                )
            if is_known and not self._is_plural_of_one(token, request, served):
                yield token

    def _vocabulary(self, request: Request, served: Mapping[str, Match]) -> tuple[Vocabulary, set[str]]:
        """What a request's tasks stand for, and the small words that its form explains."""
        analysis, vocabulary = self._analysis, Vocabulary(self._analysis)
        words = self._small_words(request, served)
        for task in (task for task in self._plan.tasks if task.id in served):
            vocabulary.add_task(task, self._plan, request)
        profiles = [match.profile for match in served.values()] or self._left_out(request)
        if served and all(profile.seems_to_read for profile in profiles):
            called = (analysis.index.profiles.get(task.capability) for task in self._plan.tasks)
            profiles = [profile for profile in called if profile and profile.seems_to_read]
        for profile in profiles:
            vocabulary.add_capability(profile)
            if (guard := analysis.conditions.guard_in_words(request, profile)) != constant(True):
                vocabulary.add_guard(guard, request.tokens)
                vocabulary.values.update(_comparisons(request.tokens))
                words |= _TESTING - {"or", "but", "whether"} | _EVERY | {"anything", "anyone", "ones"}
        if not served and profiles:
            vocabulary.values.update(filter(self._is_value, request.tokens))
        return (vocabulary, words) if profiles or request.negated else (self._whole, words)

    def _left_out(self, request: Request) -> list[Profile]:
        """The capabilities that a request speaks of, but that its negation or the facts keep out of the plan."""
        analysis = self._analysis
        if request.negated:
            # "Leave the deposit alone" has no verb of the catalogue's, and rules out whatever is named after deposits.
            things, called = set(stems_of(request.object)) - {"alon"}, {task.capability for task in self._plan.tasks}
            named = (p for p in analysis.index.nearest(things, _NAMESAKES) if p.writes and things <= set(p.nouns))
            return analysis.conditions.ruled_out(request) or [p for p in named if things and p.name not in called]
        best = (match.profile for match in analysis.options(request)[:1])
        return [profile for profile in best if analysis.conditions.is_ruled_out(analysis.guard(request, profile))]

    def _small_words(self, request: Request, served: Mapping[str, Match]) -> set[str]:
        tokens, tasks = request.tokens, [task for task in self._plan.tasks if task.id in served]
        is_several = (
            len(tasks) > 1 or any(task.for_each for task in tasks) or not any(m.profile.writes for m in served.values())
        )
        is_several = is_several or any(field.type == "array" for m in served.values() for field in m.profile.inputs)
        follows_a_ban = any(other.negated for other in self._analysis.requests[: request.index])
        forms = (
            (request.negated and bool(self._left_out(request)), _DENYING),
            (request.mood == "wish", _WISHING | ({"has", "have"} if "to" in (t.low for t in tokens) else set())),
            (request.verb in ("have", "get", "let"), word_set("take look")),
            (request.question, _ASKING | (_TESTING if any(token.low in WH_WORDS for token in tokens) else set())),
            (not served and request.mood == "statement", _STATING),
            (not served and request.verb == "do", word_set("do whichever applies")),
            (is_several, _EVERY),
            (bool(served) and all(match.profile.seems_to_read for match in served.values()), {"against"}),
            (request.premise != ALWAYS or follows_a_ban, {"instead"}),
            (request.index == 0 and tokens[-1].low == "first", {"first"}),
        )
        return {word for applies, words in forms if applies for word in words}

    def _is_verb(self, token: Token, request: Request, vocabulary: Vocabulary) -> bool:
        """Whether it is the verb, or part of it, and the tasks do what that says."""
        first = request.tokens[0]
        if any(stem(verb) == stem(first.low) and particle == token.low for verb, particle in PHRASAL):
            return vocabulary.has_verb(request.verb)
        if token is first and request.verb:
            carries = request.verb in _CARRIERS and vocabulary is not self._whole
            carries &= request.verb != "mark" or not any(
                map(is_drastic, vocabulary.verbs)
            )  # To mark as paid is not to pay.
            return (
                carries
                or vocabulary.has_verb(request.verb)
                or (only_reads(request.verb) and any(map(only_reads, vocabulary.verbs)))
            )
        is_inflected = token.low.endswith(("ed", "ing")) or request.verb is None or request.negated
        return is_inflected and token.kind == "word" and vocabulary.has_verb(stem(token.low))

    def _is_plural_of_one(self, token: Token, request: Request, served: Mapping[str, Match]) -> bool:
        """In "cancel the orders", one call for the order in the facts leaves the plural unexplained."""
        tasks = [task for task in self._plan.tasks if task.id in served and served[task.id].profile.writes]
        if len(tasks) != 1 or token not in request.object[-1:] or not token.low.endswith("s") or not request.is_plural:
            return False
        task, profile = tasks[0], served[tasks[0].id].profile
        is_one = not task.for_each and all(field.type != "array" for field in profile.inputs)
        is_narrowed = self._analysis.guard(request, profile) != constant(True)
        return (
            is_one and not is_narrowed and stem(token.low) in profile.subjects and token.low not in profile.name.lower()
        )

    def _is_apart(self, request: Request) -> bool:
        """Whether a request that no task serves could not change what the others ask for."""
        tokens, index = request.tokens, self._analysis.index
        is_plain = not compares(tokens) and all(
            self._is_inert(t) or t.low in _STATING or self._whole.has(t) or (t.is_content and not self._is_value(t))
            for t in tokens
        )
        if not is_plain or any(is_approval(token.low) for token in tokens) or request.premise != ALWAYS:
            return False
        writes = [match for match in self._matches.values() if not match.profile.seems_to_read]
        actions = {mark for match in writes for mark in match.profile.marks}
        if any(index.is_state(token.low) or not actions.isdisjoint(token.stems) for token in tokens):
            return False
        if request.mood == "statement":
            # It sets the scene: "The buyer changed their mind."
            subject = next(
                token for token in tokens if token.low not in ARTICLES | {"my", "our"} or token is tokens[-1]
            )
            is_known = self._whole.has(subject) or (bool(subject.stems) and all(map(index.knows, subject.stems)))
            return is_known and all(request.sentence < match.request.sentence for match in writes)
        # It is one more thing to do, afterwards and to something else: "... and delete their account".
        is_action = bool(senses(request.verb)) and not only_reads(request.verb) and request.verb not in LIGHT_VERBS
        is_last = all(
            match.request.index < request.index and match.request.sentence == request.sentence for match in writes
        )
        is_joined = self._before(tokens[0]) in ("and", "then") and "ask" not in senses(request.verb)
        return is_action and is_last and is_joined and bool(request.object) and not self._whole.has(request.object[-1])


def _comparisons(tokens: Tokens) -> Iterator[Token]:
    for place in range(len(tokens)):
        yield from tokens[place : place + comparison_at(tokens, place)[1]]


def _lead_in(host: Request, condition: Condition) -> Tokens:
    """The "check whether" of a question that became a condition."""
    tokens = host.tokens
    return tokens[: tokens.index(condition.tokens[0])] if condition.tokens and condition.tokens[0] in tokens else ()
