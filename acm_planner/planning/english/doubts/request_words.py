"""Which of one request's own words its tasks account for."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.doubts import inert
from acm_planner.planning.english.doubts.vocabulary import Vocabulary
from acm_planner.planning.english.parsing.comparisons import comparing_words
from acm_planner.planning.english.parsing.logic import constant
from acm_planner.planning.english.parsing.requests import ALWAYS, Request
from acm_planner.planning.english.parsing.tokens import Token, stems_of
from acm_planner.planning.english.parsing.verbs import BASE_FORMS, PHRASAL, is_approval, is_drastic, only_reads, tells
from acm_planner.planning.english.parsing.words import DETERMINERS, WH_WORDS, stem, word_set
from acm_planner.planning.english.selection.matching import Match
from acm_schemas.documents import Plan

_NAMESAKES = 8


class RequestAccount:
    """`whole` is the vocabulary of all the plan's tasks, which is all that a request with none of its own has."""

    def __init__(self, request: Request, plan: Plan, matches: Mapping[str, Match], whole: Vocabulary) -> None:
        self._request, self._plan, self._whole = request, plan, whole
        self._analysis, self._parsed = whole.analysis, whole.analysis.parsed
        self._tasks = [task for task in plan.tasks if task.id in matches and matches[task.id].request is request]
        self._called = {task.capability for task in plan.tasks}
        self._profiles = [matches[task.id].profile for task in self._tasks] or self._left_out()
        self._only_reads = bool(self._tasks) and all(profile.seems_to_read for profile in self._profiles)
        guards = (self._analysis.conditions.guard_in_words(request, profile) for profile in self._profiles)
        self._guards = [guard for guard in guards if guard != constant(True)]

    def accounted(self) -> Iterator[Token]:
        vocabulary, words = self._vocabulary, self._small_words()
        for token in self._request.tokens:
            is_known = token.low in words or vocabulary.covers(token) or self._is_verb(token)
            if token in vocabulary.values or (is_known and not self._is_misused(token)):
                yield token

    def _left_out(self) -> list[Profile]:
        """The capabilities that it speaks of, but that its negation or the facts keep out of the plan."""
        analysis, request = self._analysis, self._request
        if not request.negated:
            best = (match.profile for match in analysis.options(request)[:1])
            return [profile for profile in best if analysis.conditions.is_ruled_out(analysis.guard(request, profile))]
        # "Leave the deposit alone" has no verb of the catalogue's, and rules out whatever is named after deposits.
        things = set(stems_of([token for token in request.object if token.low not in inert.IN_A_BAN]))
        named = (p for p in analysis.index.nearest(things, _NAMESAKES) if things and things <= set(p.nouns))
        return analysis.conditions.ruled_out(request) or [p for p in named if p.writes and p.name not in self._called]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        request, vocabulary = self._request, Vocabulary(self._analysis)
        if not self._profiles and not request.negated:
            return self._whole
        for task in self._tasks:
            vocabulary.add_task(task, self._plan, request)
        # A read that a guard or an input needed may be the very one that the words ask for.
        reads = (self._analysis.index.profiles.get(name) for name in self._called if self._only_reads)
        for profile in (*self._profiles, *(read for read in reads if read and read.seems_to_read)):
            vocabulary.add_capability(profile, with_fields=self._only_reads)
        for guard in self._guards:
            vocabulary.add_guard(guard, request.tokens)
            vocabulary.values.update(comparing_words(request.tokens))
        if self._profiles and not self._tasks:
            # "Refund A-1 but do not refund $20" is about the same call, where "but not A-2" is about another.
            is_called = any(profile.name in self._called for profile in self._profiles)
            values = filter(self._parsed.is_value, request.tokens)
            vocabulary.values.update(token for token in values if token.kind != "number" or not is_called)
        return vocabulary

    def _small_words(self) -> set[str]:
        """Those that the request's form explains."""
        request, tasks = self._request, self._tasks
        lows = {token.low for token in request.tokens}
        takes_a_list = any(field.type == "array" for profile in self._profiles for field in profile.inputs)
        is_several = len(tasks) != 1 or tasks[0].for_each or takes_a_list or self._only_reads or self._guards
        follows_a_ban = any(other.negated for other in self._parsed.requests[: request.index])
        forms = (
            (request.negated and self._profiles, inert.IN_A_BAN),
            (request.mood == "wish", inert.IN_A_WISH | ({"has", "have"} if "to" in lows else set())),
            (request.verb in ("have", "get", "let"), {"take", "look"}),
            (request.question, inert.IN_A_QUESTION | (inert.IN_A_TEST if lows & WH_WORDS else set())),
            (self._guards, inert.STATING | word_set("which who anything anyone ones")),
            (self._guards and lows & inert.STATING, {"not"}),
            (self._only_reads, {"against"}),
            ("whoever" in lows, {"is"}),
            (is_several and self._profiles, inert.OF_SEVERAL),
            (not tasks and request.mood == "statement", inert.STATING | {"done"}),
            (not tasks and request.verb in ("do", "handl"), word_set("do handle whichever applies")),
            (request.premise != ALWAYS or follows_a_ban, {"instead"}),
            (request.index == 0 and request.tokens[-1].low == "first", {"first"}),
        )
        return {word for applies, words in forms if applies for word in words}

    def _is_verb(self, token: Token) -> bool:
        """Whether it is the verb, or its particle, and the tasks do what that says."""
        request, vocabulary = self._request, self._vocabulary
        verb, first = request.verb, request.tokens[0]
        if any(particle == token.low and stem(head) == stem(first.low) for head, particle in PHRASAL):
            return vocabulary.has_verb(verb)
        if token is first and verb:
            only_records = verb == "mark" and any(map(is_drastic, vocabulary.verbs))  # To mark as paid is not to pay.
            carries = verb in inert.CARRIERS and bool(self._profiles) and not only_records
            return carries or vocabulary.has_verb(verb) or (only_reads(verb) and self._only_reads)
        is_inflected = token.low.endswith(("ed", "ing")) or verb is None or request.negated
        return is_inflected and token.kind == "word" and vocabulary.has_verb(stem(token.low))

    def _is_misused(self, token: Token) -> bool:
        """Whether a word that the tasks know stands where it must mean something else."""
        request, vocabulary, word = self._request, self._vocabulary, token.low
        before = self._parsed.beside(token, -1)
        if is_approval(word):  # A description that speaks of approval does not get one.
            return not any(map(is_approval, vocabulary.names)) and not (
                token is request.tokens[0] and self._is_verb(token)
            )
        if self._only_reads:  # In "but for a fraud flag", nothing is asked for.
            return token.is_content and request.mood in ("fragment", "statement") and not vocabulary.has_value(token)
        if not self._tasks or word in vocabulary.names:
            return bool(self._tasks) and self._is_anothers_action(token)
        if word in inert.DIRECTIONS:
            return not (vocabulary.has_verb(request.verb) or before == "right" or vocabulary.has_value_after(token))
        if word in ("me", "us"):
            return before != "for" and not any(map(tells, vocabulary.verbs)) and request.verb not in inert.CARRIERS
        is_an_event = before == "on" and token.is_content and not vocabulary.has_value(token)  # "on payment"
        return is_an_event or self._is_anothers_action(token) or self._is_plural(token)

    def _is_anothers_action(self, token: Token) -> bool:
        """ "Have the vendor pay the invoice" and "the vendor must pay it" do not ask us to."""
        tokens = self._request.tokens
        has_subject = any(t.is_content or t.low in ("they", "he", "she") for t in tokens[: tokens.index(token)])
        takes_object = self._parsed.beside(token, 1) in DETERMINERS | {"it", "them"} and token is not tokens[-1]
        is_action = token.low in BASE_FORMS and any(stem(token.low) in p.name_bag for p in self._profiles)
        return has_subject and takes_object and is_action and self._parsed.beside(token, -1) not in DETERMINERS

    def _is_plural(self, token: Token) -> bool:
        """In "cancel the orders", one call for one order leaves the plural unexplained."""
        request, profile = self._request, self._profiles[0]
        is_many = token in request.object[-1:] and token.low.endswith("s") and stem(token.low) in profile.subjects
        is_one = len(self._tasks) == 1 and not self._tasks[0].for_each and not self._guards
        return is_many and request.is_plural and is_one and all(field.type != "array" for field in profile.inputs)
