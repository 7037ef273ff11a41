"""The inputs that a plan leaves open, which become its parameters."""

from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.fields import Field, accessor
from acm_planner.planning.plain_schemas import self_contained
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Plan, Task
from acm_schemas.expressions import escape


class OpenInputs:
    def __init__(self, plan: Plan, analysis: Analysis) -> None:
        self._analysis = analysis
        self.parameters = dict(plan.parameters)
        self._meanings: dict[str, Field] = {}

    def filled(self, task: Task) -> dict[str, Any]:
        """Its input, with a parameter for each required value that is absent."""
        return self._filled(task.input, self._analysis.index.profiles[task.capability].inputs, task)

    def defaults(self, task: Task) -> dict[str, Any]:
        fields = self._analysis.index.profiles[task.capability].inputs
        return {field.name: escape(field.schema["default"]) for field in fields if "default" in field.schema}

    def _filled(self, given: dict[str, Any], fields: tuple[Field, ...], task: Task) -> dict[str, Any]:
        filled = dict(given)
        for field in fields:
            if field.is_needed and field.name not in given:
                filled[field.name] = f"${{{accessor('params', (self._parameter(field, task),))}}}"
            elif isinstance(given.get(field.name), dict):
                filled[field.name] = self._filled(given[field.name], field.children, task)
        return filled

    def _parameter(self, field: Field, task: Task) -> str:
        """Inputs share a parameter only if they mean the same: two tasks' `message` are two messages."""
        root = self._analysis.contracts[task.capability].input_schema
        schema = self_contained(root, dict(field.schema))
        taken = self.parameters.keys() | self._analysis.params.keys()
        for name, other in self._meanings.items():
            identifies = field.sort in ("id", "email", "name", "path", "url", "phone") and bool(field.qualifiers)
            described_alike = other.description == field.description != "" and field.sort != "text"
            alike = other.name == field.name and other.type == field.type and other is not field
            if alike and (identifies or described_alike or self._is_required_alike(task, field)):
                return name
        own = f"{task.id}_{field.name}"
        names = (field.name, own, *(f"{own}_{n}" for n in range(2, len(taken) + 3)))
        name = next(name for name in names if name not in taken)
        self.parameters[name], self._meanings[name] = schema, field
        return name

    def _is_required_alike(self, task: Task, field: Field) -> bool:
        """A `requires` ties its supplier's inputs to the task's, name by name."""
        profiles = self._analysis.index.profiles
        names = capabilities_read(self._analysis.contracts[task.capability])
        return any(own.name == field.name for name in names if name in profiles for own in profiles[name].inputs)
