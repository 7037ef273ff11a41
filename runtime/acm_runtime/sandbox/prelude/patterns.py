"""The `re` module, over the one thing that Monty's does as CPython's: finding the matches that are not empty."""

import re
from typing import Any

from acm_runtime.sandbox.prelude.pattern_syntax import ASCII, CONTROLS, UNICODE, Translation, unescaped
from acm_runtime.sandbox.prelude.records import TYPE_NAMES, kind_of
from acm_runtime.sandbox.prelude.tables import CALLERS

END = 2**62
LOOKBEHIND = 64
"""How much of the text before a position the engine sees, when it searches from there."""
KEPT_PATTERNS = 256
PATTERNS: dict[tuple[str, int], "Pattern"] = {}
OVERRUNS: list[str] = []
"""The patterns that the engine gave up on. That counts as passing the time limit, even if the code caught it."""
TEMPLATE_TOKEN = r"(?s)\\(?:g<[^>]*>|[0-3][0-7]{2}|0[0-7]?|[1-9][0-9]?|.)?|[^\\]+"
FLAG_NAMES = {2: "IGNORECASE", 8: "MULTILINE", 16: "DOTALL", 64: "VERBOSE", 256: "ASCII"}


class Match:
    def __init__(self, pattern: "Pattern", string: str, found: Any, offset: int) -> None:
        self.re, self.string, self._acm_found, self._acm_offset = pattern, string, found, offset

    def __getitem__(self, group: int | str) -> Any:
        return self._acm_found.group(group_number(self.re, group))

    def __repr__(self) -> str:
        return f"<re.Match object; span={self.span()}, match={repr(self[0])[:50]}>"

    def group(self, *groups: int | str) -> Any:
        return tuple([self[group] for group in groups]) if len(groups) > 1 else self[groups[0] if groups else 0]

    def groups(self, default: Any = None) -> tuple[Any, ...]:
        return tuple([default if text is None else text for text in self._acm_found.groups()])

    def groupdict(self, default: Any = None) -> dict[str, Any]:
        texts = self.groups(default)
        return {name: texts[number - 1] for name, number in self.re.groupindex.items()}

    def span(self, group: int | str = 0) -> tuple[int, int]:
        start, end = self._acm_found.span(group_number(self.re, group))
        return (-1, -1) if start < 0 else (start + self._acm_offset, end + self._acm_offset)

    def start(self, group: int | str = 0) -> int:
        return self.span(group)[0]

    def end(self, group: int | str = 0) -> int:
        return self.span(group)[1]

    def expand(self, template: str) -> str:
        return expanded(self, template_parts(self.re, template))


class Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        translation = Translation(pattern, flags, True, False)
        self.pattern, self.flags = pattern, translation.flags | (0 if translation.flags & ASCII else UNICODE)
        self.groups, self.groupindex = translation.groups, translation.names
        self._acm_can_be_empty = translation.can_be_empty
        self._acm_engines: dict[tuple[str, str, bool, bool], Any] = {}
        engine(self, "", "", "")

    def __repr__(self) -> str:
        names = "|".join([f"re.{name}" for flag, name in FLAG_NAMES.items() if self.flags & flag])
        return f"re.compile({self.pattern!r}{', ' if names else ''}{names})"

    def search(self, string: str, pos: int = 0, endpos: int = END) -> Match | None:
        return find(self, string, pos, endpos, False, "")

    def match(self, string: str, pos: int = 0, endpos: int = END) -> Match | None:
        return find(self, string, pos, endpos, True, "")

    def fullmatch(self, string: str, pos: int = 0, endpos: int = END) -> Match | None:
        return find(self, string, pos, endpos, True, r"\Z")

    def finditer(self, string: str, pos: int = 0, endpos: int = END) -> Any:
        return iter(find_all(self, string, pos, endpos))

    def findall(self, string: str, pos: int = 0, endpos: int = END) -> Any:
        if not self._acm_can_be_empty and pos == 0 and endpos == END:
            return searched(engine(self, checked_text(string), "", ""), "findall", string)
        matches = find_all(self, string, pos, endpos)
        return [found.groups("") if self.groups > 1 else found[self.groups] or "" for found in matches]

    def split(self, string: str, maxsplit: int = 0) -> list[Any]:
        parts, done = [], 0
        for found in find_all(self, string, 0, END)[: max(maxsplit or END, 0)]:
            parts += [string[done : found.start()], *found.groups()]
            done = found.end()
        return [*parts, string[done:]]

    def sub(self, repl: Any, string: str, count: int = 0) -> str:
        return self.subn(repl, string, count)[0]

    def subn(self, repl: Any, string: str, count: int = 0) -> tuple[str, int]:
        template = template_parts(self, repl) if type(repl) is str else None
        matches = find_all(self, string, 0, END)[: max(count or END, 0)]
        parts, done = [], 0
        for found in matches:
            start, end = found.span()
            text = repl(found) if template is None else expanded(found, template)
            parts += [string[done:start], "" if text is None else text]
            done = end
        return "".join(parts) + string[done:], len(matches)


TYPE_NAMES[Match], TYPE_NAMES[Pattern] = "Match", "Pattern"


def checked_text(string: Any) -> str:
    if type(string) is not str:
        raise TypeError(f"expected string or bytes-like object, got {kind_of(string)!r}")
    return string


def engine(pattern: Pattern, text: str, before: str, after: str) -> Any:
    key = (before, after, text.isascii(), "$" in pattern.pattern and text.endswith("\n"))
    if key not in pattern._acm_engines:
        translation = Translation(pattern.pattern, pattern.flags, key[2], key[3])
        pattern._acm_engines[key] = re.compile(before + translation.text + after)
    return pattern._acm_engines[key]


def searched(searcher: Any, method: str, text: str) -> Any:
    try:
        return CALLERS[method](searcher, text)
    except re.error:
        OVERRUNS.append(searcher.pattern)
        raise


def find(pattern: Pattern, string: str, pos: int, endpos: int, is_anchored: bool, after: str) -> Match | None:
    """The engine cannot start at a position, so a lookbehind keeps the match from starting earlier."""
    pos = min(max(pos, 0), len(checked_text(string)))
    if endpos < pos:
        return None
    seen = min(pos, LOOKBEHIND if "(?<" in pattern.pattern else 1)
    before = rf"(?<=\A(?s:.){{{seen}}})" if is_anchored else f"(?<=(?s:.){{{seen}}})"
    if not seen:
        before = r"\A" if is_anchored else ""
    if after == "advance":
        after = rf"(?<!\A(?s:.){{{seen}}})" if seen else r"(?!\A)"
    text = string[pos - seen : endpos] if pos or endpos != END else string
    found = searched(engine(pattern, text, before, after), "search", text)
    return Match(pattern, string, found, pos - seen) if found else None


def find_all(pattern: Pattern, string: str, pos: int, endpos: int) -> list[Match]:
    if not pattern._acm_can_be_empty and pos == 0 and endpos == END:
        searcher = engine(pattern, checked_text(string), "", "")
        return [Match(pattern, string, found, 0) for found in searched(searcher, "finditer", string)]
    matches, after = [], ""
    while found := find(pattern, string, pos, endpos, False, after):
        matches.append(found)
        start, pos = found.span()
        after = "advance" if start == pos else ""
    return matches


def group_number(pattern: Pattern, group: Any) -> int:
    number = pattern.groupindex.get(group, group)
    if not isinstance(number, int) or not 0 <= number <= pattern.groups:
        raise IndexError("no such group")
    return number


def template_parts(pattern: Pattern, template: str) -> list[str | int]:
    """Texts, and the numbers of groups."""
    parts: list[str | int] = []
    for token in re.findall(TEMPLATE_TOKEN, template) if "\\" in template else [template]:
        rest = token[1:]
        if not token.startswith("\\"):
            parts.append(token)
        elif rest.startswith("g<") or (rest.isdecimal() and rest[0] != "0" and len(rest) < 3):
            name = rest[2:-1] if rest[0] == "g" else rest
            if name.isdecimal() and int(name) > pattern.groups:
                raise re.error(f"invalid group reference {name}")
            parts.append(group_number(pattern, int(name) if name.isdecimal() else name))
        else:
            parts.append(unescaped(token) if rest in CONTROLS or rest.isalnum() or not rest else token)
    return parts


def expanded(found: Match, parts: list[str | int]) -> str:
    return "".join([part if isinstance(part, str) else found[part] or "" for part in parts])


def last_group(found: Any) -> int | None:
    """The number of the group that closed last."""
    numbers = [number for number in range(1, found.re.groups + 1) if found[number] is not None]
    return max(numbers, key=lambda number: (found.end(number), -found.start(number)), default=None)


def re_compile(pattern: Any, flags: int = 0) -> Pattern:
    if isinstance(pattern, Pattern):
        if flags:
            raise ValueError("cannot process flags argument with a compiled pattern")
        return pattern
    if type(pattern) is not str:
        raise TypeError("first argument must be string or compiled pattern")
    if (pattern, flags) not in PATTERNS:
        if len(PATTERNS) >= KEPT_PATTERNS:
            PATTERNS.clear()
        PATTERNS[pattern, flags] = Pattern(pattern, flags)
    return PATTERNS[pattern, flags]


RE_MEMBERS: dict[str, Any] = {
    "Match": Match,
    "Pattern": Pattern,
    "compile": re_compile,
    "search": lambda pattern, string, flags=0: re_compile(pattern, flags).search(string),
    "match": lambda pattern, string, flags=0: re_compile(pattern, flags).match(string),
    "fullmatch": lambda pattern, string, flags=0: re_compile(pattern, flags).fullmatch(string),
    "finditer": lambda pattern, string, flags=0: re_compile(pattern, flags).finditer(string),
    "findall": lambda pattern, string, flags=0: re_compile(pattern, flags).findall(string),
    "split": lambda pattern, string, maxsplit=0, flags=0: re_compile(pattern, flags).split(string, maxsplit),
    "sub": lambda pattern, repl, string, count=0, flags=0: re_compile(pattern, flags).sub(repl, string, count),
    "subn": lambda pattern, repl, string, count=0, flags=0: re_compile(pattern, flags).subn(repl, string, count),
    "U": UNICODE,
    "UNICODE": UNICODE,
    "X": 64,
    "VERBOSE": 64,
}
