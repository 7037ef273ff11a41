"""A list of records that a large run has by the hundred thousand, and seldom reads again."""

import pickle
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import Generic, TypeVar

T = TypeVar("T")

UNPACKED_ITEMS = 16_384
BLOCK_ITEMS = 256


class PackedList(Generic[T]):
    """It only grows. Beyond `UNPACKED_ITEMS`, the oldest are kept compressed, and reading those gives copies.

    The packed bytes never leave this object, so nothing from outside is ever unpickled.
    """

    def __init__(self) -> None:
        self._blocks: list[bytes] = []
        self._packed = 0
        self._recent: list[T] = []

    def __len__(self) -> int:
        return self._packed + len(self._recent)

    def __iter__(self) -> Iterator[T]:
        return self.since(0)

    def __getitem__(self, position: int) -> T:
        return self._recent[position - self._packed] if position >= self._packed else next(self.since(position))

    def append(self, item: T) -> None:
        self._recent.append(item)
        if len(self._recent) > UNPACKED_ITEMS:
            self._blocks.append(zlib.compress(pickle.dumps(self._recent[:BLOCK_ITEMS], pickle.HIGHEST_PROTOCOL), 1))
            self._packed += BLOCK_ITEMS
            del self._recent[:BLOCK_ITEMS]

    def since(self, first: int) -> Iterator[T]:
        """The items from number `first` on, counted from 0."""
        if first >= self._packed:
            return iter(self._recent[first - self._packed :])
        block, within = divmod(first, BLOCK_ITEMS)
        unpacked = (pickle.loads(zlib.decompress(packed)) for packed in self._blocks[block:])
        return chain(islice(chain.from_iterable(unpacked), within, None), self._recent)
