"""Planning and running together."""
