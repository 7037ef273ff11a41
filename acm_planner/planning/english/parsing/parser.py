"""A goal, parsed once: its tokens, its requests and the values that it mentions."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import takewhile

from acm_planner.planning.english.parsing.comparisons import compares
from acm_planner.planning.english.parsing.mentions import Mention, find_mentions
from acm_planner.planning.english.parsing.names import NameCues, mark_names
from acm_planner.planning.english.parsing.predicates import Verbs
from acm_planner.planning.english.parsing.quantities import quantity_at
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.scopes import read_requests
from acm_planner.planning.english.parsing.tokens import Token, Tokens, tokenize, word_at


class ParsedGoal:
    def __init__(self, text: str, verbs: Verbs, cues: NameCues) -> None:
        self.tokens = mark_names(_unwrapped(text), cues)
        self.places = {token: place for place, token in enumerate(self.tokens)}
        self.requests, self.parts = read_requests(self.tokens, verbs)
        commands = frozenset(request.tokens[0].start for request in self.requests if request.verb)
        self.mentions = find_mentions(self.tokens, commands)
        self._neighbours: dict[Mention, tuple[list[str], list[str]]] = {}

    @cached_property
    def _owners(self) -> dict[int, Request]:
        """The request that each token is part of, by offset. A condition's tokens belong to none."""
        return {token.start: request for request in self.requests for token in (*request.background, *request.tokens)}

    def beside(self, token: Token, distance: int) -> str:
        return word_at(self.tokens, self.places[token] + distance)

    def is_value(self, token: Token) -> bool:
        """Whether its form marks it as a name, a code or a number."""
        if token.kind != "word":
            return token.kind != "mark"
        is_name = token.text[0].isupper() and self.beside(token, -1) not in ("", *".!?:\n")
        return token.is_content and (is_name or quantity_at([token], 0) is not None)

    def owner(self, mention: Mention) -> Request | None:
        return self._owners.get(self.tokens[mention.first].start)

    @cached_property
    def _scopes(self) -> dict[Request, Tokens]:
        """Each request's words, with those of the statements that follow it or open the goal."""
        scopes = {request: (*request.background, *request.tokens) for request in self.requests}
        leads = [request.index for request in self.requests if request.mood not in ("statement", "fragment")]
        for request in self.requests:
            if leads and request.index not in leads and not request.negated:
                lead = self.requests[leads[max(0, bisect_right(leads, request.index) - 1)]]
                scopes[lead] += scopes[request]
        return scopes

    def scope(self, request: Request) -> Tokens:
        return self._scopes[request]

    @cached_property
    def _mentions(self) -> dict[Request, list[Mention]]:
        by_offset: dict[int, list[Mention]] = {}
        for mention in self.mentions:
            by_offset.setdefault(self.tokens[mention.first].start, []).append(mention)
        return {
            request: [mention for token in scope for mention in by_offset.get(token.start, ())]
            for request, scope in self._scopes.items()
        }

    def mentions_in(self, request: Request) -> list[Mention]:
        return self._mentions[request]

    def is_excluded(self, mention: Mention, *, strictly: bool) -> bool:
        """Whether the goal names it only to rule it out, or, `strictly`, only to compare something with it."""
        owner = self.owner(mention)
        is_amount = self.tokens[mention.first].kind == "number"
        if owner is None:
            if word_at(self.tokens, mention.first - 1) in ("except", "excluding", "barring"):
                return True
            is_plain = mention.shape in ("number", "phrase", "passage", "list", "date")
            return strictly and (is_plain or (is_amount and compares(self._around(mention))))
        if strictly and mention.shape == "code" and is_amount and compares(self._around(mention)):
            return True
        return owner.negated and owner.mood != "statement"

    def are_alike(self, one: Mention, other: Mention) -> bool:
        """Whether two values are of one kind: addresses, codes of one pattern, or names after the same word."""
        if one.is_slug and other.is_slug:
            return True
        if one.shape != other.shape or one.shape == "number":
            return False
        if one.shape in ("email", "phone", "url"):
            return True
        patterns = {re.sub(r"\d+", "0", mention.text) for mention in (one, other)}
        leads = {word_at(self.tokens, mention.first - 1) for mention in (one, other)}
        return len(leads) == 1 or (one.shape == "code" and len(patterns) == 1 and patterns != {"0"})

    def is_plain_words(self, mention: Mention) -> bool:
        """Whether nothing but its place suggests that it is a name."""
        is_plain = mention.text.replace(" ", "").isalpha() and mention.text.islower()
        return is_plain and word_at(self.tokens, mention.last + 1) != "'s"

    def _around(self, mention: Mention) -> Tokens:
        return self.tokens[max(0, mention.first - 3) : mention.last + 4]

    def neighbours(self, mention: Mention) -> tuple[list[str], list[str]]:
        """The stems on its left and on its right, nearest first, as far as the next value or clause."""
        if mention not in self._neighbours:
            left = reversed(self.tokens[max(0, mention.first - 8) : mention.first])
            right = self.tokens[mention.last + 1 : mention.last + 6]
            unit = self.tokens[mention.last].stems if mention.shape == "number" else ()
            self._neighbours[mention] = (
                [word for token in takewhile(_is_plain, left) for word in reversed(token.stems)],
                [*unit, *(word for token in takewhile(_is_plain, right) for word in token.stems)],
            )
        return self._neighbours[mention]


def _is_plain(token: Token) -> bool:
    return token.low != "and" and (token.kind == "word" or token.text in ":=(" or "_" in token.text)


def _unwrapped(text: str) -> Tokens:
    """The tokens of a goal, less any quotation marks or brackets that enclose the whole of it."""
    tokens, bare = tokenize(text), text.strip().rstrip(".!")
    inner = [token for token in tokens if token.kind != "mark" and len(token.text.strip("\"'`")) > 0]
    is_whole = len(inner) == 1 and inner[0].kind in ("quote", "data")
    # With the same marks inside as around, the quotations come out inside out: "Close "A-1" now".
    is_nested = len(inner) > 1 and bare[0] == bare[-1] == '"' and inner[0].kind == "quote" and inner[0].text[-2] == " "
    return _unwrapped(bare[1:-1] if is_nested else inner[0].text[1:-1]) if is_whole or is_nested else tokens
