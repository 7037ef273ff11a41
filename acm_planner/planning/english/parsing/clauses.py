"""Cutting text into sentences, and sentences into clauses: actions, conditions and reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from acm_planner.planning.english.parsing.connectives import Role, joint_at, role_at
from acm_planner.planning.english.parsing.predicates import Verbs, has_finite_verb, opening
from acm_planner.planning.english.parsing.tokens import Token, Tokens, has_any, word_at
from acm_planner.planning.english.parsing.verbs import VERBS
from acm_planner.planning.english.parsing.words import (
    AUXILIARIES,
    DETERMINERS,
    INDEFINITES,
    PREPOSITIONS,
    PRONOUNS,
    WH_WORDS,
    word_set,
)

_CONDITIONS = ("if", "unless", "once")
_TURNS = word_set("get gets go goes need needs")
_STARTS_A_CLAUSE = frozenset({"else", "so", "always", "then", "without", ";"})
_NOT_BEFORE_A_VERB = DETERMINERS - {"this", "that"} | AUXILIARIES | PREPOSITIONS - {"up", "down", "out"} | {"not", "no"}


@dataclass(slots=True)
class Clause:
    role: Role
    joints: set[str] = field(default_factory=set)
    """The connectives between it and the clause before."""
    tokens: list[Token] = field(default_factory=list)
    lead: list[Token] = field(default_factory=list)
    """Those connectives and the word that gives its role, as written."""

    @property
    def is_pointed_to(self) -> bool:
        return any(token.text in (":", ">", "→", "means") for token in self.lead)


def sentences(tokens: Tokens) -> Iterator[Tokens]:
    """Each sentence, with its question mark if it has one."""
    start = 0
    for place, token in enumerate(tokens):
        is_stop = token.kind == "mark" and token.text in ".!?\n"
        if is_stop and word_at(tokens, place + 1) != ")" and not _is_line_wrap(tokens, place):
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
    return unfinished or (after.isalpha() and bool(role_at(tokens, place + 1)[1]) and tokens[place + 1].text.islower())


def clauses(sentence: Tokens, verbs: Verbs) -> list[Clause]:
    found: list[Clause] = []
    cut = _pieces(sentence)
    for place, piece in enumerate(cut):
        if (found and piece.role == "action" and not _stands_alone(piece, found, cut[place + 1 :], verbs)) or (
            piece.role == "once" and not _is_event(piece, verbs) and found and found[-1].role != "action"
        ):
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
        role, length = role_at(sentence, place)
        joint, joint_length = joint_at(sentence, place)
        if sentence[place].text == "(" and {word_at(sentence, place + 1), word_at(sentence, place + 2)} & {"not", "no"}:
            joint, joint_length = ";", 1
        elif depth > 0 and not length:
            joint_length = 0
        if not length and not joint_length:
            found[-1].tokens.append(sentence[place])
            place += 1
            continue
        if found[-1].tokens:
            found.append(Clause("action"))
        if joint_length > length or (joint_length == length and joint != "without"):
            found[-1].joints.add(joint)
        else:
            found[-1].role = role
        found[-1].lead += sentence[place : place + max(length, joint_length)]
        place += max(length, joint_length)
    return found


def _is_event(piece: Clause, verbs: Verbs) -> bool:
    return has_finite_verb(piece.tokens) or opening(piece.tokens, verbs).verb is not None


def _stands_alone(piece: Clause, before: list[Clause], after: list[Clause], verbs: Verbs) -> bool:
    if piece.joints & _STARTS_A_CLAUSE:
        return True
    if not piece.tokens:
        return False
    start = opening(piece.tokens, verbs)
    previous = before[-1]
    if previous.role in _CONDITIONS:
        return _ends_condition(piece, before, after, verbs)
    if piece.is_pointed_to and (len(previous.tokens) == 1 or opening(previous.tokens, verbs).verb not in VERBS):
        return True
    labels_next = after and after[0].is_pointed_to and len(piece.tokens) <= 4 and opening(after[0].tokens, verbs).verb
    if (labels_next and piece.joints == {","} and start.verb is None) or (start.wished and start.place > 1):
        return True
    return _opens_like_a_clause(piece, before, after, verbs)


def _opens_like_a_clause(piece: Clause, before: list[Clause], after: list[Clause], verbs: Verbs) -> bool:
    start = opening(piece.tokens, verbs)
    if "before" in piece.joints:
        return start.verb is not None
    if start.question:
        relative = piece.tokens[0].low in ("which", "who", "where", "whose")
        return not relative or "and" in piece.joints
    if start.negated:
        return word_at(piece.tokens, start.place + 1) != "than"
    if start.verb is not None:
        return _is_a_command(piece, before, after, verbs)
    return _is_a_statement(piece, before[-1], verbs)


def _is_a_command(piece: Clause, before: list[Clause], after: list[Clause], verbs: Verbs) -> bool:
    """Whether the word that opens it is a verb here, and not one more noun of a list."""
    start, previous = opening(piece.tokens, verbs), before[-1]
    bare = len(piece.tokens) == start.place + 1
    is_urged = start.place > 0 or (len(before) == 1 and not opening(previous.tokens, verbs).verb)
    is_conditional = bool(after) and after[0].role in ("if", "unless") and not after[0].joints
    after_heading = verbs.names(start.verb) and (is_urged or is_conditional)
    return start.certain or (not start.gerund and (not bare or after_heading or _shares_object(previous, verbs)))


def _is_a_statement(piece: Clause, previous: Clause, verbs: Verbs) -> bool:
    reach = 7 if piece.tokens[0].low in INDEFINITES else 4
    predicates = has_any(piece.tokens[1:reach], _TURNS)
    predicates |= piece.joints == {","} and has_finite_verb(piece.tokens[1:3])
    if predicates and piece.tokens[0].low not in PREPOSITIONS | WH_WORDS and _has_predicate(previous, verbs):
        return True
    has_subject = piece.tokens[0].low in DETERMINERS | PRONOUNS | INDEFINITES
    if piece.tokens[0].low in ("just", "only") and has_any(previous.tokens, {"not", "no"}):
        return True
    return "but" in piece.joints or (has_subject and has_finite_verb(piece.tokens[:5]) and previous.role == "action")


def _has_predicate(clause: Clause, verbs: Verbs) -> bool:
    turns = has_any(clause.tokens, _TURNS)
    return (
        turns or has_finite_verb(clause.tokens) or (len(clause.tokens) > 1 and bool(opening(clause.tokens, verbs).verb))
    )


def _shares_object(previous: Clause, verbs: Verbs) -> bool:
    """Whether a lone word is a verb in a row of verbs, as in "approve, sign and send it"."""
    start = opening(previous.tokens, verbs)
    return start.verb is not None and len(previous.tokens) <= start.place + 2


def _ends_condition(piece: Clause, before: list[Clause], after: list[Clause], verbs: Verbs) -> bool:
    start = opening(piece.tokens, verbs)
    commands = start.verb is not None and not start.gerund and not has_finite_verb(piece.tokens[start.place + 1 :][:3])
    if piece.joints & {"and", "or", "but"}:
        waits_for_main = not any(clause.role == "action" and clause.tokens for clause in before)
        waits_for_main = waits_for_main and _main_verb(before[-1].tokens, verbs, surely=False) is None
        is_plain = start.certain or start.negated or "," in piece.joints or verbs.names(start.verb)
        return commands and not waits_for_main and is_plain
    listed = bool(after) and after[0].role == "action" and bool(after[0].joints & {"and", "or"})
    return commands or start.negated or not (listed and any(opening(c.tokens, verbs).certain for c in after[1:]))


def _with_main_clause(found: list[Clause], place: int, verbs: Verbs) -> list[Clause]:
    """Split "if it is late cancel it", where no comma ends the condition."""
    clause = found[place]
    following = found[place + 1] if place + 1 < len(found) else None
    leads = place == 0 or bool(clause.joints & {";", "else", "and", "but", "then", ","})
    has_main = following is not None and following.role == "action" and following.joints <= {",", "then"}
    cut = _main_verb(clause.tokens, verbs, surely=has_main) if clause.role in _CONDITIONS and leads else None
    if cut is None:
        return [clause]
    return [
        Clause(clause.role, clause.joints, clause.tokens[:cut], clause.lead),
        Clause("action", {","}, clause.tokens[cut:]),
    ]


def _main_verb(tokens: list[Token], verbs: Verbs, *, surely: bool) -> int | None:
    for cut in range(1, len(tokens)):
        start, before = opening(tokens[cut:], verbs), tokens[cut - 1].low
        is_delayed = start.place and tokens[cut].low not in ("just", "please", "do", "go")
        if start.verb is None or start.gerund or is_delayed:
            continue
        elliptical = cut <= 3 and before in AUXILIARIES | {"not"} and (start.certain or (cut, before) == (1, "not"))
        elliptical |= cut == 1 and before in ("yes", "no", "so")
        is_whole = has_finite_verb(tokens[:cut]) or before.endswith("ed")
        plain = (cut > 1 and verbs.names(start.verb)) or (is_whole and word_at(tokens, cut + 1) in PREPOSITIONS)
        named = start.certain and (not surely or verbs.names(start.verb))
        if elliptical or (before not in _NOT_BEFORE_A_VERB and (named or (plain and not surely))):
            return cut - (before in ("also", "instead"))
    return None
