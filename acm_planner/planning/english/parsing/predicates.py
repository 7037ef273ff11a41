"""The start of a clause: its courtesies, its negation, its main verb and that verb's object."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from acm_planner.planning.english.parsing.tokens import Phrases, Token, word_at
from acm_planner.planning.english.parsing.verbs import BASE_FORMS, PHRASAL, VERBS
from acm_planner.planning.english.parsing.words import (
    ADVERBS,
    AUXILIARIES,
    DETERMINERS,
    INDEFINITES,
    PREPOSITIONS,
    PRONOUNS,
    WH_WORDS,
    stem,
    word_set,
)

_SPEAKERS = ("i", "we", "you", "i also", "we also", "i will", "we will", "i will also", "i 'll", "we 'll")
_WISHES = ("need", "want", "would like", "'d like", "wish", "have to", "plan to", "intend to", "hope to", "require")
_COURTESIES = Phrases(
    "|".join(f"{speaker} {wish}" for speaker in _SPEAKERS for wish in _WISHES)
    + "|consider|finish by|end by|wrap up by|finish up by|be sure and|it is time to|time to|ok|okay|"
    "in conclusion|as a final step|as a result|can you|could you|would you|will you|can we|could we|you to|to|"
    "go ahead and|go ahead|help|help me|help us|"
    "your help|your assistance|assistance|assist|assist me|help in|help with|help me with|your help in|"
    "your help with|assist in|assist me in|assistance in|assistance with|make sure to|be sure to|make sure you|"
    "remember to|do not forget to|do not hesitate to|let 's|let us|you should|we should|you must|we must|you can|"
    "we can|you may|proceed to|proceed with|proceed by|start by|begin by|try to|feel free to|in addition|"
    "furthermore|moreover|second|secondly|third|thirdly|firstly|last|later|meanwhile|in the end|at the end|"
    "at the same time|in parallel|not only|hi|hello|hey|so|either|both|i am trying to|i 'm trying to|*|•|(|)|"
    "it is essential to|it 's essential to|it is necessary to|it is important to|i am looking to|i 'm looking to"
)
_REFUSALS = Phrases(
    "do not|not|never|no|no need to|no need for|there is no need to|there 's no need to|there is no need for|"
    "avoid|skip|omit|hold off|hold off on|refrain from|forget|forget about|do not bother|do not bother to|"
    "under no circumstances|on no account|neither|i do not|we do not|you do not|you must not|we must not|"
    "you should not|we should not|you can not|we can not|you need not|i would rather not|i 'd rather not|leave out"
)
_AFTER_REFUSAL = word_set("want need have you ever")
_OBJECT_STARTS = DETERMINERS | PRONOUNS | INDEFINITES | {"whether", "if"}
_FINITE = AUXILIARIES - {"be", "been", "being", "'s"} | word_set("need needs gets goes wants requires seems looks")
_NOT_A_COMMAND = ("s", "ed", "en", "ing", "ion", "ment", "ly", "al", "ful", "ous")
_PARTICLES = word_set("up out off down back")
_VAGUE_HEADS = word_set("rest copy one details detail information info list kind type set")


@dataclass(frozen=True, slots=True)
class Verbs:
    """The verbs that a catalogue's own names add to the general ones."""

    stems: frozenset[str] = frozenset()

    def names(self, verb: str | None) -> bool:
        return verb in self.stems


@dataclass(frozen=True, slots=True)
class Opening:
    place: int
    """Where the clause proper starts."""
    verb: str | None = None
    """The stem of the verb there, if it is one."""
    certain: bool = False
    """Whether it could not be a noun."""
    gerund: bool = False
    negated: bool = False
    question: bool = False
    wished: bool = False


def opening(tokens: Sequence[Token], verbs: Verbs) -> Opening:
    place, negated, wished = 0, False, False
    while place < len(tokens):
        courtesy, refusal = _COURTESIES.at(tokens, place), _REFUSALS.at(tokens, place)
        if refusal > courtesy:
            negated, place = True, place + refusal
        elif courtesy:
            wished, place = wished or tokens[place].low not in ("to", "(", "either", "both"), place + courtesy
        elif _is_filler(tokens, place) or (negated and tokens[place].low in _AFTER_REFUSAL):
            wished, place = wished or tokens[place].low in ("please", "kindly"), place + 1
        else:
            break
    word = word_at(tokens, place)
    has_subject = word_at(tokens, place + 1) in ("i", "we", "you", "they")
    asks = word in AUXILIARIES and (word not in ("do", "have") or has_subject)
    asks = asks and _starts_subject(tokens, place + 1 + (word_at(tokens, place + 1) == "not"))
    if word in WH_WORDS or asks:
        return Opening(place, negated=negated, question=not negated)
    verb = verb_at(tokens, place, verbs) or _unlisted_verb(tokens, place, wished=wished and not negated)
    if verb is None:
        return Opening(place, negated=negated, wished=wished)
    gerund = word.endswith("ing") and word not in BASE_FORMS
    after = word_at(tokens, place + 1)
    takes_object = after in _OBJECT_STARTS or after in _PARTICLES or (after != "" and tokens[place + 1].kind == "quote")
    return Opening(place, verb, (takes_object or wished) and (wished or not gerund), gerund, negated, wished=wished)


def _starts_subject(tokens: Sequence[Token], place: int) -> bool:
    """Whether an auxiliary opens a question, as against "and has a fever"."""
    word = word_at(tokens, place)
    named = word != "" and (tokens[place].kind != "word" or not tokens[place].text.islower())
    return tokens[-1].text == "?" or named or word in (DETERMINERS - {"a", "an"}) | PRONOUNS | {"there"}


def _unlisted_verb(tokens: Sequence[Token], place: int, *, wished: bool) -> str | None:
    """A word that opens a sentence, or follows "please" or "to", and has no sign of being anything but a verb."""
    if place + 1 >= len(tokens) or tokens[place].kind != "word" or not tokens[place].is_content:
        return None
    word = tokens[place]
    invited = word_at(tokens, place - 1) in ("please", "kindly", "to", "help", "you")
    opens = place == 0 and word.text.istitle() and not word.low.endswith("er") and not tokens[1].text.istitle()
    opens = opens and tokens[1].low not in ("and", "or")
    predicate = any(t.low in ("get", "go") or t.low.endswith("ed") for t in tokens[place + 1 : place + 3] if not wished)
    plain = not word.low.endswith(_NOT_A_COMMAND) and not has_finite_verb(tokens[place : place + 5]) and not predicate
    return stem(word.low) if plain and ((wished and invited) or opens) else None


def _is_filler(tokens: Sequence[Token], place: int) -> bool:
    word, after = tokens[place].low, word_at(tokens, place + 1)
    manner = word.endswith("ly") and word not in BASE_FORMS and after in BASE_FORMS
    return word in ADVERBS or manner or (word == "do" and after in BASE_FORMS)


def verb_at(tokens: Sequence[Token], place: int, verbs: Verbs) -> str | None:
    """The stem of the command or gerund at `place`, joined with its particle."""
    if place >= len(tokens) or tokens[place].kind != "word":
        return None
    word, after = tokens[place].low, word_at(tokens, place + 1)
    if word in ("do", "have"):
        return word
    if not tokens[place].is_content and (word, after) not in PHRASAL:
        return None
    root = stem(word.replace("-", ""))
    is_derived = word.endswith(("ed", "en", "s", "ion", "ment", "ly", "er", "al")) and not word.endswith("ss")
    if is_derived and word not in BASE_FORMS:
        may_be_a_verb = word.endswith(("er", "ion", "ment", "pen", "ten"))
        return root if may_be_a_verb and after in _OBJECT_STARTS - {"that"} else None
    for (verb, particle), meaning in PHRASAL.items():
        # These particles are more often prepositions, unless they stand close to the verb.
        reach = 3 if particle in ("on", "up", "out", "in", "over") else 6
        near = (token.low for token in tokens[place + 1 : place + reach])
        if stem(verb) == root and particle in (*near, _word_after_object(tokens, place)):
            return stem(meaning)
    known = word in BASE_FORMS or verbs.names(root) or (word.endswith("ing") and root in VERBS)
    known = known or (word.endswith(("ize", "ify")) or (word.endswith("ise") and after in PREPOSITIONS))
    return root if known or after in _OBJECT_STARTS - {"that", "i", "we", "you", "if"} else None


def _word_after_object(tokens: Sequence[Token], verb: int) -> str:
    """The "out" of "check the guest out". A preposition would have an object of its own."""
    end = verb + 1
    while end < len(tokens) and (tokens[end].is_content or tokens[end].low in DETERMINERS | {"'s"}):
        end += 1
    governs = end + 1 < len(tokens) and (tokens[end + 1].is_content or tokens[end + 1].low in _OBJECT_STARTS - {"if"})
    return "" if governs else word_at(tokens, end)


def has_finite_verb(tokens: Sequence[Token]) -> bool:
    return any(
        token.low in _FINITE or (token.low == "'s" and word_at(tokens, place - 1) in PRONOUNS)
        for place, token in enumerate(tokens)
    )


def direct_object(clause: Sequence[Token]) -> tuple[Token, ...]:
    verb = clause[0].low
    after_particle = clause[1 + ((verb, word_at(clause, 1)) in PHRASAL and not clause[1].is_content) :]
    rest = takewhile(lambda token: (verb, token.low) not in PHRASAL, after_particle)
    return noun_phrase(list(rest), before_verb=word_at(clause, 0) in ("have", "let", "make"))


def noun_phrase(tokens: Sequence[Token], *, before_verb: bool = False) -> tuple[Token, ...]:
    """The one that `tokens` start with, less its possessor: "the customer's plan" gives "plan"."""
    found: list[Token] = []
    for place, token in enumerate(tokens):
        if token.low == "'s" or (token.low == "of" and found and found[-1].low in _VAGUE_HEADS):
            found = []
        elif found and (
            (before_verb and token.low in BASE_FORMS)
            or (token.low.endswith(("ed", "ing")) and _ends_phrase(tokens, place))
        ):
            break
        elif token.is_content:
            found.append(token)
        elif (
            found
            or not (token.low in DETERMINERS or token.low in _PARTICLES or token.low in ADVERBS)
            or (token.low in PREPOSITIONS and place > 0)
        ):
            break
    return tuple(found)


def _ends_phrase(tokens: Sequence[Token], place: int) -> bool:
    return place + 1 < len(tokens) and (not tokens[place + 1].is_content or tokens[place + 1].kind != "word")
