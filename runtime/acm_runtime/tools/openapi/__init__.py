"""OpenAPI descriptions as a source of tools: `description` reads one, and `tools` makes a tool of each operation."""
