"""Our zip writer, read back by the standard library."""

import io
import random
import zipfile

from acm_runtime.audit.archives import zipped
from acm_runtime.journal.lines import File, Lines


def test_empty_small_and_long_files_read_back_whole_and_in_order():
    noise = random.Random(0).randbytes(100_000)
    lines = [f"line {number}" for number in range(20_000)]
    files = {"b/empty": File(), "a/small": File(b"one", b"two"), "noise": File(noise), "long": Lines(lines).as_file()}
    with zipfile.ZipFile(io.BytesIO(data := zipped(files))) as archive:
        assert archive.testzip() is None
        assert [(name, archive.read(name)) for name in archive.namelist()] == [
            ("b/empty", b""),
            ("a/small", b"onetwo"),
            ("noise", noise),
            ("long", "\n".join([*lines, ""]).encode()),
        ]
    assert len(data) < len(noise) + files["long"].size / 2
