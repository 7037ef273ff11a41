"""The words that join clauses, and those that make a clause a condition or a reason."""

from typing import Literal

from acm_planner.planning.english.parsing.comparisons import RELATIVE, comparison_at
from acm_planner.planning.english.parsing.tokens import Phrases, Tokens, word_at
from acm_planner.planning.english.parsing.words import (
    AUXILIARIES,
    DETERMINERS,
    PREPOSITIONS,
    stem,
    word_set,
)

Role = Literal["action", "if", "unless", "once", "reason"]
_ROLES: dict[Role, Phrases] = {
    "unless": Phrases(
        "unless|except|except if|except when|except where|except for|except in case|until|till|not if|not when|"
        "not for|other than when|barring|excluding|in the absence of"
    ),
    "if": Phrases(
        "if|only if|if and only if|iff|only when|only where|only once|only after|only for|whenever|provided|"
        "provided that|providing that|as long as|so long as|in case|in case of|in the event|in the event of|"
        "in the event that|on condition that|on the condition that|assuming|assuming that|supposing|subject to|"
        "contingent on|contingent upon|conditional on|conditional upon|in the case that|in the case of|"
        "depending on|in cases where|as soon as"
    ),
    "once": Phrases("once|when|after|upon"),
    "reason": Phrases("because|since it|since the|since they|since we|so that|even if|even though"),
}
_JOINTS = {
    "else": Phrases(
        "otherwise|else|or else|failing that|failing which|anything else|everything else|"
        "anyone else|everyone else|everybody else|for anything else|for everything else|for anyone else|"
        "for everyone else|in any other case|in all other cases|in every other case|in other cases|for the rest|"
        "all others|for all others|the rest|any other|any others|all the rest|all the others"
    ),
    "so": Phrases("in which case|in that case"),
    "always": Phrases(
        "either way|in any case|in either case|in both cases|in all cases|in any event|regardless|no matter what|"
        "whatever happens|whatever the outcome|whatever the result|always|regardless of the outcome|"
        "regardless of the result|whichever it is|whichever happens|whichever way|whatever you do|whichever you do|"
        "no matter the outcome|no matter the result|in every case|both ways|come what may|unconditionally"
    ),
    "then": Phrases(
        "then|after that|after this|after which|afterwards|afterward|following that|following this|followed by|"
        "subsequently|finally|lastly|thereafter"
    ),
    "before": Phrases("before|prior to"),
    "without": Phrases("without|instead of|rather than|except"),
    "but": Phrases("but|however|though|whereas"),
    "and": Phrases("and|as well as|&|plus"),
    "or": Phrases("or|nor"),
    ",": Phrases(",|—|–|-|- -|:|- >|= >|→|means"),
    ";": Phrases(";"),
}
_ASKING = word_set("check see know determine verify ask out me us find test assess evaluate tell wonder")
_TIME_NOUNS = word_set("time date day year moment period at")


def role_at(tokens: Tokens, place: int) -> tuple[Role, int]:
    word, before, after = word_at(tokens, place), word_at(tokens, place - 1), word_at(tokens, place + 1)
    is_other_use = {
        "if": before in _ASKING,
        "when": before in _ASKING | _TIME_NOUNS or after in AUXILIARIES,
        "provided": before in DETERMINERS or after in PREPOSITIONS or not after.isalpha(),
        "except": after.endswith("ing"),
        "after": stem(before) == "look",
    }
    inverted = word == "should" and before in ("", ",", ";", "but", "and") and tokens[-1].text != "?"
    if inverted and (after in DETERMINERS or after in ("it", "they", "there")):
        return "if", 1
    found = ((role, phrases.at(tokens, place)) for role, phrases in _ROLES.items() if not is_other_use.get(word))
    return next((pair for pair in found if pair[1]), ("action", 0))


def joint_at(tokens: Tokens, place: int) -> tuple[str, int]:
    word, before = word_at(tokens, place), word_at(tokens, place - 1)
    if before in ("", ",", ";", "and", "but", "-", "—") and (length := _other_side(tokens, place)):
        return "else", length
    if word == "+" and place and tokens[place - 1].kind != "number":
        return "and", 1
    article = word == "the"
    if word_at(tokens, place + article) in RELATIVE | {"other"} and word_at(tokens, place + article + 1) == "ones":
        return "else", 2 + article
    found = ((name, length) for name, phrases in _JOINTS.items() if (length := phrases.at(tokens, place)))
    return ("", 0) if _joins_nothing(tokens, place) else next(found, ("", 0))


def _joins_nothing(tokens: Tokens, place: int) -> bool:
    """As in "5 or more", "go ahead and", "someone else", "by means of" and "the rest of"."""
    before, after = word_at(tokens, place - 1), word_at(tokens, place + 1)
    follows_amount = place > 1 and any(token.kind == "number" for token in tokens[place - 2 : place])
    compared = follows_amount and comparison_at(tokens, place)[1] > 0
    return {
        "or": compared,
        "and": compared or before == "ahead" or after == "including",
        "else": before.startswith(("some", "no", "wh")),
        "means": after in ("of", "to"),
        "the": word_at(tokens, place + 2) == "of",
    }.get(word_at(tokens, place), False)


def _other_side(tokens: Tokens, place: int) -> int:
    """The length of a phrase such as "below that" or "for anything lower", which stands for "otherwise"."""
    end = place + (word_at(tokens, place) == "for")
    general = word_at(tokens, end) in ("anything", "everything", "any")
    end += general
    end += 2 * (word_at(tokens, end) == "at" and word_at(tokens, end + 1) == "or")
    if word_at(tokens, end) not in RELATIVE:
        return 0
    end += 1 + (word_at(tokens, end + 1) == "than")
    if word_at(tokens, end) in ("that", "this"):
        return end + 1 + (word_at(tokens, end + 1) in ("amount", "level", "limit", "threshold")) - place
    kinds = word_at(tokens, end).endswith("s") and word_at(tokens, end - 1).endswith("er") and tokens[end].is_content
    if kinds and not general and word_at(tokens, end - 1) not in ("over", "under"):
        return end + 1 - place
    has_value = any(token.kind in ("number", "code") for token in tokens[end : end + 2])
    is_bare = word_at(tokens, end - 1) != "than" and not has_value
    return end - place if general and is_bare else 0
