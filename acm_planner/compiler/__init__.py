"""Compiles a Python script into a plan graph."""
