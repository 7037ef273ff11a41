"""Where tools come from: Python functions, MCP servers, HTTP endpoints and commands."""

from acm_runtime.tools.functions import capability
from acm_runtime.tools.json_schemas import Sensitive
from acm_runtime.tools.toolbox import Toolbox, ToolSource, open_tools, read_contracts

__all__ = ["Sensitive", "ToolSource", "Toolbox", "capability", "open_tools", "read_contracts"]
