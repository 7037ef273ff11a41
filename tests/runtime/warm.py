"""Imported by the server that children are forked from, so that none of them has to do this again."""

import opentelemetry.context
import pydantic.dataclasses
import pydantic_monty

import acm_runtime.service
from acm_runtime.sandbox.workers import prelude
from tests.runtime import crashing_script

__all__ = ["acm_runtime", "crashing_script", "opentelemetry", "pydantic", "pydantic_monty"]

prelude()
