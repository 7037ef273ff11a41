"""From files and dicts, as people write them, to documents.

bytes (`text`) -> data (`json_text`, `yaml_text`, `sources`) -> our spelling (`respell`, `spellings`) -> a model
(`models`). Each value remembers where it was written (`places`), but lines are counted only once there is a fault.

A file that cannot be read or parsed raises `UsageError`; a document with faults raises `AcmError` with all of them.
"""

from acm_schemas.reading.bundle_files import is_bundle, read_bundle_files
from acm_schemas.reading.entry import (
    ContextSource,
    as_catalogue,
    as_context,
    as_document,
    as_goal,
    as_plan_set,
    bundled_context,
    dump,
    load,
    locate,
    parsed_context,
    read_data,
)
from acm_schemas.reading.salvage import FaultyDocument
from acm_schemas.reading.sources import source_line

__all__ = [
    "ContextSource",
    "FaultyDocument",
    "as_catalogue",
    "as_context",
    "as_document",
    "as_goal",
    "as_plan_set",
    "bundled_context",
    "dump",
    "is_bundle",
    "load",
    "locate",
    "parsed_context",
    "read_bundle_files",
    "read_data",
    "source_line",
]
