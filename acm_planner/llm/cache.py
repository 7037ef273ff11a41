"""Replies and embeddings kept on disk, one JSON file each, so that processes can share a folder without locks."""

import json
from pathlib import Path
from typing import Any

from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError
from acm_schemas.system.files import replace_file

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
            self._folder.mkdir(parents=True, exist_ok=True)
            replace_file(self._folder / f"{digest(key)}.json", json.dumps(value).encode())
        except OSError as error:
            message = f"The model cache cannot be written: {error.strerror}."
            raise UsageError.of(
                "bad-cache", message, "Name a writable folder.", file=str(self._folder.parent)
            ) from None
