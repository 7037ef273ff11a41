"""Cutting text into sentences, and sentences into clauses: actions, conditions and reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from acm_planner.planning.language.predicates import Verbs, has_finite_verb, opening
from acm_planner.planning.language.tokens import Phrases, Token, Tokens, word_at
from acm_planner.planning.language.words import AUXILIARIES, DETERMINERS, PREPOSITIONS, PRONOUNS, word_set

Role = Literal["action", "if", "unless", "once", "reason"]

_ROLES: dict[Role, Phrases] = {
    "unless": Phrases(
        "unless|except|except if|except when|except where|except for|except in case|until|till|not if|not when|"
        "not for|other than when|barring|excluding"
    ),
    "if": Phrases(
        "if|only if|if and only if|iff|only when|only where|only once|only after|only for|whenever|provided|"
        "provided that|providing that|as long as|so long as|in case|in case of|in the event|in the event of|"
        "in the event that|on condition that|on the condition that|assuming|assuming that|supposing|subject to|"
        "contingent on|conditional on|depending on|in cases where|as soon as"
    ),
    "once": Phrases("once|when|after|upon"),
    "reason": Phrases("because|since it|since the|since they|since we|so that|as it|as they|even if|even though"),
}
_JOINTS = {
    "else": Phrases(
        "otherwise|else|or else|if not ,|if not then|failing that|failing which|anything else|everything else|"
        "anyone else|everyone else|everybody else|for anything else|for everything else|for anyone else|"
        "for everyone else|in any other case|in all other cases|in every other case|in other cases|for the rest|"
        "all others|for all others|for anything lower|for anything higher|for anything less|for anything more"
    ),
    "so": Phrases("in which case|in that case|if so|if yes|if that is the case|if that 's the case"),
    "always": Phrases(
        "either way|in any case|in either case|in both cases|in all cases|in any event|regardless|no matter what|"
        "whatever happens|whatever the outcome|whatever the result|always|regardless of the outcome|"
        "regardless of the result|whichever it is"
    ),
    "then": Phrases(
        "then|after that|after this|after which|afterwards|afterward|following that|following this|followed by|"
        "subsequently|finally|lastly|thereafter"
    ),
    "before": Phrases("before|prior to"),
    "without": Phrases("without|instead of|rather than"),
    "but": Phrases("but|however|though|whereas"),
    "and": Phrases("and|as well as|&|plus"),
    "or": Phrases("or|nor"),
    ",": Phrases(",|—|–|-|:"),
    ";": Phrases(";"),
}
_STARTS_A_CLAUSE = frozenset({"else", "so", "always", "then", "without", ";"})
_ASKING = word_set("check see know determine verify confirm ask out me us find test assess evaluate tell wonder")
_TIME_NOUNS = word_set("time date day year moment period at")
_NOT_BEFORE_A_VERB = DETERMINERS - {"this", "that"} | AUXILIARIES | PREPOSITIONS - {"up", "down", "out"} | {"not", "no"}


@dataclass(slots=True)
class Clause:
    role: Role
    joints: set[str] = field(default_factory=set)
    """The connectives between it and the clause before."""
    tokens: list[Token] = field(default_factory=list)
    lead: list[Token] = field(default_factory=list)
    """Those connectives and the word that gives its role, as written."""


def sentences(tokens: Tokens) -> Iterator[Tokens]:
    """Each sentence, with its question mark if it has one."""
    start = 0
    for place, token in enumerate(tokens):
        if token.kind == "mark" and token.text in ".!?\n" and not _is_line_wrap(tokens, place):
            if body := tuple(inner for inner in tokens[start : place + (token.text == "?")] if inner.text != "\n"):
                yield body
            start = place + 1
        elif token.kind == "quote" and token.text[-2] in ".!?" and _opens_sentence(tokens, place + 1):
            yield tuple(inner for inner in tokens[start : place + 1] if inner.text != "\n")
            start = place + 1
    if body := tuple(token for token in tokens[start:] if token.text != "\n"):
        yield body


def _opens_sentence(tokens: Tokens, place: int) -> bool:
    return place < len(tokens) and tokens[place].kind == "word" and tokens[place].text[0].isupper()


def _is_line_wrap(tokens: Tokens, place: int) -> bool:
    if tokens[place].text != "\n":
        return False
    before, after = word_at(tokens, place - 1), word_at(tokens, place + 1)
    unfinished = before in DETERMINERS - {"this", "that"} or before in word_set(", : and or if unless to of is not")
    return unfinished or (after.isalpha() and bool(_role_at(tokens, place + 1)[1]) and tokens[place + 1].text.islower())


def clauses(sentence: Tokens, verbs: Verbs) -> list[Clause]:
    found: list[Clause] = []
    cut = _pieces(sentence)
    for place, piece in enumerate(cut):
        if found and piece.role == "action" and not _stands_alone(piece, found, cut[place + 1 :], verbs):
            found[-1].tokens += piece.lead + piece.tokens
        elif piece.role == "once" and not _is_event(piece, verbs) and found and found[-1].role != "action":
            found[-1].tokens += piece.lead + piece.tokens
        else:
            found.append(piece)
    return [part for place in range(len(found)) for part in _with_main_clause(found, place, verbs)]


def _pieces(sentence: Tokens) -> list[Clause]:
    """Cut at every connective. Most cuts are mended again, since "and" joins nouns more often than clauses."""
    found = [Clause("action")]
    place = depth = 0
    while place < len(sentence):
        depth += (sentence[place].text == "(") - (sentence[place].text == ")")
        role, length = _role_at(sentence, place)
        joint, joint_length = _joint_at(sentence, place)
        if depth > 0 and not length:
            joint_length = 0
        if not length and not joint_length:
            found[-1].tokens.append(sentence[place])
            place += 1
            continue
        if found[-1].tokens:
            found.append(Clause("action"))
        if joint_length >= length:
            found[-1].joints.add(joint)
        else:
            found[-1].role = role
        found[-1].lead += sentence[place : place + max(length, joint_length)]
        place += max(length, joint_length)
    return found


def _role_at(tokens: Tokens, place: int) -> tuple[Role, int]:
    word, before, after = word_at(tokens, place), word_at(tokens, place - 1), word_at(tokens, place + 1)
    if word in ("if", "when") and (before in _ASKING or (word == "when" and before in _TIME_NOUNS)):
        return "action", 0
    if word == "provided" and (before in DETERMINERS or after in PREPOSITIONS or not after.isalpha()):
        return "action", 0
    if word == "when" and after in AUXILIARIES:
        return "action", 0
    inverted = word == "should" and before in ("", ",", ";", "but", "and") and tokens[-1].text != "?"
    if inverted and (after in DETERMINERS or after in ("it", "they", "there")):
        return "if", 1
    return next(((role, length) for role, phrases in _ROLES.items() if (length := phrases.at(tokens, place))), _NO_ROLE)


_NO_ROLE: tuple[Role, int] = ("action", 0)


def _joint_at(tokens: Tokens, place: int) -> tuple[str, int]:
    if word_at(tokens, place - 1) == "ahead" and word_at(tokens, place) == "and":
        return "", 0
    return next(((name, length) for name, phrases in _JOINTS.items() if (length := phrases.at(tokens, place))), ("", 0))


def _is_event(piece: Clause, verbs: Verbs) -> bool:
    return has_finite_verb(piece.tokens) or opening(piece.tokens, verbs).verb is not None


def _stands_alone(piece: Clause, before: list[Clause], after: list[Clause], verbs: Verbs) -> bool:
    if piece.joints & _STARTS_A_CLAUSE:
        return True
    if not piece.tokens:
        return False
    start = opening(piece.tokens, verbs)
    previous = before[-1]
    if previous.role in ("if", "unless", "once"):
        return _ends_condition(piece, before, after, verbs)
    if "before" in piece.joints:
        return start.verb is not None
    if start.negated or start.question:
        return not start.question or piece.tokens[0].low not in ("which", "who", "where") or "and" in piece.joints
    if start.verb is not None:
        bare = len(piece.tokens) == start.place + 1
        return start.certain or (not start.gerund and (not bare or _shares_object(previous, verbs)))
    has_subject = piece.tokens[0].low in DETERMINERS | PRONOUNS
    return "but" in piece.joints or (has_subject and has_finite_verb(piece.tokens[:5]) and previous.role == "action")


def _shares_object(previous: Clause, verbs: Verbs) -> bool:
    """Whether a lone word is a verb in a row of verbs, as in "approve, sign and send it"."""
    start = opening(previous.tokens, verbs)
    return start.verb is not None and len(previous.tokens) <= start.place + 2


def _ends_condition(piece: Clause, before: list[Clause], after: list[Clause], verbs: Verbs) -> bool:
    start = opening(piece.tokens, verbs)
    commands = start.verb is not None and not start.gerund and not has_finite_verb(piece.tokens[start.place + 1 :][:3])
    if piece.joints & {"and", "or", "but"}:
        waits_for_main = not any(clause.role == "action" and clause.tokens for clause in before)
        return commands and not waits_for_main and (start.certain or "," in piece.joints or verbs.names(start.verb))
    listed = bool(after) and after[0].role == "action" and bool(after[0].joints & {"and", "or"})
    return commands or start.negated or not (listed and any(opening(c.tokens, verbs).certain for c in after[1:]))


def _with_main_clause(found: list[Clause], place: int, verbs: Verbs) -> list[Clause]:
    """Split "if it is late cancel it", where no comma ends the condition."""
    clause = found[place]
    following = found[place + 1] if place + 1 < len(found) else None
    leads = place == 0 or bool(clause.joints & {";", "else", "and", "but", "then", ","})
    has_main = following and following.role == "action" and not following.joints & {"else", ";", "and", "always", "but"}
    if clause.role not in ("if", "unless", "once") or not leads or has_main:
        return [clause]
    for cut in range(1, len(clause.tokens)):
        start = opening(clause.tokens[cut:], verbs)
        elliptical = cut <= 3 and clause.tokens[cut - 1].low in AUXILIARIES | {"not"} and start.certain
        free = elliptical or clause.tokens[cut - 1].low not in _NOT_BEFORE_A_VERB
        named = start.verb is not None and (start.certain or (cut > 1 and verbs.names(start.verb)))
        if (
            free
            and named
            and not start.gerund
            and (start.place == 0 or clause.tokens[cut].low in ("just", "please", "do"))
        ):
            main = Clause("action", {","}, clause.tokens[cut:])
            return [Clause(clause.role, clause.joints, clause.tokens[:cut], clause.lead), main]
    return [clause]
