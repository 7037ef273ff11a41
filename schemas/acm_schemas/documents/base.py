"""What all documents share."""

from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
)
from pydantic.alias_generators import to_camel


def _whole_as_int(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _boolean_as_object(schema: Any) -> Any:
    return {} if schema is True else {"not": {}} if schema is False else schema


JsonSchema = Annotated[
    dict[str, Any], BeforeValidator(_boolean_as_object, json_schema_input_type=dict[str, Any] | bool)
]
Name = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1)]
Amount = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0), AfterValidator(_whole_as_int)]
Seconds = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0), AfterValidator(_whole_as_int)]

METADATA = "Anything descriptive. It never changes a run."
PINNED = "The version that the capability's contract must have."


class Document(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", frozen=True, defer_build=True
    )

    always_written: ClassVar[frozenset[str]] = frozenset()

    def model_post_init(self, _: Any, /) -> None:
        if self.always_written:
            self.__pydantic_fields_set__.update(self.always_written)

    def to_dict(self) -> dict[str, Any]:
        """The file form: the fields that were stated, and no defaults."""
        return self.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
