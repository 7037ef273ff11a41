"""Random scripts over the shop's tools, rich in aliases, short-circuits, jumps and exceptions. Every loop is short."""

import random

PRELUDE = """\
a, b, c = 1, 2, 0
s = "x"
xs = [1, 2, 3]
ys = {alias}
d = {{"k": [0], "m": xs}}
r = get(1)
p = page()
def push(into, value):
    into.append(value)
    return len(into)
def bump():
    global c
    c += 1
    return c + a
"""
REPORT = "say(f'{a} {b} {c} {s} {xs} {ys} {d} {r.id} {r.n} {r.tags} {[i.n for i in p.items]}')\n"

# In a form, a capital letter after `@` stands for a part of that kind. The first forms of each kind have no parts.
FORMS = {
    "I": (
        "a|b|c|0|1|4|5|r.n|r['id']|len(xs)|len(r.tags)|facts.limit|len(p.items)",
        "get(@I).n|get(i=@I).id|put(@I)|put(n=@I)|(@I + @I)|(@I - @I)|(@I * 2)|(@I % 3)|(6 // (@I - a))|bump()"
        "|(@I if @B else @I)|(@I or @I)|(@I and @I)|(a := @I)|push(@L, @I)|len(@L)|@L[0]|@L.pop()|p.items[1].n"
        "|sum(@E for v in @L[:3])|max(@L[:3], key=lambda v: @E)|next((@E for v in @L[:3] if @C), @I)|@H"
        "|next(v for v in @L[:3] if @C)|put(**{'n': @I})|put(*[@I])|@R.n|{@I: @I}.get(1, 2)|loose(0).a",
    ),
    "E": ("v|v + a", "put(v)|get(v).n|(v and put(v + 1))|v + @I"),
    "C": ("v > 1|v != a", "put(v)|get(v).tags|@B"),
    "B": (
        "a < b|r.note|r.tags|not r.tags|r.kind == 'new'|r.note is None|xs is ys|s|ys|facts.desk.rooms|'a' in r.tags"
        "|r.price > 2|r.weight >= 1|r.name < 'item-2'|p.next",
        "@I > @I|@I == @I|(@B and @B)|(@B or @B)|(not @B)|@I < @I <= @I|@I in @L|@R.tags|@R.note|@I in (1, 2)"
        "|any(@C for v in @L[:3])|all(@C for v in @L[:3])|loose(@I)|loose(0).c == @S|@R.kind != 'used'",
    ),
    "L": (
        "xs|ys|d['k']|d['m']",
        "[@I, @I]|[@E for v in @L[:3] if @C]|(@L + [@I])|(@L if @B else @L)|(@L or @L)|list(map(put, @L[:2]))"
        "|sorted(@L[:3], key=lambda v: @E)|[i.n for i in page(3).items]|d.setdefault('z', @L)|[*@L[:2], @I]",
    ),
    "R": ("r|p.items[0]|p.items[-1]", "get(@I)|(@R if @B else @R)|min(p.items, key=lambda i: i.n)|page(3).items[1]"),
    "S": ("s|r.name|'$'|'${a}'|facts.today", 'f"{@I}-{@I}"|(@S + @S)|(@R.note or @S)|say(@S)|str(@I)|@S.upper()'),
    "T": (
        "pass|a += 1|b = a|xs = ys|ys = list(xs)|r.tags.append(s)|r['n'] = a|p.items.reverse()|a, b = b, a|s += '!'",
        "a = @I|b = @I|c += @I|s = @S[:9]|s = @S|put(@I)|put(@I)|say(@S, tags=@R.tags)|say(text=@S, to=@R.note)|r = @R"
        "|xs = @L|ys = @L|@L.append(@I)|xs += [@I]|d['k'] = @L|ys[0] += @I|a, b = @I, @I|assert @B or a, @S|@B"
        "|pay(@R.price, share=@R.weight, on=@R.due)|p = page(@I % 4)|xs.extend(@E for v in @L[:2])|@R.tags.clear()",
    ),
}
CAUGHT = ["ToolError", "Exception", "(IndexError, ZeroDivisionError)", "LookupError", "ValueError", "AssertionError"]


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.helpers = []
        self.count = 0

    def script(self):
        text = PRELUDE.format(alias=self.rng.choice(["xs", "[4, 0]", "[]"]))
        for number in range(self.rng.randint(0, 2)):
            body = [*self.block(2, {"return"}), f"return {self.part('I', 1)}"]
            shared = "global a, b, c, s, xs, ys, r, p" if self.rng.random() < 0.5 else "global c, s, xs, ys, r, p"
            own = [] if "a," in shared else ["a, b = n, m"]
            text += "\n".join([f"def helper{number}(n, m=2):", *_indented([shared, *own, *body])]) + "\n"
            self.helpers.append(f"helper{number}")
        for _ in range(self.rng.randint(2, 4)):
            lines = self.block(2, set())
            if self.rng.random() < 0.7:
                lines = ["try:", *_indented(lines), "except Exception:", "    c += 10"]
            text += "\n".join(lines) + "\n"
        return text + (REPORT if self.rng.random() < 0.7 else "put(a + b)\n")

    def part(self, kind, depth, banned=()):
        if kind == "H":
            name = self.rng.choice([*self.helpers, "max"])
            first, second = self.part("I", depth - 1, banned), self.part("I", depth - 1, banned)
            return f"{name}({first}, {second})" if name == "max" or depth % 2 else f"{name}(m={first}, n={second})"
        leaves, branches = FORMS[kind]
        forms = (branches if depth > 0 and self.rng.random() < 0.7 else leaves).split("|")
        form = self.rng.choice([form for form in forms if not any(mark in form for mark in banned)])
        if " for " in form or "lambda" in form:
            banned = (*banned, ":=")
        if form.startswith('f"'):
            banned = (*banned, '"', "{", "lambda", ":")
        first, *rest = form.split("@")
        return first + "".join(self.part(piece[0], depth - 1, banned) + piece[1:] for piece in rest)

    def block(self, depth, jumps):
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, jumps)]

    def statement(self, depth, jumps):
        roll = self.rng.random()
        if depth == 0 or roll < 0.45:
            return [self.part("T", self.rng.randint(1, 3))]
        if roll < 0.57:
            jump = self.rng.choice([*sorted(jumps), *sorted(jumps), "raise ValueError(s)"])
            return [f"if {self.part('B', 2)}:", f"    {jump} {self.part('I', 1) if jump == 'return' else ''}"]
        if roll < 0.7:
            return self.clauses(
                [f"if {self.part('B', 2)}", *self.some([f"elif {self.part('B', 1)}", "else"])], depth, jumps
            )
        return self.loop(depth, jumps) if roll < 0.87 else self.attempt(depth, jumps)

    def some(self, heads):
        return [head for head in heads if self.rng.random() < 0.4]

    def clauses(self, heads, depth, jumps):
        return [line for head in heads for line in (f"{head}:", *_indented(self.block(depth - 1, jumps)))]

    def loop(self, depth, jumps):
        self.count += 1
        counter, items = f"n{self.count}", self.part("L", 1, [":="])
        head = self.rng.choice(
            [
                f"while {self.part('B', 2)}",
                f"for a in {items}",
                f"for b, a in enumerate({items}, 1)",
                f"for a, b in zip({items}, ys)",
                f"for b in ({self.part('E', 1, [':='])} for v in {items})",
                "for r in p.items",
                "for r in sorted(page(3).items, key=lambda i: i.n)",
                "for s in facts.names",
                "for a in range(10 ** 9)",
                "for b in [3, 4]",
            ]
        )
        is_short = "items" in head.split(" in ")[-1][:20] or "facts.names" in head or "[3, 4]" in head
        bound = [] if is_short and head.startswith("for") else [f"{counter} += 1", f"if {counter} > 3:", "    break"]
        body = _indented([*bound, *self.block(depth - 1, jumps | {"break", "continue"})])
        return [f"{counter} = 0", f"{head}:", *body, *self.clauses(self.some(["else"]), depth, jumps)]

    def attempt(self, depth, jumps):
        handlers = [f"except {name}" for name in self.rng.sample(CAUGHT, self.rng.randint(0, 2))]
        lines = self.clauses(["try", *handlers], depth, jumps)
        if handlers and self.rng.random() < 0.2:
            lines.append("    raise")
        rest = self.some(["else", "finally"]) if handlers else ["finally"]
        return lines + self.clauses(rest, depth, jumps)


def _indented(lines):
    return [f"    {line}" for line in lines]


def generate(seed):
    return Generator(seed).script()
