import ast
import textwrap

import pytest

from acm_planner.compiler.source import MAX_CHARACTERS, MAX_FAULTS, Faults, read_script
from acm_schemas import AcmError

CLEAN = '''"""Grüße."""
for n in range(3):
    if n:
        send(text="""one
two\\tthree""")
    last = n
'''
SAVED = {
    "a mark": ("\ufeff" + CLEAN, 0),
    "a mark in bytes": (CLEAN.encode("utf-8-sig"), 0),
    "UTF-16": (CLEAN.replace("\n", "\r\n").encode("utf-16"), 0),
    "UTF-16 with no mark": (CLEAN.encode("utf-16-be"), 0),
    "CR": (CLEAN.replace("\n", "\r"), 0),
    "tabs": (CLEAN.replace("    ", "\t"), 0),
    "tabs among spaces": (CLEAN.replace("    last", "\tlast"), 0),
    "tabs of eight": (CLEAN.replace("        send", "\tsend"), 0),
    "an indent": (textwrap.indent(CLEAN, "      "), 0),
    "an indent under a comment": ("# Note\n" + textwrap.indent(CLEAN, "\t"), 1),
    "a fence": (f"```\n{CLEAN}```", 1),
    "prose": (f"Here's how:\n\n```Python\n{CLEAN}```\nIt prints:\n```text\nnothing\n```\n".replace("\n", "\r\n"), 3),
    "a fence in a list": ("1. Do this:\n" + textwrap.indent(f"~~~py\n{CLEAN}~~~\n", "   "), 2),
}


def fault_in(source):
    with pytest.raises(AcmError) as caught:
        read_script(source, "job.py")
    (fault,) = caught.value.diagnostics
    assert fault.file == "job.py"
    return fault


@pytest.mark.parametrize(("source", "lines_before"), SAVED.values(), ids=SAVED)
def test_a_script_reads_alike_however_it_was_saved(source, lines_before):
    tree = read_script(source).tree
    assert ast.dump(tree) == ast.dump(ast.parse(CLEAN))
    assert tree.body[1].lineno == 2 + lines_before


def test_a_fence_inside_a_text_is_not_the_script():
    quoting = 'post(text="""\n```python\nerase()\n```\n""")\n'
    assert ast.dump(read_script(f"```python\n{quoting}```").tree) == ast.dump(ast.parse(quoting))
    assert fault_in(quoting + "x = = 1").line == 6


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("Intro\n```python\nx = 1\ny = (\n```", 4, "never closed"),
        ("So:\n```python\nx = 1\n", 2, "cut short"),
        ("```python\na()\n```\nor\n```python\nb()\n```", 5, "more than one"),
        ("x = 1\ny = 'é'".encode("cp1252"), 2, "not UTF-8"),
        ("x = 1\ny = '\0'", 2, "not text"),
        ("x = '\ud800'", 1, "not text"),
        ("x = “a”", 1, "ASCII quotes"),
        ("  x = 1\ny = 2", 1, "indent"),
    ],
)
def test_what_cannot_be_read_is_named(source, line, words):
    fault = fault_in(source)
    assert (fault.code, fault.line) == ("script-syntax", line)
    assert words in str(fault)


DEEP = {
    "brackets": "x = " + "[" * 50_000 + "]" * 50_000,
    "sums": "x = 1" + " + 1" * 20_000,
    "signs": "x = " + "-" * 100_000 + "1",
    "fields": "x = a" + ".b" * 20_000,
    "lambdas": "x = " + "lambda: " * 20_000 + "1",
    "branches": "if a: pass\n" + "elif a: pass\n" * 150,
    "blocks": "".join(" " * depth + "if a:\n" for depth in range(200)) + " " * 200 + "pass",
}


@pytest.mark.parametrize("source", DEEP.values(), ids=DEEP)
def test_deep_code_is_refused(source):
    assert fault_in(source).code == "script-too-deep"


def test_an_empty_file_is_not_taken_for_a_script_that_does_nothing():
    assert fault_in(b"\xef\xbb\xbf \r\n").code == "empty-file"


def test_long_code_is_refused():
    assert fault_in("#" * (MAX_CHARACTERS + 1)).code == "script-too-large"


def test_a_fault_is_placed_in_the_file_as_saved():
    script = read_script("Do:\n```\n  say('日本', oops)\n```", "job.md")
    fault = script.diagnostic(script.tree.body[0].value.args[1], "code", "Message.")
    assert (fault.line, fault.column, fault.excerpt) == (3, 13, "  say('日本', oops)")
    assert str(fault) == "job.md:3:13: Message. [code]\n    say('日本', oops)"


def test_faults_are_kept_once_and_bounded():
    faults = Faults(read_script("pass"))
    for _ in range(MAX_FAULTS):
        faults.error(1, "code", "The same.")
    assert len(faults.diagnostics) == 1
    with pytest.raises(AcmError) as caught:
        faults.extend(faults.script.diagnostic(1, "code", str(number)) for number in range(10**9))
    assert [fault.code for fault in caught.value.diagnostics] == ["code"] * MAX_FAULTS + ["too-many-faults"]
