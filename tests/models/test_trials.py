"""With `try_reads`, candidates are previewed, and repaired from the shapes of what their reads gave."""

import pytest

from acm_planner import plan
from acm_planner.planning.strategies.direct.shapes import shape_of
from acm_runtime import FatalError, capability
from tests.models.server import emit_plan


@capability(side_effects=False)
def list_files():
    return {"entries": [{"path": "secret-a.tmp", "size": 7191}, {"path": "secret-b.txt", "size": 8}]}


@capability(side_effects=False)
async def find_owner():
    raise FatalError("secret-c has no owner")


@capability
def delete_file(path: str) -> None:
    raise AssertionError("No write may be made.")


def deleting(test):
    return f"for entry in list_files()['entries']:\n    if {test}:\n        delete_file(entry['path'])"


RIGHT = deleting("entry['path'].endswith('.tmp')")


def tried(model, **options):
    tools = [list_files, find_owner, delete_file]
    return plan("Delete the temporary files", tools=tools, strategy="direct", model=model, try_reads=True, **options)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (RIGHT.replace("entries", "files"), "line 1: When its reads were tried"),
        (deleting("int(entry['path']) > 0"), "ValueError"),
        ("delete_file(one(list_files()['entries'])['path'])", "several items"),
        ("list_files()\nfind_owner()", "line 2: When its reads were tried, the call of find_owner failed"),
    ],
)
def test_a_failure_is_repaired_from_shapes_and_never_values(server, ollama, wrong, told):
    server.will(emit_plan(wrong), emit_plan(RIGHT))
    plans = tried(ollama(), candidates=1)
    assert [one.metadata.get("source") for one in plans.plans] == [RIGHT, None]
    repair = server.seen[1].prompt
    assert told in repair and '{"entries": list[{"path": str, "size": int}]}' in repair
    assert "secret" not in repair and "7191" not in repair


def test_agreement_on_the_writes_counts_most_and_disagreement_is_shown(server, ollama):
    server.will(*map(emit_plan, (deleting("entry['size'] > 0"), RIGHT, deleting("'.tmp' in entry['path']"))))
    plans = tried(ollama(), candidates=3)
    assert plans.chosen.metadata["source"] == RIGHT
    (note,) = plans.planner["notes"]
    assert "would make 1 write, and another would make 2 writes, with delete_file(path='secret-b.txt')" in note


def test_a_script_that_is_never_mended_is_kept_with_a_note(server, ollama):
    server.will(emit_plan("find_owner()"))
    plans = tried(ollama(), candidates=1)
    assert plans.chosen.id == "plan-a" and "would fail at line 1" in plans.planner["notes"][0]


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        ({"ann@example.com": 3}, "dict[str, int]"),
        ({"ann": {"age": 3}, "bob": {"age": 4}}, 'dict[str, {"age": int}]'),
        (
            [{"due": "2031-03-04"}, {"due": None, "tags": []}],
            'list[{"due": str (ISO date) | None, "tags"?: list (empty)}]',
        ),
        ('{"ok": true}', 'str (JSON of {"ok": bool})'),
    ],
)
def test_a_shape_holds_no_data(value, shape):
    assert shape_of([value]) == shape
