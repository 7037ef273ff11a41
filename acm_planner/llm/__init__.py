"""Language models: the clients, their limits, and the record of their calls."""

from acm_planner.llm.exchange import ModelError
from acm_planner.llm.settings import Model
from acm_planner.llm.text import TextModel

__all__ = ["Model", "ModelError", "TextModel"]
