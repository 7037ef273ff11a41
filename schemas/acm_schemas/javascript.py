"""Digests as the reference implementation computes them, which is over JavaScript's `JSON.stringify`."""

import hashlib
import re
import struct
from typing import Any

from acm_schemas.canonical import canonical_json

_ARRAY_INDEX = re.compile("0|[1-9][0-9]{0,9}")
_LAST_ARRAY_INDEX = 2**32 - 2
_FNV_OFFSETS = (0x811C9DC5, 0xA2CA53C9, 0x3B2C1F7D, 0xF5E8D4B1)
_FNV_PRIME = 0x01000193


def stringify(value: Any) -> str:
    """`JSON.stringify`. It differs from RFC 8785 only in the order of keys."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{stringify(key)}:{stringify(value[key])}" for key in sorted(value, key=_rank)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(stringify, value)) + "]"
    return canonical_json(value).decode()


def _rank(key: str) -> int:
    """Keys that are array indexes come first, in rising order; the rest stay as they were written."""
    return min(int(key), _LAST_ARRAY_INDEX + 1) if _ARRAY_INDEX.fullmatch(key) else _LAST_ARRAY_INDEX + 1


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
