"""Language models: the clients, their limits, and the record of their calls."""

from acm_planner.llm.exchange import ModelError
from acm_planner.llm.session import Session, open_session
from acm_planner.llm.settings import Model, ModelSource
from acm_planner.llm.text import TextModel

__all__ = ["Model", "ModelError", "ModelSource", "Session", "TextModel", "open_session"]
