"""Importing a user's tools from a Python file or a module name.

A file is imported as Python would run it, with its folder first on the path, and only once while its text is unchanged.
"""

import importlib
import importlib.util
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from acm_schemas.canonical import digest_bytes
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError
from acm_schemas.reading.text import unreadable

_lock = threading.RLock()
_loaded: dict[Path, tuple[bytes, ModuleType]] = {}
_folders_by_module: dict[str, Path] = {}  # The top-level names that were imported from a folder of tools.


class _SourceOnlyLoader(SourceFileLoader):
    """Cached bytecode misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def import_file(given: Path) -> ModuleType:
    path = given.resolve()
    try:
        text = path.read_bytes()
    except OSError as error:
        raise unreadable(given, error) from None
    with _lock:
        known_text, module = _loaded.get(path) or (text, _already_imported(path))
        if module is None or known_text != text:
            with _reporting(str(given), path.parent):
                module = _execute(path)
        _loaded[path] = (text, module)
        return module


def import_name(name: str) -> ModuleType:
    """The working folder counts, as it does for `python -m`."""
    with _lock, _reporting(name, Path.cwd()), _importing_from(Path.cwd()):
        return importlib.import_module(name)


def _already_imported(path: Path) -> ModuleType | None:
    for name, module in list(sys.modules.items()):
        if name.rpartition(".")[2] in (path.stem, path.parent.name, "__main__") and _file_of(module) == path:
            return module
    return None


def _file_of(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file).resolve() if isinstance(file, str) else None


def _execute(path: Path) -> ModuleType:
    place = path.parent if path.stem == "__init__" else path.with_suffix("")
    root = next(folder for folder in place.parents if not (folder / "__init__.py").is_file())
    name = ".".join(place.relative_to(root).parts)
    with _importing_from(place.parent), _importing_from(root):
        if _is_taken(name.partition(".")[0], root) or "." in place.name:
            name = "acm_tools_" + digest_bytes(bytes(path))[-12:]
        elif "." in name:
            importlib.import_module(name.rpartition(".")[0])
            if path not in _loaded and (imported_by_package := _already_imported(path)):
                return imported_by_package
        loader = _SourceOnlyLoader(name, str(path))
        spec = importlib.util.spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        return module


def _is_taken(name: str, folder: Path) -> bool:
    if name in sys.modules:
        return not _lies_in(sys.modules[name], name, folder)
    return name in sys.stdlib_module_names


def _lies_in(module: ModuleType, name: str, folder: Path) -> bool:
    if file := _file_of(module):
        return file in (folder / f"{name}.py", folder / name / "__init__.py")
    return str(folder / name) in getattr(module, "__path__", ())


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Two folders may each have a `helpers.py`, and each must get its own."""
    for name, home in list(_folders_by_module.items()):
        if home != folder and ((folder / f"{name}.py").is_file() or (folder / name).is_dir()):
            del _folders_by_module[name]
            for stale in [key for key in sys.modules if key.partition(".")[0] == name]:
                del sys.modules[stale]
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # For imports inside functions; last, where it shadows nothing.
        for name in sys.modules.keys() - before:
            if "." not in name and _lies_in(sys.modules[name], name, folder):
                _folders_by_module[name] = folder


@contextmanager
def _reporting(source: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except AcmError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError([_import_fault(source, folder, error)]) from error


def _import_fault(source: str, folder: Path, error: BaseException) -> Diagnostic:
    if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
        hint = "Give a Python file, an importable module, or a YAML or JSON tool file."
        return Diagnostic("unknown-tool-source", f"There is no file or module {source!r}.", hint)
    hint = "Install that module, or correct the import." if isinstance(error, ImportError) else "Correct that line."
    if isinstance(error, NameError):
        hint = "Correct that line. If this file is a script that calls tools, give it as the plan, not among the tools."
    if isinstance(error, SystemExit):
        hint = 'Put the script\'s own work under `if __name__ == "__main__":`.'
    cause = error.msg if isinstance(error, SyntaxError) else error
    message = f"Importing the tools failed with {type(error).__name__}: {cause}"
    if isinstance(error, SyntaxError):
        return Diagnostic("import-failed", message, hint, file=error.filename, line=error.lineno, column=error.offset)
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if Path(f.filename).is_relative_to(folder) and "site-packages" not in f.filename]
    last = (own or frames)[-1]
    return Diagnostic("import-failed", message, hint, file=last.filename, line=last.lineno)
