"""Replies and embeddings kept on disk, one JSON file each, so that processes can share a folder without locks."""

import json
import uuid
from pathlib import Path
from typing import Any

from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError

_FORMAT = "v1"


class Cache:
    """With no folder it keeps nothing."""

    def __init__(self, folder: str | Path | None) -> None:
        self._folder = None if folder is None else Path(folder).expanduser() / _FORMAT

    def get(self, key: Any) -> Any:
        if self._folder is None:
            return None
        try:
            return json.loads((self._folder / f"{digest(key)}.json").read_bytes())
        except (OSError, ValueError):  # A damaged entry is asked for again, and replaced.
            return None

    def put(self, key: Any, value: Any) -> None:
        if self._folder is None:
            return
        try:
            write_whole(self._folder / f"{digest(key)}.json", json.dumps(value))
        except OSError as error:
            message = f"The model cache cannot be written: {error.strerror}."
            raise UsageError.of(
                "bad-cache", message, "Name a writable folder.", file=str(self._folder.parent)
            ) from None


def write_whole(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
