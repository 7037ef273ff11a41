"""A bundle's files as one zip file.

The standard library's writer takes longer over a short run's bundle than the run itself does. A bundle has few files,
with ASCII names, and is far below 4 GiB, so the plain form of the format (APPNOTE 4.3) is all that it needs.
"""

import struct
import time
import zlib
from collections.abc import Mapping

from acm_runtime.journal.lines import File
from acm_schemas.limits import INFLATION_FREE_BYTES, MAX_INFLATION

_LEAST_TO_DEFLATE = 8192
_STORED, _DEFLATED = 0, 8
_VERSION, _MADE_ON_UNIX, _FILE_MODE = 20, 3 << 8, 0o100644 << 16
# What a file's own header and its line in the directory have in common, from the version needed to the extra length.
_DESCRIPTION = struct.Struct("<5H3L2H")
_DIRECTORY_START = b"PK\x01\x02" + struct.pack("<H", _MADE_ON_UNIX | _VERSION)
_DIRECTORY_END = struct.Struct("<3H2L")
_END = struct.Struct("<4s4H2LH")


def zipped(files: Mapping[str, File]) -> bytes:
    """Replay takes a zip that inflates too much for a bomb. Then the smallest file that mends that is left plain."""
    archive, size = _zipped(files, None), sum([file.size for file in files.values()])
    if size <= max(INFLATION_FREE_BYTES, MAX_INFLATION * len(archive)):
        return archive
    large_enough = (name for name in files if MAX_INFLATION * files[name].size >= size)
    return _zipped(files, min(large_enough, key=lambda name: files[name].size))


def _zipped(files: Mapping[str, File], plain: str | None) -> bytes:
    (clock, day), offset = _dos_time(), 0
    members, directory = list[bytes](), list[bytes]()
    for name, file in files.items():
        method = _DEFLATED if name != plain and file.size >= _LEAST_TO_DEFLATE else _STORED
        data, checksum = _deflated(file) if method else (whole := b"".join(file), zlib.crc32(whole))
        path = name.encode("ascii")
        description = _DESCRIPTION.pack(_VERSION, 0, method, clock, day, checksum, len(data), file.size, len(path), 0)
        members += (header := b"PK\x03\x04" + description + path), data
        directory.append(_DIRECTORY_START + description + _DIRECTORY_END.pack(0, 0, 0, _FILE_MODE, offset) + path)
        offset += len(header) + len(data)
    end = _END.pack(b"PK\x05\x06", 0, 0, len(files), len(files), sum(map(len, directory)), offset, 0)
    return b"".join([*members, *directory, end])


def _deflated(file: File) -> tuple[bytes, int]:
    """A piece at a time, with the checksum of the whole."""
    compressor, pieces, checksum = zlib.compressobj(wbits=-zlib.MAX_WBITS), [], 0
    for piece in file:
        pieces.append(compressor.compress(piece))
        checksum = zlib.crc32(piece, checksum)
    return b"".join([*pieces, compressor.flush()]), checksum


def _dos_time() -> tuple[int, int]:
    year, month, day, hour, minute, second = time.localtime()[:6]
    return hour << 11 | minute << 5 | second // 2, min(max(year - 1980, 0), 127) << 9 | month << 5 | day
