"""The lines of a ledger or a like record, which a large run has by the hundred thousand."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from mmap import mmap

UNPACKED_LINES = 8192
BLOCK_LINES = 512


class Lines:
    """A list of lines that only grows. Beyond `UNPACKED_LINES`, the oldest are kept compressed, a block at a time."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._blocks: list[mmap] = []
        self._packed_bytes = 0
        rest = iter(lines)
        self._recent = list(islice(rest, UNPACKED_LINES))
        for line in rest:
            self.append(line)

    def __len__(self) -> int:
        return len(self._blocks) * BLOCK_LINES + len(self._recent)

    def __iter__(self) -> Iterator[str]:
        return chain(chain.from_iterable(map(_unpacked, self._blocks)), self._recent)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Lines | list) else NotImplemented

    def append(self, line: str) -> None:
        self._recent.append(line)
        if len(self._recent) > UNPACKED_LINES:
            data = _joined(self._recent[:BLOCK_LINES])
            self._blocks.append(_packed(data))
            self._packed_bytes += len(data)
            del self._recent[:BLOCK_LINES]

    def since(self, first: int) -> list[str]:
        """The lines from number `first` on, counted from 0."""
        if (recent := first - len(self._blocks) * BLOCK_LINES) >= 0:
            return self._recent[recent:]
        block, within = divmod(first, BLOCK_LINES)
        return [*islice(chain.from_iterable(map(_unpacked, self._blocks[block:])), within, None), *self._recent]

    def drain(self) -> Iterator[str]:
        """Each line, with every block freed once it has been read. Nothing else may use the list afterwards."""
        while self._blocks:
            yield from _unpacked(self._blocks.pop(0))
        recent, self._recent = self._recent, []
        yield from recent

    def as_file(self) -> "File":
        """Each line with a newline after it."""
        if not self._blocks and len(self._recent) <= BLOCK_LINES:
            return File(_joined(self._recent))
        blocks = range(0, len(self._recent), BLOCK_LINES)
        rest = [_joined(self._recent[start : start + BLOCK_LINES]) for start in blocks]
        return File(*rest, packed=self._blocks, packed_bytes=self._packed_bytes)


class File:
    """The bytes of a file in pieces, so that a long one is never in memory whole. The `packed` ones come first."""

    def __init__(self, *pieces: bytes, packed: Iterable[mmap] = (), packed_bytes: int = 0) -> None:
        self._pieces, self._packed = pieces, tuple(packed)
        self.size = packed_bytes + sum(map(len, pieces))

    def __iter__(self) -> Iterator[bytes]:
        return chain(map(zlib.decompress, self._packed), self._pieces) if self._packed else iter(self._pieces)


def _joined(lines: list[str]) -> bytes:
    return "\n".join([*lines, ""]).encode()


def _packed(data: bytes) -> mmap:
    """In pages of its own. Once freed they can hold objects, which a gap in the C heap cannot."""
    compressed = zlib.compress(data, 1)
    block = mmap(-1, len(compressed))
    block.write(compressed)
    return block


def _unpacked(block: mmap) -> list[str]:
    return zlib.decompress(block).decode().split("\n")[:-1]
