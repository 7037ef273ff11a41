"""How many seeded misspellings in real scripts are refused at their line. The target is 95%, with no false alarm."""

import argparse
import ast
import random
import runpy
import string
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import acm_planner
from acm_runtime.tools import read_contracts
from acm_schemas import AcmError, Capability, Diagnostic
from acm_schemas.reading import as_catalogue, as_context
from acm_schemas.subschemas import subschemas
from acm_schemas.system.blocking import wait_for
from benchmarks.shared import print_table, shared_path

TARGET = 0.95
KINDS = ("tool", "argument", "r.name", 'r["name"]', "fact")


class Suite(NamedTuple):
    name: str
    folder: Path
    contracts: list[Capability]
    facts: dict[str, Any]


class Site(NamedTuple):
    """A name in a script. `form` is what replaces the bytes from `start` to `end`, around the misspelt name."""

    kind: str
    name: str
    line: int
    start: int
    end: int
    form: str = "{}"


def suites() -> Iterator[Suite]:
    bench, office, desk = (shared_path("data", name) for name in ("workbench", "backoffice", "desk"))
    contracts = as_catalogue(bench / "capabilities.json").capabilities
    yield Suite("workbench", bench / "scripts", contracts, as_context(bench / "context.json").facts)
    module = runpy.run_path(str(office / "backoffice.py"))
    yield Suite("backoffice", office / "scripts", wait_for(read_contracts(module["BackOffice"]())), module["FACTS"])
    contracts = wait_for(read_contracts(runpy.run_path(str(desk / "catalogue.py"))["desk"]))
    yield Suite("desk", desk / "scripts/strong", contracts, as_context(desk / "context.json").facts)


def sites(source: str, suite: Suite) -> Iterator[Site]:
    """Found by spelling alone, with no help from the compiler."""
    tools = {contract.name for contract in suite.contracts}
    schemas = [part for contract in suite.contracts for _, part in subschemas(contract.output_schema)]
    fields = {name for part in schemas for name in part.get("properties", ())}
    nodes = list(ast.walk(ast.parse(source)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    quoted = {inner for node in nodes if isinstance(node, ast.JoinedStr) for inner in ast.walk(node)}
    for node in nodes:
        match node:
            case ast.Call(function) if ast.unparse(function) in tools:
                yield from call_sites(node)
            case ast.Attribute(owner, name, end_lineno=int(line), end_col_offset=int(end)) if node not in called:
                if ast.unparse(owner) == "facts":
                    yield Site("fact", name, line, end - len(name), end)
                elif name in fields:
                    yield Site("r.name", name, line, end - len(name), end)
                    form = "['{}']" if node in quoted else '["{}"]'
                    yield Site('r["name"]', name, line, end - len(name) - 1, end, form)
            case ast.Subscript(_, ast.Constant(str(name)) as key, ast.Load()) if name in fields:
                yield Site('r["name"]', name, key.lineno, key.col_offset + 1, key.col_offset + 1 + len(name))


def call_sites(call: ast.Call) -> Iterator[Site]:
    start = call.func.col_offset
    for part in ast.unparse(call.func).split("."):
        yield Site("tool", part, call.func.lineno, start, start + len(part))
        start += len(part) + 1
    for given in call.keywords:
        if given.arg:
            yield Site("argument", given.arg, given.lineno, given.col_offset, given.col_offset + len(given.arg))


def misspell(name: str, rng: random.Random) -> str:
    at, letter = rng.randrange(len(name)), rng.choice(string.ascii_lowercase)
    head, tail = name[:at], name[at:]
    slips = [head + tail[1:], head + letter + tail, head + letter + tail[1:], head + tail[1:2] + tail[0] + tail[2:]]
    return rng.choice([slip for slip in [*slips, f"{name}s"] if slip != name and slip.isidentifier()])


def seeded(source: str, site: Site, rng: random.Random) -> str | None:
    """None where the change would break the syntax, which is no test of names."""
    lines = source.encode().split(b"\n")
    line = lines[site.line - 1]
    if not site.name.isidentifier() or site.name.encode() not in line[site.start : site.end]:
        return None
    lines[site.line - 1] = line[: site.start] + site.form.format(misspell(site.name, rng)).encode() + line[site.end :]
    try:
        ast.parse(changed := b"\n".join(lines).decode())
    except SyntaxError:
        return None
    return changed


def errors(source: str, suite: Suite) -> list[Diagnostic]:
    try:
        acm_planner.compile_script(source, capabilities=suite.contracts, context={"facts": suite.facts})
    except AcmError as error:
        return [fault for fault in error.diagnostics if fault.severity == "error"]
    return []


def measure(suite: Suite, rng: random.Random, *, verbose: bool) -> Counter[str]:
    totals: Counter[str] = Counter()
    for path in sorted(suite.folder.glob("*.py")):
        source = path.read_text("utf-8")
        totals["scripts"] += 1
        if found := errors(source, suite):
            totals["refused"] += 1
            print(f"{path.name} is refused as it is: {found[0]}")
            continue
        for site in sites(source, suite):
            if changed := seeded(source, site, rng):
                is_caught = any(fault.line == site.line for fault in errors(changed, suite))
                totals.update({site.kind: 1, f"{site.kind} caught": is_caught})
                if verbose and not is_caught:
                    print(f"missed {path.name}:{site.line}: {changed.splitlines()[site.line - 1].strip()}")
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="List the misspellings that pass.")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    results = {suite.name: measure(suite, rng, verbose=options.verbose) for suite in suites()}
    whole = results["all"] = sum(results.values(), Counter())
    rows = [
        [name, totals["scripts"], totals["refused"], *(f"{totals[f'{kind} caught']}/{totals[kind]}" for kind in KINDS)]
        for name, totals in results.items()
    ]
    print_table(["Scripts", "Count", "Wrongly refused", *KINDS], rows)
    share = sum(whole[f"{kind} caught"] for kind in KINDS) / sum(whole[kind] for kind in KINDS)
    print(f"{share:.1%} are refused at their line.")
    if share < TARGET or whole["refused"]:
        raise SystemExit("The target is missed.")


if __name__ == "__main__":
    main()
