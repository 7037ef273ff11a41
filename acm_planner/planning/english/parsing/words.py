"""Stems, identifiers and the closed classes of English words."""

import re
from collections.abc import Iterable
from functools import lru_cache

import snowballstemmer


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = word_set("a an the")
DETERMINERS = ARTICLES | word_set("this that these those my our your his her its their each every all any some both")
PRONOUNS = word_set("i we you he she it they me us him them this that these those one itself themselves")
INDEFINITES = word_set(
    "anyone anybody anything someone somebody something everyone everybody everything whoever whatever whichever"
)
PREPOSITIONS = word_set(
    "of in on at to for from with by as into onto about over under above below between among through via per within "
    "without during before after since until upon against across around near towards toward regarding concerning "
    "up out off down back along than like using including"
)
CONJUNCTIONS = word_set("and or but nor then so if unless when while because although though whether either neither")
BE = word_set("is are was were be been being am 's 're 'm")
MODALS = word_set("can could will would shall should may might must 'll 'd")
AUXILIARIES = BE | MODALS | word_set("do does did has have had 've")
WH_WORDS = word_set("what which who whom whose where when why how")
NEGATIONS = word_set("not no never none neither nor nothing nobody")
ADVERBS = word_set(
    "please pls plz kindly just also too only still already yet now again currently right away immediately "
    "simply really very "
    "straight directly ahead here there first next finally lastly afterwards afterward subsequently additionally "
    "instead anyway otherwise else well even actually asap quickly promptly today thanks such same more most other"
)
FUNCTION_WORDS = (
    DETERMINERS | PRONOUNS | INDEFINITES | PREPOSITIONS | CONJUNCTIONS | AUXILIARIES | WH_WORDS | NEGATIONS | ADVERBS
)

_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_COUNTING.split())}
NUMBER_WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
MULTIPLIERS = {"hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9}

# Irregular forms, and the abbreviations that programmers use in names.
_SPELLED_OUT = dict(
    pair.split(":")
    for pair in word_set(
        "paid:pay sent:send made:make bought:buy sold:sell held:hold told:tell gave:give given:give got:get went:go "
        "goes:go gone:go ran:run wrote:write written:write took:take taken:take found:find built:build chosen:choose "
        "froze:freeze frozen:freeze people:person children:child criteria:criterion analyses:analysis "
        "info:information identifier:id identifiers:id ids:id identification:id num:number qty:quantity amt:amount "
        "desc:description config:configuration spec:specification specs:specification msg:message addr:address "
        "max:maximum min:minimum avg:average pct:percent percentage:percent ref:reference ack:acknowledge "
        "stats:statistics db:database doc:document docs:document repo:repository env:environment prod:production"
    )
)
_VARIANT_ENDINGS = (("ifi", "if"), ("ysi", "ys"), ("yz", "ys"), ("ll", "l"))
_BRITISH = re.compile(r"(?<=\w{3})is(?=(?:e[ds]?|ing|ations?)$)")
_PIECES = re.compile(r"\b[a-z][A-Z]\b|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_NEGATING_PREFIX = re.compile(r"(?:un|in|im|dis|non-?)(\w{4,})")
_ROOT_LENGTH = 5


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    word = word.lower()
    # A stemmer holds its word as state, so threads cannot share one.
    stemmed: str = snowballstemmer.stemmer("english").stemWord(_BRITISH.sub("iz", _SPELLED_OUT.get(word, word)))
    for ending, common in _VARIANT_ENDINGS:
        if stemmed.endswith(ending):
            return stemmed.removesuffix(ending) + common
    return stemmed


def stem_set(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


def without_denial(word: str) -> str | None:
    """The stem of "paid" for "unpaid", and None for a word with no such prefix."""
    return stem(found[1]) if (found := _NEGATING_PREFIX.fullmatch(word)) else None


def pieces(text: str) -> list[str]:
    """The lower-case words of prose or of an identifier in any casing."""
    return [piece.lower() for piece in _PIECES.findall(text)]


@lru_cache(maxsize=65536)
def content_stems(text: str) -> tuple[str, ...]:
    """The stems that carry meaning, in order and once each."""
    words = (word for word in pieces(text) if word not in FUNCTION_WORDS and len(word) > 1 and not word.isdigit())
    return tuple(dict.fromkeys(map(stem, words)))


class Bag:
    """Stems, matched exactly or by their first letters, which join "define" and "definition"."""

    __slots__ = ("roots", "stems")

    def __init__(self, stems: Iterable[str]) -> None:
        self.stems = frozenset(stems)
        self.roots = frozenset(stem[:_ROOT_LENGTH] for stem in self.stems)

    def __contains__(self, stem: str) -> bool:
        return stem in self.stems

    def match(self, stem: str) -> float:
        if stem in self.stems:
            return 1.0
        return 0.6 if stem[:_ROOT_LENGTH] in self.roots else 0.0

    def share(self, stems: tuple[str, ...]) -> float:
        """How much of `stems` is here."""
        return sum(map(self.match, stems)) / len(stems) if stems else 0.0
