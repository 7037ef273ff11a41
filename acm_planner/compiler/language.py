"""The names that scripts have beyond Python's, and the language as a model is told it."""

from acm_schemas.compute import MODULES

FUNCTIONS = {
    "one": "items, /",
    "cannot": "reason",
    "output": "**values",
    "each": "items, concurrency=None, *, outcomes=None",
    "options": "*, retry=None, timeout=None, approval=None, rounds=None",
    "now": "",
    "sleep": "seconds",
    "wait_for": "name, type=None, timeout=None",
    "llm": "prompt, type=None",
    "ask": "question, type=None, timeout=None",
}
"""Each function with its parameters. One named `type` takes a type as an annotation writes it."""

SCRIPT_NAMES = frozenset({*FUNCTIONS, "facts", "ToolError"})
EXIT = "<exit>"  # The function that ends a script well, under a name that no script can spell.
TIME_MEMBERS = frozenset({"sleep", "time"})  # All of the module `time` that a script can use, as recorded calls.

_BRIEF = """\
Write a Python script that calls the tools as functions. It is compiled into a plan and checked before anything runs.

- Begin with a docstring that states the goal. Name a tool's arguments, as its stub does. Fields of a result read as
  `r.name` or `r["name"]`, and have the stub's types: a `date`, `datetime` or `Decimal` field is one.
- Use variables, `if`, `for`, `while`, `try`, `raise`, `assert`, comprehensions, f-strings, lambdas, helpers, and the
  usual built-ins and methods. There are no classes, `async`, recursion, files, network or `eval`.
- `date`, `time`, `datetime`, `timedelta`, `timezone`, `Decimal`, `Counter`, `defaultdict`, `math`, `re` and `json` need
  no import. Only these modules can be imported:
  {modules}.
- `facts.NAME` is a fact of the context. A date among the facts is text, so write `date.fromisoformat(facts.today)`.
- A bare annotation, such as `minimum: Decimal`, is a parameter, whose value is given when the plan runs.
- `one(items)` is the only item, and fails if there are none or several. Look an id up; never invent one.
- `cannot("why")` says that no tool serves a part of the goal.
- `output(name=value)` gives the run's results. `print(...)` adds a line to them.
- A tool that fails raises `ToolError`, and has changed nothing. An exception that nothing catches fails the run, and
  its writes are undone where their tools allow.
- `for x in each(items, concurrency=8):` runs items side by side, and one that fails stops no other. Its body may only
  add to outer lists and sums.
- `with options(retry=3, timeout=30, approval=True, rounds=100):` sets those for the calls and loops inside. By default
  a loop may have 10,000 rounds.
- `now()` is the time, and `sleep(seconds)` waits, for days if need be.
- `wait_for("name", type, timeout=seconds)` waits for an event from outside and gives its data. `ask("question", type)`
  gives a person's answer. Write the type in place, as `bool`, `Literal["a", "b"]` or `{{"id": str, "total": Decimal}}`.
  A `timeout` raises `TimeoutError`.
- `llm("prompt", type)` has a model with no tools classify, extract or write, and gives text unless a type is stated.
  Put all that it needs in the prompt, and use it only for what code cannot do.
"""


def language_in_brief() -> str:
    """All that a person or a model needs, beside the tools' stubs, to write a script."""
    return _BRIEF.format(modules=", ".join(sorted(MODULES)))
