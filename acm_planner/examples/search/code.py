"""Repair a function until its tests pass. With no --model, the edits are changes of one operator."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from acm_planner.domains import Code, EditRequest, prompt_editor
from acm_planner.examples.search.common import start
from acm_planner.llm.text import TextModel
from acm_schemas.diagnostics import UsageError

SOURCE = """\
def span(numbers):
    return max(numbers) + min(numbers)


def is_adult(age):
    return age > 18
"""
TESTS = """\
from solution import is_adult, span


def test_span():
    assert span([3, 9, 4]) == 6


def test_is_adult():
    assert is_adult(18) and not is_adult(17)
"""
_SWAPS = {"+": "-", "-": "+", ">": ">=", ">=": ">", "<": "<=", "<=": "<", "==": "!=", "!=": "=="}


def swap_an_operator(request: EditRequest) -> list[str]:
    source = request.source
    operators = re.finditer(r"(?<= )(?:[<>]=?|[=!]=|[+-])(?= )", source) if request.failures else ()
    return [source[: found.start()] + _SWAPS[found[0]] + source[found.end() :] for found in operators]


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        raise UsageError.of("unreadable-file", f"It cannot be read: {error}.", file=str(path)) from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, help="your own Python file, which is left as it is")
    parser.add_argument("tests", nargs="*", type=Path, help="its test files")
    parser.add_argument("--model", help="ollama:NAME or openai:NAME")
    parser.add_argument("--iterations", type=int, default=Code.config.iterations)
    options = parser.parse_args()
    editor = prompt_editor(TextModel(options.model)) if options.model else swap_an_operator
    if options.source:
        tests = {path.name: _text(path) for path in options.tests}
        code = Code(_text(options.source), filename=options.source.name, tests=tests, editor=editor)
    else:
        code = Code(SOURCE, tests={"test_solution.py": TESTS}, editor=editor)
    best = code.search(replace(code.config, iterations=options.iterations)).best.env
    print(best.source)
    print(f"Passed: {best.trial().passed}. Failed: {len(best.trial().failures)}.")


if __name__ == "__main__":
    start(main)
