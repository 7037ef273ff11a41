"""What every benchmark needs: the outside data, fair timing and a table."""

import importlib
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_path(*parts: str) -> Path:
    """A file or folder under `../shared`. Exits with a message when it is absent."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        raise SystemExit(f"This benchmark reads {path}, which is not there.")
    return path


def best_times(
    contenders: Mapping[str, Callable[[], object]], *, rounds: int = 5, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """Each contender's shortest time in seconds. They take turns, so that load on the machine hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            started = clock()
            work()
            best[name] = min(best[name], clock() - started)
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, followed by an empty line."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)


def shared_module(name: str, *folder: str) -> Any:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(shared_path(*folder)))
    return importlib.import_module(name)
