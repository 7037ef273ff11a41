"""How long `acm --help` takes beside `python -c "import typer"`. The target is at most 4 times."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 15
TARGET = 4


def seconds(command: list[str]) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return time.perf_counter() - began


def main() -> None:
    acm = shutil.which("acm", path=Path(sys.executable).parent) or "acm"
    commands = {
        "import typer": [sys.executable, "-c", "import typer"],
        "acm --help": [acm, "--help"],
        "acm run --help": [acm, "run", "--help"],
        "acm --version": [acm, "--version"],
    }
    rounds = [{name: seconds(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    best = {name: min(timings[name] for timings in rounds) for name in commands}
    for name, taken in best.items():
        print(f"{name:<16}{taken * 1000:6.0f} ms  {taken / best['import typer']:5.2f}x")
    met = best["acm --help"] <= TARGET * best["import typer"]
    print(f"Target, at most {TARGET}x: {'met' if met else 'NOT met'}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
