"""Changing a file that other processes may be reading or changing too."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path


def replace_file(path: Path, data: bytes, *, private: bool = False, durable: bool = False) -> None:
    """Write all at once, so that a reader, or a full disk, finds the old file or the new one and never a part.

    A link is followed, and a file keeps its permissions. A new `private` one is its owner's alone. A `durable` one is
    on the disk before it takes the old one's place.
    """
    final = path.resolve() if path.is_symlink() else path
    draft = final.with_name(f".acm-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if final.exists():
            draft.chmod(final.stat().st_mode)
        draft.replace(final)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process or thread is changing `path`. A process that dies lets go.

    The file itself is about to be replaced, so the lock is on its folder, which leaves nothing behind. Where a folder
    cannot be locked, as on Windows and NFS, it is on `NAME.lock` beside the file.
    """
    final = path.resolve()
    with ExitStack() as held:
        if not _lock_folder(final.parent, held):
            from filelock import FileLock

            held.enter_context(FileLock(f"{final}.lock"))
        yield


def _lock_folder(folder: Path, held: ExitStack) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        return False
    held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # Closing is not enough if a child was forked meanwhile.
    return True


def file_stamp(path: Path) -> tuple[int, ...]:
    """Differs once the file has been changed or replaced. It is empty if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
