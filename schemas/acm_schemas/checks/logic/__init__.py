"""Guards become decision diagrams (`conditions`), which `paths` and `flow` carry along the graph."""
