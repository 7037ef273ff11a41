"""What a model is told. What many goals share comes first, since servers cache a prompt's beginning."""

import keyword
from collections.abc import Iterator, Mapping, Sequence

from acm_planner.compiler import language_in_brief
from acm_planner.compiler.types import type_of_schema
from acm_planner.llm.exchange import Request
from acm_planner.llm.structured import quoted
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.describing import lessons
from acm_planner.planning.strategies.direct.shapes import shape_of
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import JsonSchema

TOOL = "emit_plan"
MORE_TOOLS = "more_tools"

_MOST_FACTS = 200
_MOST_FAULTS = 6
_SCHEMA: JsonSchema = {
    "description": "Submit the script.",
    "type": "object",
    "properties": {"script": {"type": "string", "description": "The whole Python script."}},
    "required": ["script"],
}
_EXAMPLE = '''\
Do all that the goal asks, and change nothing else. An example, with other tools, for the goal "Order 20 lamps from \
Lumo if fewer than 5 are left, and repaint the shop":
```python
"""Order lamps if they are low."""
stock = get_stock(shop=facts.shop, item="lamps")
if stock.left < 5:
    supplier = one([s for s in list_suppliers().suppliers if s.name == "Lumo"])
    order_item(supplier_id=supplier.id, sku=stock.sku, count=20)
cannot("No tool repaints a shop.")
```'''
_BY_TOOL = f"Submit the script with one call of {TOOL}, or else as one block of Python."
_BY_TEXT = "Answer with one block of Python, and nothing else."
_PARTIAL = (
    "These are {shown} of {all} tools. If one that you need is not among them, submit only the line "
    f'{MORE_TOOLS}("words for what it does"), and you will be shown the nearest.'
)


def script_request(stubs: str, task: str, max_tokens: int, *, by_tool: bool) -> Request:
    system = f"{language_in_brief()}\n{_EXAMPLE}\n{_BY_TOOL if by_tool else _BY_TEXT}"
    prompt = f"Tools:\n{stubs}\n{task}"
    return Request(TOOL, system, prompt, max_tokens, _SCHEMA if by_tool else None, "tool" if by_tool else "text")


def partial_note(shown: int, problem: Problem) -> str:
    return _PARTIAL.format(shown=shown, all=len(problem.contracts))


def situation(problem: Problem) -> str:
    """A fact's value is never shown, so it reaches neither a server nor a record."""
    facts = problem.context.facts
    # Contexts that differ only in key order have one digest, so they get one prompt.
    lines = [f"{_spelt(name)}: {shape_of([facts[name]])}" for name in sorted(facts)[:_MOST_FACTS]]
    lines = ["Facts:", *lines] if lines else ["Facts: none."]
    if declared := list(declarations(problem.params).values()):
        lines += ["Parameters, which you can use as variables:", *declared]
    lines += lessons(problem.context)
    if results := problem.goal.acceptance.must_include:
        lines.append(f"Give these results with output(): {', '.join(results)}.")
    return "\n".join(lines)


def declarations(params: Mapping[str, JsonSchema]) -> dict[str, str]:
    """The line that declares each parameter whose name a script can spell."""
    return {name: f"{name}: {_annotation(schema)}" for name, schema in params.items() if _is_name(name)}


def refusal(number: int, script: str | None, faults: Sequence[Diagnostic]) -> Iterator[str]:
    if script:
        yield f"Your answer {number}:\n```python\n{script.rstrip()}\n```"
    yield f"Answer {number} was refused:"
    yield from (f"- {quoted(fault)}" for fault in faults[:_MOST_FAULTS])
    yield "Answer again with the whole script, and with these faults corrected."


def _annotation(schema: JsonSchema) -> str:
    kinds = (member.kind for member in type_of_schema(schema).members)
    return " | ".join(dict.fromkeys({"record": "dict", "any": "Any"}.get(kind, kind) for kind in kinds))


def _spelt(fact: str) -> str:
    return f"facts.{fact}" if _is_name(fact) else f"facts[{fact!r}]"


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)
