"""Monty's extension module, imported when it is first needed, and once more in each forked child.

The module keeps threads and an event queue for the whole process. A child has lost the threads and shares the queue, so
using or even freeing what it inherited would hang or crash its parent.
"""

import importlib
import importlib.util
import os
import shutil
import tempfile
from types import ModuleType

_NAME = "pydantic_monty._monty"
_by_process: dict[int, ModuleType] = {}


def monty() -> ModuleType:
    """The module for this process. Its first call must not race with another."""
    if os.getpid() not in _by_process:
        module = importlib.import_module(_NAME)
        _by_process[os.getpid()] = _fresh_copy(module) if _by_process else module
    return _by_process[os.getpid()]


def _fresh_copy(module: ModuleType) -> ModuleType:
    """A library that is loaded from another file has its own globals."""
    with tempfile.TemporaryDirectory(prefix="acm-") as folder:
        spec = importlib.util.spec_from_file_location(_NAME, shutil.copy(str(module.__file__), folder))
        assert spec and spec.loader
        copy = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(copy)
    return copy


def never_free(inherited: object) -> None:
    """Keep an object even through the interpreter's exit."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
