"""MCP servers as a source of tools. Only `settings` can be imported without the `mcp` extra."""
