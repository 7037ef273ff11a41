"""The Python that a `compute` task may hold: what it takes, what it names, and its rewriting for the sandbox."""

from acm_schemas.compute.dialect import EXCEPTIONS, METHODS, MODULES, PREDEFINED
from acm_schemas.compute.refusals import Fault, faults
from acm_schemas.compute.scopes import assigned_names, free_names

__all__ = ["EXCEPTIONS", "METHODS", "MODULES", "PREDEFINED", "Fault", "assigned_names", "faults", "free_names"]
