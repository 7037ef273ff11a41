import ast
import inspect
import typing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.language import FUNCTIONS, language_in_brief
from acm_planner.compiler.source import Faults, read_script
from acm_planner.compiler.stubs import stubs
from acm_planner.compiler.types import schema_of_annotation, type_of_schema, type_of_value
from acm_runtime import capability
from acm_schemas import Capability


class Room(BaseModel):
    rate: Decimal = Field(description="For one night.")
    free_from: date | None
    view: Literal["sea", "yard"] = "yard"


class Hotel(BaseModel):
    rooms: list[Room]
    by_floor: dict[str, list[Room]]
    sisters: list["Hotel"]


@capability(requires="input.nights < 30", approval={"when": "input.nights > 7"}, compensation={"capability": "un-book"})
def book(nights: int, at: datetime, wake: time, stay: timedelta, tip: Decimal | None = None) -> Hotel:
    """Book a room."""


def load(text):
    """The stubs are our own text, and hold only definitions."""
    names = {}
    exec(text, names)
    return names


def test_stubs_are_python_with_the_types_of_the_tools():
    text = stubs([book.contract, Capability(name="un-book")])
    hints = typing.get_type_hints(load(text)["book"])
    hotel = typing.get_type_hints(hints.pop("return"))
    assert hints == {"nights": int, "at": datetime, "wake": time, "stay": timedelta, "tip": Decimal | None}
    (room,) = typing.get_args(hotel["rooms"])
    assert hotel["by_floor"] == dict[str, list[room]]
    assert typing.get_type_hints(room) == {"rate": Decimal, "free_from": date | None, "view": Literal["sea", "yard"]}
    for words in ("# For one night.", "Writes.", "input.nights < 30", "when input.nights > 7", "un_book undoes it"):
        assert words in text


def test_any_name_and_any_description_can_be_written():
    names = ["a-b", "a_b", "class", "sum", "math.add", "x", "x.y", "x.y.z", "crm.for", "3d print", "__init__", "検索"]
    fields = {"from": {"description": 'One\n"""two\0'}, "from_": {}, "a-b": {}, "": {}, "1": {}}
    schema = {"type": "object", "title": "None", "properties": fields, "required": ["a-b"]}
    contracts = [
        Capability(name=name, description='Ends """ \\ so"\r\nand\nso\\', input_schema=schema, output_schema=schema)
        for name in names
    ]
    tools, defined = ScriptTools(contracts), load(stubs(contracts))
    assert len(tools.by_name) == len(names)
    assert {"a_b_", "class_", "sum_", "math_add", "crm.for_", "x.y.z", "検索"} < tools.by_name.keys()
    for name, tool in tools.by_name.items():
        assert tools.find(ast.parse(name).body[0].value) is tool
        assert list(inspect.signature(eval(name, defined)).parameters) == list(tool.keys)
        assert list(tool.keys.values()) == list(fields)
    assert stubs(contracts, only=["a-b"]).count("def ") == 1
    assert "def a_b_(" in stubs(contracts, only=["a-b"])


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": ["integer", "null"]}, "int | None"),
        ({"type": "string", "nullable": True}, "str | None"),
        ({"oneOf": [{"const": "a"}, {"enum": ["b", None]}]}, "Literal['a', 'b'] | None"),
        ({"anyOf": [{"type": "number"}, {"type": "string", "format": "decimal"}]}, "Decimal"),
        ({"items": {"$ref": "#/$defs/Row"}, "$defs": {"Row": {"properties": {"a": {}}}}}, "list[Row]"),
        ({"type": "array", "items": {"$ref": "#"}}, "list[list[Any]]"),
        ({"type": "object"}, "dict[str, Any]"),
        ({"type": 7, "anyOf": "x", "$ref": "#/nowhere"}, "Any"),
    ],
)
def test_schemas_become_types(schema, expected):
    assert str(type_of_schema(schema)) == expected


def test_records_add_up_their_fields():
    parts = [{"properties": {"a": {}}, "required": ["a"]}, {"properties": {"b": {}}}]
    for kind in (type_of_schema({"allOf": parts}), type_of_value([{"a": 1}, {"a": 2, "b": 3}]).item):
        assert {name: field.is_required for name, field in kind.fields.items()} == {"a": True, "b": False}


@pytest.mark.parametrize(
    "text", ["list[str]", "Decimal", "timedelta", "Literal['a', 'b']", "date | None", "dict[str, list[float]]", "Any"]
)
def test_an_annotation_reads_back_from_its_schema(text):
    script = read_script(text)
    faults = Faults(script)
    assert str(type_of_schema(schema_of_annotation(script.tree.body[0].value, faults))) == text
    assert not faults.diagnostics


def test_the_manual_holds_what_models_are_told():
    assert language_in_brief() in (Path(__file__).parents[2] / "docs/scripts.md").read_text(encoding="utf-8")
    assert [name for name in FUNCTIONS if f"{name}(" not in language_in_brief()] == []


def test_a_description_without_a_full_stop_does_not_run_into_the_effects():
    assert '"""Get an order. Writes."""' in stubs([Capability(name="get", description="Get an order")])
