"""The scripts in a model's reply: in tool calls, in calls written out as text, in a fenced block, or bare."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent
from typing import Any

from acm_planner.llm.exchange import Reply
from acm_planner.llm.structured import json_values, without_thinking
from acm_planner.planning.strategies.direct.prompts import MORE_TOOLS, TOOL
from acm_schemas.diagnostics import AcmError

_BLOCK = re.compile(r"^([ \t]*)(`{3,}|~{3,})[ \t]*(\w*)[^\n]*\n(.*?)^\1\2[ \t\r]*$", re.MULTILINE | re.DOTALL)
_ASKS_FOR_MORE = re.compile(rf"^\s*{MORE_TOOLS}\((.*)\)", re.MULTILINE)


def scripts_in(reply: Reply) -> list[str]:
    """Raises `AcmError` if there is none. A script that may be cut short is none, since its start would compile."""
    text = without_thinking(reply.text)
    if not text:
        raise AcmError.of("empty-reply", "The reply holds no answer.")
    if len(blocks := _blocks(text)) > 1:
        raise AcmError.of("many-scripts", "The reply has several blocks of code.", "Give the script as one block.")
    if not blocks and not reply.cut_off and _is_script(text):
        return [text + "\n"]
    if scripts := blocks or [_unfenced(script) for script in _scripts(list(json_values(text)))]:
        return list(dict.fromkeys(scripts))
    if reply.cut_off:
        raise AcmError.of("cut-off", "The reply reached its limit of tokens before it ended.")
    raise AcmError.of("no-script", "The reply holds no script.", f"Give Python code, in a block or through {TOOL}.")


def tools_asked_for(script: str) -> str:
    return " ".join(_ASKS_FOR_MORE.findall(script)).replace('"', " ").replace("'", " ").strip()


def _blocks(text: str) -> list[str]:
    found = [(match[3].lower(), dedent(match[4])) for match in _BLOCK.finditer(text)]
    code = [body for language, body in found if language.startswith("py")]
    return list(dict.fromkeys(code or [body for language, body in found if not language and _is_script(body)]))


def _unfenced(script: str) -> str:
    blocks = [] if _is_script(script) else _blocks(script)
    return blocks[0] if len(blocks) == 1 else script


def _is_script(text: str) -> bool:
    """A word, or JSON, is Python too. A script calls something."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return any(isinstance(node, ast.Call) for node in ast.walk(ast.parse(text)))
    return False


def _scripts(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("script"), str):
        yield value["script"]
    elif isinstance(value, dict) and value.get("name") == MORE_TOOLS:
        yield f"{MORE_TOOLS}({value.get('arguments')!r})"
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _scripts(part)
