import pytest

from acm_runtime import capability
from acm_schemas.diagnostics import AcmError


def recorders(names, calls):
    """Read-only tools that note their names in `calls`."""

    def tool(name):
        @capability(name=name, side_effects=False)
        def call(note: str = "") -> dict:
            calls.append(name)
            return {"by": name, "note": note}

        return call

    return [tool(name) for name in names]


def faults(build, *arguments, **options):
    with pytest.raises(AcmError) as caught:
        build(*arguments, **options)
    return [(fault.code, fault.path) for fault in caught.value.diagnostics]


def edges(plans):
    return {(edge.source, edge.target) for edge in plans.chosen.edges}
