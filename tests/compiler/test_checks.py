"""A line that ends with `# code: words` must get that error, with those words. No other line may get any."""

import re

import pytest

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.checks import check_script
from acm_planner.compiler.source import Faults, read_script
from acm_schemas import Capability

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def record(optional=(), **fields):
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


def list_of(item):
    return {"type": "array", "items": item}


STATE = {"enum": ["open", "closed"]}
LOAN = record(
    title=TEXT,
    due={"type": "string", "format": "date"},
    fine={"type": "string", "format": "decimal"},
    state=STATE,
    reader={"anyOf": [record(email=TEXT), {"type": "null"}]},
)
TOOLS = ScriptTools(
    Capability(name=name, input_schema=takes, output_schema=gives)
    for name, takes, gives in [
        ("loans", record(["state"], state=STATE), list_of(LOAN)),
        ("page", record(), record(items=list_of(LOAN), cursor=TEXT)),
        ("mail.send", record(["copies", "from"], to=TEXT, copies=WHOLE, **{"from": TEXT}), record(id=TEXT)),
        ("order", record(lines=list_of(record(isbn=TEXT, count=WHOLE))), {}),
        ("stock", record(), {"type": "object", "additionalProperties": record(count=WHOLE)}),
        ("anything", {}, {}),
        ("sum", record(a=WHOLE), WHOLE),
    ]
)
FACTS = {"today": "2026-01-05", "branches": [{"city": "Oslo"}, {"city": "Rome", "floor": 2}]}

WRONG = {
    "tools": """
        laons()  # unknown-tool: 'loans'
        mail.sned(to="a")  # unknown-tool: 'mail.send'
        mial.send(to="a")  # unknown-tool: 'mail.send'
        send(to="a")  # unknown-tool: 'mail.send'
        sum(a=1)  # unknown-tool: sum_
        for mail in loans():
            mail.send(to="a")  # unknown-method: hides the tools
    """,
    "arguments": """
        mail.send(too="a")  # unknown-argument: 'to'
        mail.send(copies=1)  # missing-argument: to=<str>
        mail.send("a", to="b")  # repeated-argument: twice
        page(1)  # unknown-argument: by position
        mail.send(**{"to": "a", "form": "b"})  # unknown-argument: from_
        mail.send(to=7)  # wrong-type: str(
        mail.send(to=None)  # wrong-type: None
        mail.send(to=one(loans()))  # wrong-type: 'title'
        loans(state="opne")  # wrong-value: 'open'
        loans(state="open" if anything() else "shut")  # wrong-value: 'shut'
        order(lines=[{"isbn": "1", "cuont": 2}])  # unknown-field: 'count'
        order(lines=[{"isbn": loan.title} for loan in loans()])  # missing-argument: 'count'
        post = mail.send
        post(to="a", copys=2)  # unknown-argument: 'copies'
        def search(**filters):
            return loans(**filters)  # unknown-argument: 'state'
        search(statee="open")
    """,
    "fields through everything": """
        found = loans()
        found[0].titel  # unknown-field: 'title'
        found[1:][0]["titel"]  # unknown-field: 'title'
        found[0].get("titel")  # unknown-field: 'title'
        found[0].reader.emial  # unknown-field: 'email'
        sorted(found, key=lambda loan: loan.deu)  # unknown-field: 'due'
        max(found, key=len, default=None).titel  # unknown-field: 'title'
        next((loan for loan in found), None).titel  # unknown-field: 'title'
        for number, (loan, branch) in enumerate(zip(found, facts.branches)):
            branch.cty  # unknown-field: 'city'
        first, *rest = found
        rest[0].titel  # unknown-field: 'title'
        [level.cuont for _, level in stock().items()]  # unknown-field: 'count'
        list(map(lambda loan: loan.titel, filter(None, found)))  # unknown-field: 'title'
        rows = [{"loan": loan, "late": 1} for loan in found]
        rows[0]["loan"].titel  # unknown-field: 'title'
        rows[0]["laet"]  # unknown-field: 'late'
        rows[0].late  # unknown-field: ['late']
        (page(
        ).cusror)  # unknown-field: 'cursor'
    """,
    "containers that are filled later": """
        def titles():
            return [loan.titel for loan in seen]  # unknown-field: 'title'
        seen, by_state, by_title = [], defaultdict(list), {}
        alias = seen
        while True:
            for group in by_state.values():
                group[0].titel  # unknown-field: 'title'
            alias += page().items
            by_state[seen[0].state].append(seen[0])
            by_title.setdefault(seen[0].title, []).extend(seen)
            by_title["x"].pop().titel  # unknown-field: 'title'
    """,
    "helpers": """
        def oldest(rows, by=None):
            return min(rows, key=by), len(rows)
        def every():
            yield from page().items
        loan, _ = oldest(every(), by=lambda loan: loan.deu)  # unknown-field: 'due'
        loan.titel  # unknown-field: 'title'
        oldest()  # missing-argument: 'rows'
        oldest([], bye=len)  # unknown-argument: 'by'
        each([], concurency=2)  # unknown-argument: 'concurrency'
        output(1)  # unknown-argument: too many
    """,
    "a variable is what it now holds": """
        result = anything()
        result = page()
        result.title  # unknown-field: The list is its field 'items'
        result[0]  # unknown-field: The list is its field 'items'
        loans().title  # unknown-field: Its items have
        one(loans()).items  # unknown-field: no field 'items'
    """,
    "names": """
        total = 0
        print(totl)  # unknown-name: 'total'
        print(today)  # unknown-name: facts.today
        print(null)  # unknown-name: None
        print(facts.tody)  # unknown-fact: 'today'
        print(later)  # unknown-name: before it is assigned
        later = ROUND_HALF_UP  # unknown-name: from decimal import
        def add():
            total += 1  # unknown-name: global total
    """,
    "methods and operators": """
        loan = one(loans())
        loan.title.uper()  # unknown-method: 'upper'
        loans().push(1)  # unknown-method: append
        facts.today.weekday()  # unknown-method: fromisoformat
        math.flor(1)  # unknown-method: 'floor'
        datetime.datetime.now()  # unknown-method: the class
        loan.title()  # wrong-type: cannot be called
        loan.due < facts.today  # wrong-type: date.fromisoformat
        loan.fine * 1.5  # wrong-type: Decimal(str
        (loan.due - date.today()) > 3  # wrong-type: .days
        "n" + len(loans())  # wrong-type: f-string
        loan.state == "colsed"  # wrong-value: 'closed'
        [n for n in len(loans())]  # wrong-type: range
    """,
    "constructs": """
        import os  # unsupported-construct: cannot import os
        from tools import laons  # unknown-tool: 'loans'
        from math import flor  # unknown-method: floor
        class Loan: pass  # unsupported-construct: dict
        async def fetch(): pass  # unsupported-construct: async
        def ask_back(): reply = yield  # unsupported-construct: yield
        open("f")  # unsupported-construct: no file
        eval("1")  # unsupported-construct: code itself
        if __name__ == "__main__": pass  # unsupported-construct: top level
        anything() or exit()  # unsupported-construct: statement of its own
        __import__("os")  # unsupported-construct: reserved
        ().__doc__  # unsupported-construct: __doc__
        with anything(): pass  # unsupported-construct: try
        def ping(): return pong()
        def pong(): return ping()  # unsupported-construct: while loop
        limit: set[int]  # bad-annotation: list[str]
    """,
    "placement": """
        if anything():
            return  # script-syntax: stop early
    """,
    "parameters": """
        since: date
        who: {"email": str}
        since.isoformt()  # unknown-method: 'isoformat'
        who.emial  # unknown-field: 'email'
    """,
}
RIGHT = {
    "what is unknown": """
        found = anything(whatever=1)
        mail.send(to=found.a["b"].c(), copies=json.loads("1"))
        (found or one(loans())).other
        stock().shelf.count
        def unused(row):
            return {**row, "seen": True}["title"]
    """,
    "imports for editors": """
        import datetime, time
        from typing import Literal
        from tools import loans, mail
        from anywhere import *
        from decimal import Decimal as D
        time.sleep(1)
        mail.send(to=datetime.date.today(), from_="a", copies=D(1))
        with options(retry=2):
            loans(datetime.datetime.now() and "open")
    """,
    "fields that the script adds or tests for": """
        loan = one(loans())
        loan["score"] = 1
        loan.update(rank=2)
        print(loan.score, loan["rank"], {**loan, "x": 1}["x"], dict(loan, y=2)["y"])
        if "note" in loan and hasattr(loan, "tag"):
            print(loan["note"].upper(), loan.tag)
        try:
            page()["absent"]
        except KeyError:
            pass
    """,
    "containers that are changed unseen": """
        import copy, functools
        row, mixed = {"a": 1}, [page()]
        functools.reduce(lambda held, key: held.update({key: 1}), "bc", row)
        print(row["b"])
        add = mixed.append
        add(one(loans()))
        mixed[1].title
    """,
    "values of several types": """
        def name_of(thing, suffix=None):
            if suffix:
                mail.send(to=suffix, copies=suffix.count)
            if isinstance(thing, str):
                return thing
            return thing["title"]
        name_of("x")
        for step in range(2):
            if step:
                print(held.title)
            held = page() if step else one(loans())
        for state in ("open", "all"):
            loans(state=state) if state != "all" else loans()
    """,
    "names that are used twice": """
        mail.send(to="a")
        mail = [loan for loan in loans() if (last := loan)]
        date = date.today()
        def count():
            global seen
            seen = len(mail)
        count()
        print(seen, last.title, date.year)
        def twice(step, value):
            return step(value)
        twice(lambda value: twice(str, value), 1)
    """,
}


def check(source, facts=FACTS):
    script = read_script(source)
    faults = Faults(script)
    check_script(script, TOOLS, facts, faults)
    return faults.diagnostics


@pytest.mark.parametrize("source", (WRONG | RIGHT).values(), ids=WRONG | RIGHT)
def test_each_marked_line_and_no_other_is_refused(source):
    marks = {n: mark for n, line in enumerate(source.split("\n"), 1) if (mark := re.search(r"# ([\w-]+): (.*)", line))}
    errors = [fault for fault in check(source) if fault.severity == "error"]
    assert [(fault.line, fault.code) for fault in errors] == [(line, mark[1]) for line, mark in marks.items()]
    for fault in errors:
        assert marks[fault.line][2] in f"{fault.message} {fault.hint}"
        assert fault.excerpt == source.split("\n")[fault.line - 1]


@pytest.mark.parametrize(
    "source",
    [
        "for loan in page(): pass",
        "one(loans()).due == facts.today",
        "one(loans()).state in ('open', 'lost')",
        "one(loans()).get('colour')",
    ],
)
def test_what_runs_but_can_hardly_be_meant_is_a_warning(source):
    assert [fault.severity for fault in check(source)] == ["warning"]


def test_any_fact_may_exist_when_the_context_is_not_known():
    assert check("facts.weather.wind", facts=None) == []
    assert "--context" in check("facts.weather", facts={})[0].hint


def test_values_that_do_not_settle_are_accepted_and_names_still_checked():
    chain = "".join(f"def f{n}(): return f{n + 1}()\n" for n in range(40))
    found = check(f"{chain}def f40(): return page()\n(f0() or loans()).cursor\npage(oops=1)")
    assert [(fault.line, fault.code) for fault in found] == [(43, "unknown-argument")]


def test_the_deepest_script_is_checked_to_its_end():
    (fault,) = check("x = " + "str(" * 90 + "oops" + ")" * 90)
    assert fault.code == "unknown-name"
