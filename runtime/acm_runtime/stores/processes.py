"""Naming a process in a store, so that others can tell whether it still lives."""

import json
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from pydantic_core import to_json

from acm_runtime.stores.records import new_token


@dataclass(frozen=True, slots=True)
class Process:
    """`machine` and `birth` tell it from a later process with the same pid. Only Linux gives them."""

    token: str
    pid: int
    host: str
    machine: str | None
    birth: str | None

    @classmethod
    def current(cls) -> Self:
        return cls(new_token(), os.getpid(), socket.gethostname(), _machine(), _birth(os.getpid()))

    @classmethod
    def program(cls, pid: int) -> Self:
        """One that a tool has started. It gives the store no sign of life, so it has no token."""
        return cls("", pid, socket.gethostname(), _machine(), _birth(pid))

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_text(self) -> str:
        return to_json(self).decode()

    def is_running(self) -> bool | None:
        """What the operating system says, or None if it cannot tell, as of a process on another machine."""
        if self.machine is None or self.machine != _machine():
            return None
        if (birth := _birth(self.pid)) is not None:
            return birth == self.birth
        try:
            os.kill(self.pid, 0)  # /proc may hide the processes of other users.
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
        return None

    def __str__(self) -> str:
        return f"{self.pid}@{self.host}"


@cache
def _machine() -> str | None:
    """This boot of this kernel, and the container in it."""
    with suppress(OSError):
        return (
            f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{Path('/proc/self/ns/pid').stat().st_ino}"
        )
    return None


def _birth(pid: int) -> str | None:
    with suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return "ended" if state == b"Z" else fields[18].decode()
    return None
