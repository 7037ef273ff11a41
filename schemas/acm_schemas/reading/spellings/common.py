"""What several kinds of document share: the specification's envelope, and `name@version`."""

import re
from typing import Any

from acm_schemas.documents import API_VERSION
from acm_schemas.reading.places import Fields, Placed
from acm_schemas.reading.respell import Respeller
from acm_schemas.reading.sources import fold

ENVELOPE = ("apiVersion", "kind")

_VERSIONED = re.compile(r"(.+)@([vV]?[0-9][^@]*)")
_REFERENCE = re.compile(r"(.+)@([^@]+)")


def unwrap(fields: Fields, reader: Respeller, *kinds: str) -> None:
    """Check and remove `apiVersion` and `kind`."""
    version, place = fields.take("apiVersion")
    if version is not None and str(version).strip().lower() != API_VERSION:
        message = f"The apiVersion is {version!r}, but this version of acm-planner reads {API_VERSION}."
        reader.faults.append(place.fault("unsupported-version", message, "Correct it, or upgrade acm-planner."))
    kind, place = fields.take("kind")
    if kind is not None and fold(str(kind)) not in map(fold, kinds):
        message = f"The kind is {kind!r} where {kinds[0]!r} is expected."
        reader.faults.append(place.fault("wrong-document", message, "Correct the kind, or give the right file."))


def take_from_metadata(fields: Fields, key: str) -> Placed:
    """Take a value out of the envelope's `metadata`."""
    metadata, place = fields.get("metadata"), fields.at("metadata")
    if isinstance(metadata, dict):
        for name, value in metadata.items():
            if fold(name) == fold(key):
                fields["metadata"] = {other: item for other, item in metadata.items() if other != name} or None
                return Placed(value, place.child(name))
    return Placed(None, place)


def fill_from_metadata(fields: Fields, key: str, metadata_key: str | None = None) -> None:
    if fields.get(key) is None:
        fields.offer(key, *take_from_metadata(fields, metadata_key or key))


def version_as_text(fields: Fields, key: str) -> None:
    """`version: 2` can mean only "2". `version: 1.10` has lost a digit by now, so it stays for the model to refuse."""
    if type(fields.get(key)) is int:
        fields[key] = str(fields[key])


def split_version(name: Any, *, certain: bool = False) -> tuple[Any, str | None]:
    """`refund@v2` as name and version. Unless `certain`, an `@` before anything but a number is part of the name."""
    match = (_REFERENCE if certain else _VERSIONED).fullmatch(name) if isinstance(name, str) else None
    return (match[1], match[2]) if match else (name, None)
