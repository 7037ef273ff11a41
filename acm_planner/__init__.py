"""Compiles a goal into a plan file."""
