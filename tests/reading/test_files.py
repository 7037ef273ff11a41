"""Files as people and editors save them."""

import json
import os
import threading

import pytest
import yaml

from acm_schemas import context_ref, load
from acm_schemas.limits import MAX_FILE_BYTES, MAX_NESTING, MAX_TASKS
from acm_schemas.reading import as_goal, as_plan_set, read_data, source_line
from tests.reading.samples import CONTEXT, DOCUMENTS, GOAL, fault, faults

WRITERS = {
    "json": lambda data: json.dumps(data, indent=2, ensure_ascii=False),
    "yaml": lambda data: yaml.safe_dump(data, allow_unicode=True, sort_keys=False),
}


@pytest.mark.parametrize("syntax", WRITERS)
@pytest.mark.parametrize("name", DOCUMENTS)
@pytest.mark.parametrize("ending", [".json", ".JSON", ".yaml", ".YML", ".txt", ""])
def test_either_syntax_is_read_under_any_ending(write, syntax, name, ending):
    assert load(write(name + ending, WRITERS[syntax](DOCUMENTS[name]))).to_dict() == DOCUMENTS[name]


@pytest.mark.parametrize("syntax", WRITERS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_encodings_and_line_ends_give_the_same_document_and_digest(write, syntax, line_end, mark, encoding):
    path = write(f"c.{syntax}", (mark + WRITERS[syntax](CONTEXT).replace("\n", line_end)).encode(encoding))
    assert load(path).to_dict() == CONTEXT
    assert context_ref(path) == context_ref(CONTEXT)


def test_a_legacy_encoding_is_named_and_not_guessed(write):
    found = fault(load, write("g.yaml", "id: g\nintent: Zoë\n".encode("cp1252")), unreadable=True)
    assert (found.code, found.line, found.column) == ("bad-encoding", 2, 11)
    assert "UTF-8" in found.hint


@pytest.mark.parametrize("ending", ["json", "yaml"])
def test_json_may_have_comments_and_trailing_commas(write, ending):
    text = '// note\n{\n\t"a": [1, 2,], /* b\n c */ "u": "x://y /* z */ ,]", # d\n"e": "\\ud83d\\ude00",}\n'
    assert read_data(write(f"d.{ending}", text)) == {"a": [1, 2], "u": "x://y /* z */ ,]", "e": "😀"}


def test_a_document_pasted_with_its_code_fence(write):
    assert load(write("g.json", f"```json\n{json.dumps(GOAL)}\n```\n")).to_dict() == GOAL


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *((word, word) for word in ("on", "NO", "yes", "y", "2026-01-02", "12:30", "1_000", "0b1", "=", "1.2.3")),
        *{"010": 10, "0o10": 8, "0x1F": 31, "1e3": 1000.0, "-.5": -0.5, "+7": 7, "~": None, "": None}.items(),
        *{"TRUE": True, "False": False, "'true'": "true", '"010"': "010", "!!str 010": "010"}.items(),
        ("Note:\xa0x", "Note:\xa0x"),
        ('"a\x85b \u2028 c"', "a\x85b \u2028 c"),
    ],
)
def test_yaml_scalars_follow_version_1_2(write, written, value):
    read = read_data(write("d.yaml", f"v: {written}\n"))["v"]
    assert (read, type(read)) == (value, type(value))


def test_yaml_keys_stay_as_typed(write):
    assert list(read_data(write("d.yaml", "on: 1\n010: 2\ntrue: 3\nnull: 4\n"))) == ["on", "010", "true", "null"]


def test_yaml_anchors_merges_and_document_marks(write):
    text = "%YAML 1.2\n---\nbase: &b {x: 1, y: 2}\nmore:\n  y: 3\n  <<: [*b, {z: 4, x: 5}]\n...\n---\n"
    assert read_data(write("d.yaml", text))["more"] == {"x": 1, "y": 3, "z": 4}


@pytest.mark.parametrize(
    ("name", "text"),
    [("d.json", '{"facts": {\n"a": 1,\n"b": 2,\n"\\u0061": 3}}'), ("d.yaml", "facts:\n a: 1\n b: 2\n 'a': 3\n")],
)
def test_a_key_twice_is_named_with_both_lines(write, name, text):
    found = fault(load, write(name, text), unreadable=True)
    assert (found.code, found.path, found.line) == ("duplicate-key", "facts.a", 4)
    assert "'a'" in found.message
    assert "line 2" in found.message


def test_every_repeated_key_is_reported(write):
    found = faults(load, write("d.json", '{"a": 1, "a": 1, "b": {"c": 1, "c": 2}}'), unreadable=True)
    assert [each.path for each in found] == ["a", "b.c"]


@pytest.mark.parametrize(
    ("name", "text", "line", "column", "words"),
    [
        ("d.json", '{"a": 1\n "b": 2}', 2, 2, "comma"),
        ("d.json", "{'a': 1}", 1, 2, "double quotes"),
        ("d.json", "{\u201ca\u201d: 1}", 1, 2, "straight"),
        ("d.json", '{"a": True}', 1, 7, "spells it true"),
        ("d.json", '{"a": "C:\\dir"}', 1, 10, "backslash"),
        ("d.json", '{"a": "open\n}', 1, 7, "closing quote"),
        ("d.json", '{"a": [1,\n', 2, 1, "ends"),
        ("d.json", '{"a": 1}\n{"a": 2}', 2, 1, "after the end"),
        ("d.json", '{"a": 1 /* x', 1, 9, "never closed"),
        ("d.json", '{"a": 010}', 1, 7, "'010'"),
        ("d.json", '{"a": [,]}', 1, 8, "a value"),
        ("d.yaml", "a:\n\tb: 1\n", 2, 1, "spaces"),
        ("d.yaml", "é😀: 1\nguard: a ? b : c\n", 2, 14, "quotes"),
        ("d.yaml", "guard: !outputs.t1.ok\n", 1, 8, "quotes"),
        ("d.yaml", "guard: ! outputs.t1.ok\n", 1, 8, "quotes"),
        ("d.yaml", "a: !!python/object/apply:os.getcwd []\n", 1, 4, "tag"),
        ("d.yaml", "a: &x [*x]\n", 1, 8, "anchor"),
        ("d.yaml", "a: 1\n---\nb: 2\n", 3, 1, "more than one"),
        ("d.yaml", "a:\xa01\nb: 2\n", 1, 3, "U+00A0"),
        ("d.yaml", "a:\n  b:\xa01\n", 2, 5, "U+00A0"),
        ("d.yaml", "a:\n\xa0\xa0b: 1\n", 2, 1, "U+00A0"),
        ("d.yaml", "a: \x07\n", 1, 4, "U+0007"),
    ],
)
def test_a_syntax_error_has_its_place_and_remedy(write, name, text, line, column, words):
    found = fault(read_data, write(name, text), unreadable=True)
    assert (found.code, found.line, found.column) == ("syntax", line, column)
    assert words in str(found)
    assert source_line(found) == text.split("\n")[line - 1]


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999", "9007199254740993", "9" * 5000, '"\\ud83d"'])
def test_what_json_would_change_is_refused_with_its_path(write, number):
    found = fault(load, write("c.json", f'{{"facts":\n {{"n": [0, {number}]}}}}'))
    assert (found.code, found.path, found.line) == ("not-json", "facts.n[1]", 2)


@pytest.mark.parametrize("text", ["", " \n", "# nothing\n", "// nothing", "---\n", "null"])
def test_an_empty_file(write, text):
    assert fault(load, write("p.yaml", text), unreadable=True).code == "empty-file"


def test_a_missing_file_suggests_its_neighbour(write, tmp_path):
    write("plan.json", {})
    found = fault(load, tmp_path / "plann.json", unreadable=True)
    assert found.code == "file-not-found"
    assert "plan.json" in found.hint


@pytest.mark.parametrize("name", ["a\0b", "x" * 5000, "."])
def test_paths_that_name_no_file(name):
    assert fault(read_data, name, unreadable=True).code == "unreadable-file"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once_and_still_gives_lines(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=('{\n"tasks": 3}',), daemon=True).start()
    found = fault(load, pipe)
    assert (found.line, source_line(found)) == (2, None)


@pytest.mark.parametrize("name", ["goal.txt", "goal.md", "goal"])
@pytest.mark.parametrize("words", ["Refund order #12 today", "Urgent: refund it\nand: tell them", "- a\n- b", "42"])
def test_a_goal_file_may_hold_just_words(write, name, words):
    assert as_goal(write(name, words + "\n")).intent == words


def test_a_file_beyond_the_size_limit(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert fault(load, tmp_path / "big.json", unreadable=True).code == "too-large"


@pytest.mark.parametrize("name", ["d.json", "d.yaml"])
@pytest.mark.parametrize("opener", ["", "a: "])
def test_the_nesting_limit(write, name, opener):
    def nested(depth):
        depth -= bool(opener)
        return write(name, opener + "[" * depth + "]" * depth)

    assert read_data(nested(MAX_NESTING))
    for depth in (MAX_NESTING + 1, 100_000):
        assert fault(read_data, nested(depth), unreadable=True).code == "too-deep"


@pytest.mark.parametrize(("leaf", "levels"), [("x", 30), ("x" * 100_000, 4)], ids=["many", "long"])
def test_aliases_of_aliases_are_refused_unexpanded(write, leaf, levels):
    lines = [f"a0: &a0 {leaf}", *(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(levels))]
    assert fault(read_data, write("d.yaml", "\n".join(lines)), unreadable=True).code == "too-large"


def test_the_task_limit():
    assert fault(as_plan_set, {"tasks": [None] * (MAX_TASKS + 1)}).code == "too-large"
