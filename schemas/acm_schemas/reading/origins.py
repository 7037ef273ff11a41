"""Which file a document came from. It is kept beside the document, so that it takes no part in equality or digests."""

import weakref
from collections.abc import Iterable

from acm_schemas.diagnostics import Diagnostic, path_segments
from acm_schemas.documents import Document, Plan, PlanSet
from acm_schemas.reading.places import Placed, place_of

_OF_KEYS = ("unknown-argument", "unused-parameter")
_ORIGINS: dict[int, Placed] = {}


def remember(document: Document, origin: Placed | None) -> None:
    if origin is not None and origin.place.source is not None:
        _ORIGINS[id(document)] = origin
        weakref.finalize(document, _ORIGINS.pop, id(document), None)


def origin_of(document: object) -> Placed | None:
    return _ORIGINS.get(id(document))


def located(diagnostics: Iterable[Diagnostic], document: object) -> list[Diagnostic]:
    origin = origin_of(document)
    if origin is None:
        return list(diagnostics)
    return [fault if fault.file else _marked(fault, document, origin) for fault in diagnostics]


def _marked(fault: Diagnostic, document: object, origin: Placed) -> Diagnostic:
    segments = path_segments(fault.path)
    is_bare = isinstance(document, Plan) or (isinstance(document, PlanSet) and len(document.plans) == 1)
    if is_bare and segments and segments[0] not in origin.value:  # A path within the only plan.
        segments = ("plans", 0, *segments)
    return place_of(origin, segments).mark(fault, of_key=fault.code in _OF_KEYS)
