"""JSON Schemas of Python types: self-contained, and the same in every process."""

import dataclasses
import sys
import typing
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import typing_extensions
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import CoreSchema

from acm_schemas.documents import JsonSchema
from acm_schemas.quantities import DECIMAL
from acm_schemas.subschemas import HOLD_DATA, KEYED_BY_NAME, SENSITIVE

T = TypeVar("T")

_DEFINITIONS = "#/$defs/"


class _SensitiveMark:
    """`Sensitive[str]`, or `Annotated[str, Sensitive]`, is a `str` whose schema has `"x-sensitive": true`."""

    def __class_getitem__(cls, kind: Any) -> Any:
        return Annotated[kind, cls]

    @classmethod
    def __get_pydantic_core_schema__(cls, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return handler(Any if kind is cls else kind)

    @staticmethod
    def __get_pydantic_json_schema__(schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchema:
        return {**handler(schema), SENSITIVE: True}


if TYPE_CHECKING:
    Sensitive: TypeAlias = Annotated[T, _SensitiveMark]
else:  # As metadata, the alias would be ignored without a word, and the value left in the clear.
    Sensitive = _SensitiveMark


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = GenerateJsonSchema.ignored_warning_kinds | {"non-serializable-default"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> JsonSchema:
        """pydantic writes a Decimal as any other text, which would then be compared as text."""
        written = super().decimal_schema(schema)
        for branch in written.get("anyOf", [written]):
            if branch.get("type") == "string":
                branch["format"] = DECIMAL
        return written

    def encode_default(self, dft: Any) -> Any:
        encoded = super().encode_default(dft)
        # A set's order follows the process's hash seed.
        return sorted(encoded, key=repr) if isinstance(dft, set | frozenset) else encoded


def adapter_for(annotation: Any, names: dict[str, Any]) -> TypeAdapter[Any]:
    """`names` resolves the string annotations of classes that were defined inside a function."""
    if sys.version_info < (3, 12):
        _admit_typed_dicts(annotation, names, set())
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    adapter.rebuild(_types_namespace=names)
    return adapter


def schema_of(adapter: TypeAdapter[Any], mode: Literal["validation", "serialization"]) -> JsonSchema:
    """The schema with its definitions written in place, so that only a recursive type keeps a `$ref`."""
    schema = adapter.json_schema(mode=mode, schema_generator=_Generator)
    definitions = schema.pop("$defs", {})
    recursive: dict[str, JsonSchema] = {}

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        expanded = {key: expand_keyword(key, value, inside) for key, value in node.items() if key != "discriminator"}
        if node.get("format") == "password" and node.get("writeOnly"):
            expanded[SENSITIVE] = True  # pydantic's SecretStr
        name = node.get("$ref", "").removeprefix(_DEFINITIONS)
        if name in inside and name not in recursive:
            recursive[name] = {}
            recursive[name] = expand(definitions[name], (name,))
        elif name in definitions and name not in inside:
            del expanded["$ref"]
            return expand(definitions[name], (*inside, name)) | expanded
        return expanded

    def expand_keyword(keyword: str, value: Any, inside: tuple[str, ...]) -> Any:
        if keyword in KEYED_BY_NAME:
            return {name: expand(member, inside) for name, member in value.items()}
        return value if keyword in HOLD_DATA else expand(value, inside)

    whole: JsonSchema = expand(schema, ())
    return whole | {"$defs": recursive} if recursive else whole


def _admit_typed_dicts(annotation: Any, names: dict[str, Any], seen: set[type]) -> None:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`, so each one within reach is given a twin."""
    for argument in get_args(annotation):
        _admit_typed_dicts(argument, names, seen)
    kind = get_origin(annotation) or annotation
    if not isinstance(kind, type) or kind in seen or hasattr(kind, "__get_pydantic_core_schema__"):
        return
    if not (typing_extensions.is_typeddict(kind) or dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")):
        return
    seen.add(kind)
    home = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    fields = typing.get_type_hints(kind, localns={**names, **home, kind.__name__: kind}, include_extras=True)
    for field in fields.values():
        _admit_typed_dicts(field, names, seen)
    if typing.is_typeddict(kind):
        _attach_twin(kind, fields)


def typed_dict(name: str, fields: dict[str, Any]) -> Any:
    return typing_extensions.TypedDict(name, fields)  # type: ignore[operator]


def _attach_twin(original: Any, fields: dict[str, Any]) -> None:
    def marked(name: str, annotation: Any) -> Any:
        stated = get_origin(annotation) in (typing.Required, typing.NotRequired)
        return annotation if stated or name in original.__required_keys__ else typing.NotRequired[annotation]

    twin = typed_dict(original.__name__, {name: marked(name, annotation) for name, annotation in fields.items()})
    twin.__doc__ = original.__doc__
    original.__get_pydantic_core_schema__ = staticmethod(lambda _, handler: handler.generate_schema(twin))
