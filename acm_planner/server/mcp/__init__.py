"""An MCP server for an agent that writes scripts. It reaches the tools only through plans, and cannot approve one.

`tools` has what the agent may call, `replies` keeps the answers short, `asking` puts a waiting write to the client's
user, and `transports` serves it all with the official SDK.
"""
