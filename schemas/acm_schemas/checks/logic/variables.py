"""What conditions are about: values that expressions read, the outcomes of tasks, and terms too hard to look into."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from itertools import islice

from acm_schemas.checks.logic.diagrams import Condition, Diagrams, Example
from acm_schemas.checks.logic.domains import Domain, Span, point
from acm_schemas.checks.types.shapes import Type
from acm_schemas.diagnostics import Segments

SUCCESS = "(success)"  # The outcome of a task that goes without saying.
_EXAMPLES_TRIED = 64


@dataclass(slots=True)
class Variable:
    """`reads` are the paths, each with its root, that the value comes from.

    An `uncertain` variable is tied to others in ways that we do not know, so no fault is ever proved from it.
    """

    number: int
    name: str
    domain: Domain
    reads: Collection[Segments]
    uncertain: bool


class Variables:
    def __init__(self, diagrams: Diagrams) -> None:
        self._diagrams = diagrams
        self._by_key: dict[Hashable, Variable] = {}
        self._domains: dict[Type, Domain] = {}
        self.by_number: list[Variable] = []

    def find(self, key: Hashable) -> Variable | None:
        return self._by_key.get(key)

    def add(
        self, key: Hashable, name: str, type_: Type, reads: Collection[Segments] = (), *, uncertain: bool = False
    ) -> Variable:
        """The variable with this key, made if it is new."""
        if key not in self._by_key:
            if type_ not in self._domains:
                self._domains[type_] = Domain(type_)
            domain = self._domains[type_]
            self._by_key[key] = Variable(self._diagrams.variable(domain), name, domain, reads, uncertain)
            self.by_number.append(self._by_key[key])
        return self._by_key[key]

    def among(self, variable: Variable, spans: Iterable[Span], *, inside: bool = True) -> Condition:
        return self._diagrams.among(variable.number, spans, inside=inside)

    def real_example(self, condition: Condition) -> Example | None:
        """A way for the condition to hold that rests only on variables which cannot constrain each other."""
        return next(filter(self._is_real, islice(self._diagrams.examples(condition), _EXAMPLES_TRIED)), None)

    def in_words(self, example: Example) -> str:
        """The last few choices of an example, as a clause that starts with a space."""
        telling = [choice for choice in example if choice[1][0] != point(SUCCESS)[0]]
        chosen = [(self.by_number[number], span) for number, span in reversed(telling[:3])]
        clauses = [f"{variable.name} is {variable.domain.sample(span)}" for variable, span in chosen]
        return " when " + " and ".join(clauses) if clauses else ""

    def _is_real(self, example: Example) -> bool:
        variables = [self.by_number[number] for number, _ in example]
        owners: dict[Segments, Variable] = {}
        for variable in variables:
            if variable.uncertain or any(owners.setdefault(path, variable) is not variable for path in variable.reads):
                return False
        outer = ((path[:end], owner) for path, owner in owners.items() for end in range(1, len(path)))
        return all(owners.get(prefix, owner) is owner for prefix, owner in outer)
