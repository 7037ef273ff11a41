"""Rewrites a regular expression into a plain form, in which Monty's engine finds what CPython's would."""

import re
from typing import Any

IGNORECASE, MULTILINE, DOTALL, UNICODE, VERBOSE, ASCII = 2, 8, 16, 32, 64, 256
FLAG_LETTERS = {"i": IGNORECASE, "m": MULTILINE, "s": DOTALL, "u": UNICODE, "x": VERBOSE, "a": ASCII}
CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "b": "\b", "\\": "\\"}
ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|0[0-7]?|[1-9][0-9]?|.)"
SET_TOKEN = rf"(?s){ESCAPE}|."
TOKEN = (
    rf"(?s){ESCAPE}|\[\^\]?(?:\\.|[^\]\\])*\]|\[\]?(?:\\.|[^\]\\])*\]|(?:[*+?]|\{{[0-9]+\}}|\{{[0-9]*,[0-9]*\}})[?+]?"
    r"|\(\?(?:#[^)]*\)|P<[^>]*>|P=[^)]*\)|\([^)]*\)|<?[=!]|>|[aimsux]*(?:-[imsx]+)?[:)])|."
)
ASCII_WORD = "[0-9A-Za-z_]"
ASCII_EDGES = {
    "b": f"(?:(?<={ASCII_WORD})(?!{ASCII_WORD})|(?<!{ASCII_WORD})(?={ASCII_WORD}))",
    "B": f"(?:(?<={ASCII_WORD})(?={ASCII_WORD})|(?<!{ASCII_WORD})(?!{ASCII_WORD}))",
}
ASCII_CLASSES = {"d": "0-9", "s": r"\x09-\x0d\x20", "w": "0-9A-Za-z_", "D": r"\x00-\x2f\x3a-\U0010ffff"}
ASCII_CLASSES |= {"S": r"\x00-\x08\x0e-\x1f\x21-\U0010ffff", "W": r"\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\U0010ffff"}
NARROW_CLASSES = ASCII_CLASSES | {"s": r"\x09-\x0d\x1c-\x20", "S": r"\x00-\x08\x0e-\x1b\x21-\x7f"}
NARROW_CLASSES |= {"D": r"\x00-\x2f\x3a-\x7f", "W": r"\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f"}
WIDE_CLASSES = {"d": r"\d", "s": r"\s\x1c-\x1f", "w": r"\w", "D": r"\D", "S": r"\S", "W": r"\W"}


class Translation:
    """A pattern as the engine reads it, for text that is ASCII or not, and that ends in a newline or not.

    Both spare the engine work: classes of all scripts are slow to compile, and lookaheads are slow to run.
    """

    def __init__(self, pattern: str, flags: int, is_ascii: bool, ends_in_newline: bool) -> None:
        self.flags, self.is_ascii, self.ends_in_newline = flags, is_ascii, ends_in_newline
        self.groups = 0
        self.names: dict[str, int] = {}
        self.parts: list[str] = []
        # For each open group: the flags outside of it, its opening, whether an earlier alternative can be empty, and
        # whether each item of the present one can.
        self.open: list[list[Any]] = [[flags, "", False, []]]
        self.read(pattern)
        if len(self.open) > 1:
            raise re.error("missing ), unterminated subpattern")
        self.can_be_empty = self.open[0][2] or all(self.open[0][3])
        self.text = f"(?{letters_of(self.flags)}:{''.join(self.parts)})"

    def read(self, pattern: str) -> None:
        tokens = re.findall(TOKEN, pattern)[::-1]
        while tokens:
            token = tokens.pop()
            if self.flags & VERBOSE and token == "#":
                tokens = re.findall(TOKEN, "".join(tokens[::-1]).partition("\n")[2])[::-1]
            elif not (self.flags & VERBOSE and token in " \t\n\r\f\v") and not token.startswith("(?#"):
                self.take(token)

    def add(self, text: str, can_be_empty: bool = False) -> None:
        self.parts.append(text)
        self.open[-1][3].append(can_be_empty)

    def take(self, token: str) -> None:
        group = self.open[-1]
        if token[0] == "(":
            self.begin(token)
        elif token == ")":
            self.end()
        elif token == "|":
            group[2], group[3] = group[2] or all(group[3]), []
            self.parts.append("|")
        elif token[0] in "*+?" or (token[0] == "{" and len(token) > 1):
            self.repeat(token.replace("{,", "{0,"))
        elif token == "$" and not self.flags & MULTILINE and self.ends_in_newline:
            self.add(r"(?=\n?\Z)", True)
        elif token in "^$.":
            self.add(token, token != ".")
        elif token[0] == "[":
            self.add(self.character_set(token))
        elif token[0] == "\\":
            self.escape(token)
        else:
            self.add(literal(token))

    def repeat(self, token: str) -> None:
        items = self.open[-1][3]
        if not items:
            raise re.error("nothing to repeat")
        if token[0] == "{" and "\\w" in self.parts[-1].lower():
            # The lookahead makes the engine count, where it would copy a large automaton until that is too large.
            self.parts[-1] = f"(?:{self.parts[-1]}(?=))"
        items[-1] = items[-1] or token[0] in "*?" or token.startswith("{0")
        self.parts.append(token)

    def begin(self, token: str) -> None:
        outer = self.flags
        if token.startswith("(?P="):
            self.add(f"(?:\\{self.number(token[4:-1])})", True)
            return
        if token == "(" or token.startswith("(?P<"):
            self.groups += 1
            if token != "(":
                if token[4:-1] in self.names or not token[4:-1].isidentifier():
                    raise re.error(f"bad or repeated group name {token[4:-1]!r}")
                self.names[token[4:-1]] = self.groups
            token = "("
        elif token.startswith("(?("):
            token = f"(?({self.number(token[3:-1])})"
        elif token[-1] in ":)":
            added, _, removed = token[2:-1].partition("-")
            self.flags = (outer | flags_in(added)) & ~flags_in(removed)
            if token[-1] == ")":
                if self.parts:
                    raise re.error("global flags not at the start of the expression")
                return
            token = f"(?{letters_of(self.flags)}:"
        self.open.append([outer, token, False, []])
        self.parts.append(token)

    def end(self) -> None:
        if len(self.open) == 1:
            raise re.error("unbalanced parenthesis")
        self.flags, opening, has_empty, items = self.open.pop()
        self.add(")", has_empty or all(items) or opening[-1] in "=!)")

    def number(self, name: str) -> int:
        number = int(name) if name.isdecimal() else self.names.get(name, 0)
        if not 0 < number <= self.groups:
            raise re.error(f"invalid group reference {name}")
        return number

    def escape(self, token: str) -> None:
        letter = token[1:]
        if letter in ("A", "Z"):
            self.add(token, True)
        elif letter == "S":
            self.add("[^" + self.member(r"\s") + "]")
        elif letter in ASCII_EDGES:
            self.add(ASCII_EDGES[letter] if self.flags & ASCII and not self.is_ascii else token, True)
        elif letter.isdecimal() and letter[0] != "0" and len(letter) < 3:
            self.add(f"(?:\\{self.number(letter)})", True)
        else:
            self.add(f"[{self.member(token)}]")

    def member(self, token: str) -> str:
        """One character or a class, as it stands within brackets."""
        if token[0] == "\\" and token[1:] in ASCII_CLASSES:
            classes = ASCII_CLASSES if self.flags & ASCII else NARROW_CLASSES if self.is_ascii else WIDE_CLASSES
            return classes[token[1]]
        return literal(unescaped(token) if token[0] == "\\" else token)

    def character_set(self, token: str) -> str:
        opening = "[^" if token.startswith("[^") else "["
        tokens, parts = re.findall(SET_TOKEN, token[len(opening) : -1])[::-1], []
        if not tokens:
            raise re.error("unterminated character set")
        while tokens:
            parts.append(self.member(tokens.pop()))
            if len(tokens) > 1 and tokens[-1] == "-":
                parts += [tokens.pop(), self.member(tokens.pop())]
                if "-" in parts[-3] + parts[-1]:
                    raise re.error("bad character range")
        return f"{opening}{''.join(parts)}]"


def literal(character: str) -> str:
    return character if character.isalnum() else rf"\U{ord(character):08x}"


def unescaped(token: str) -> str:
    rest = token[1:]
    if rest.isascii() and rest.isdecimal() and max(rest) < "8":
        return chr(int(rest, 8))
    if len(rest) > 1 and rest[0] in "xuU":
        return chr(int(rest[1:], 16))
    if rest not in CONTROLS and (not rest or (rest.isascii() and rest.isalnum())):
        raise re.error(f"bad escape {token}")
    return CONTROLS.get(rest, rest)


def flags_in(letters: str) -> int:
    return sum({FLAG_LETTERS[letter] for letter in letters})


def letters_of(flags: int) -> str:
    """The engine's own flags, each turned on or off."""
    on, off = [
        "".join([each for each in "ims" if bool(flags & FLAG_LETTERS[each]) == state]) for state in (True, False)
    ]
    return f"{on}-{off}" if off else on
