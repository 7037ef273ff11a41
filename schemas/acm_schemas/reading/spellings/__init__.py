"""The other ways to write each document: ACM's specification, its reference implementation, OpenAI and MCP."""

from pydantic import BaseModel

from acm_schemas import documents
from acm_schemas.reading.respell import Spelling
from acm_schemas.reading.spellings import catalogues, goals, plans, tasks
from acm_schemas.reading.spellings.tool_files import MCP_SERVER, TOOL_FILE
from acm_schemas.tool_files import McpServer, ToolFile

SPELLINGS: dict[type[BaseModel], Spelling] = {
    documents.Goal: goals.GOAL,
    documents.Constraints: goals.CONSTRAINTS,
    documents.Catalogue: catalogues.CATALOGUE,
    documents.Capability: catalogues.CAPABILITY,
    documents.PlanSet: plans.PLAN_SET,
    documents.Plan: plans.PLAN,
    documents.Body: plans.BODY,
    documents.Block: plans.BODY,
    documents.Handler: plans.BODY,
    documents.Edge: plans.EDGE,
    documents.Task: tasks.TASK,
    documents.Retry: tasks.RETRY,
    documents.Compensation: tasks.COMPENSATION,
    ToolFile: TOOL_FILE,
    McpServer: MCP_SERVER,
}
