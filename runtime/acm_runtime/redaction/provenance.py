"""Where a value that a task reads first appears, so that a secret can be masked there already."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from acm_runtime.machine.program import Graph, Node, variables_set
from acm_runtime.redaction.written_texts import Assignments, listed_texts
from acm_schemas.compute import free_names
from acm_schemas.diagnostics import Segments
from acm_schemas.expressions import Reference, template_references
from acm_schemas.json_paths import reach

# A path from a root such as `outputs`. With a reference, the value is that part of each item of the list there.
Source = tuple[Segments, Reference | None]


class Provenance:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def origins(self, read: Reference, node: Node) -> list[Source]:
        """`output` and `input` occur in a compensation, and mean those of its write, which `node` is."""
        task = node.task
        if read.root == "item":
            return self._item_origins(read, node if task.for_each and not task.block else node.loop)
        if read.root == "loops" and read.path[1:2] == ("item",):
            return self._item_origins(read._replace(path=read.path[2:]), self._graph.nodes.get(str(read.path[0])))
        if read.root == "output":
            return [(("outputs", task.id, *([0] if task.for_each else []), *read.path), None)]
        if read.root == "input":
            earlier = template_references(reach(task.input, read.path)[0])
            return [origin for source in earlier for origin in self.origins(source, node)]
        return [((read.root, *read.path), None)]

    def _item_origins(self, read: Reference, loop: Node | None) -> list[Source]:
        found: list[Source] = []
        for source in template_references(loop.task.for_each) if loop else ():
            if source.root in ("item", "loops") and loop and loop.loop:  # A list within an outer loop's item, whole.
                found += self._item_origins(source, loop.loop) if source.root == "item" else self.origins(source, loop)
            else:
                found.append(((source.root, *source.path), read))
        return found

    def ingredients(self, source: Segments) -> tuple[list[Source], list[str]]:
        """What the output of a compute or a block is made from: what it reads, and the texts in its code.

        Of earlier computes only facts and parameters count. Their other inputs are whole records and lists, which an
        approver needs to see.
        """
        node = self._graph.nodes.get(str(source[1])) if source[0] == "outputs" and source[1:] else None
        if node and node.task.block:
            reads = template_references(node.task.block.outputs)
            return [((read.root, *read.path), None) for read in reads], []
        if not (node and node.task.compute):
            return [], []
        direct = [origin for read in template_references(node.task.input) for origin in self.origins(read, node)]
        earlier = (read for other in self._feeding(node) for read in template_references(other.task.input))
        given = [((read.root, *read.path), None) for read in earlier if read.root in ("context", "params")]
        return [*direct, *given], list(_texts(node.task.compute.code))

    def spelt_earlier(self, read: Reference, node: Node) -> Iterator[str]:
        """The texts that come to this read from a loop that lists them, or from the variables of earlier code."""
        loop, path = node if node.task.for_each and not node.task.block else node.loop, read.path
        if read.root == "loops" and path:
            loop, path = self._graph.nodes.get(str(path[0])), path[2:]
        if read.root in ("item", "loops") and loop and loop.task.for_each:
            yield from listed_texts(loop.task.for_each, path)
        for source, _ in self.origins(read, node):
            giver = self._graph.nodes.get(str(source[1])) if source[0] == "outputs" and source[1:] else None
            if giver and giver.task.compute:
                yield from self._assignments.texts_in(_variables_read(giver))
                for given in template_references(giver.task.input):
                    yield from self.spelt_earlier(given, giver) if given.root in ("item", "loops") else ()

    @cached_property
    def _assignments(self) -> Assignments:
        return Assignments(node.task.compute.code for node in self._graph.nodes.values() if node.task.compute)

    def _feeding(self, node: Node) -> Iterator[Node]:
        """The computes whose variables this one may read, at any remove."""
        rest = {name: other for name, other in self._graph.nodes.items() if other.task.compute and other is not node}
        wanted = _variables_read(node)
        while found := [name for name, other in rest.items() if not wanted.isdisjoint(_variables_set(other))]:
            for name in found:
                wanted |= _variables_read(rest[name])
                yield rest.pop(name)


def _variables_read(node: Node) -> set[str]:
    assert node.task.compute is not None
    with suppress(SyntaxError):  # In a bundle, masking may have broken the code.
        return {*node.task.compute.reads, *free_names(node.task.compute.code)} - node.task.input.keys()
    return set(node.task.compute.reads)


def _variables_set(node: Node) -> list[str]:
    assert node.task.compute is not None
    return [*node.task.input, *variables_set(node.task.compute)]


def _texts(code: str) -> Iterator[str]:
    """The texts that the code spells out, bar those that only name a field."""
    with suppress(SyntaxError):
        parts = list(ast.walk(ast.parse(code)))
        keys = {id(part.slice) for part in parts if isinstance(part, ast.Subscript)}
        constants = (part for part in parts if isinstance(part, ast.Constant) and id(part) not in keys)
        yield from (part.value for part in constants if isinstance(part.value, str))
