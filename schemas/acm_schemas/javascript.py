"""JavaScript's order of keys, and the digests that the reference implementation takes of `JSON.stringify`."""

import hashlib
import re
import struct
from collections.abc import Mapping
from typing import Any

from acm_schemas.canonical import canonical_json

ARRAY_INDEX = re.compile("0|[1-9][0-9]{0,9}")
_FNV_OFFSETS = (0x811C9DC5, 0xA2CA53C9, 0x3B2C1F7D, 0xF5E8D4B1)
_FNV_PRIME = 0x01000193


def stringify(value: Any) -> str:
    """`JSON.stringify`. It differs from RFC 8785 only in the order of keys."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{stringify(key)}:{stringify(value[key])}" for key in own_keys(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(stringify, value)) + "]"
    return canonical_json(value).decode()


def own_keys(value: Mapping[str, Any]) -> list[str]:
    """JavaScript lists keys that look like indexes first, in numeric order. The rest stay as they were written."""
    last = 2**32 - 1
    return sorted(value, key=lambda key: min(int(key), last) if ARRAY_INDEX.fullmatch(key) else last)


def sha256_hex(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def fnv_hex(text: str) -> str:
    """Four lanes of 32-bit FNV-1a over UTF-16 units."""
    encoded = text.encode("utf-16-le")
    units = struct.unpack(f"<{len(encoded) // 2}H", encoded)
    lanes = []
    for lane in _FNV_OFFSETS:
        for unit in units:
            lane = (lane ^ unit) * _FNV_PRIME & 0xFFFFFFFF
        lanes.append(f"{lane:08x}")
    return "".join(lanes)
