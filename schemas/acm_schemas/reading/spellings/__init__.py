"""The other ways to write each document: ACM's specification, its reference implementation, OpenAI and MCP."""

from pydantic import BaseModel

from acm_schemas import documents
from acm_schemas.reading.respell import Spelling
from acm_schemas.reading.spellings import catalogues, goals, plans, tasks

SPELLINGS: dict[type[BaseModel], Spelling] = {
    documents.Goal: goals.GOAL,
    documents.Constraints: goals.CONSTRAINTS,
    documents.Catalogue: catalogues.CATALOGUE,
    documents.Capability: catalogues.CAPABILITY,
    documents.PlanSet: plans.PLAN_SET,
    documents.Plan: plans.PLAN,
    documents.Edge: plans.EDGE,
    documents.Task: tasks.TASK,
    documents.Retry: tasks.RETRY,
    documents.Compensation: tasks.COMPENSATION,
}
