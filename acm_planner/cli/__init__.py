"""The `acm` command. Each command imports what it needs when it runs, so that `acm --help` is quick."""

from acm_planner.cli.app import main

__all__ = ["main"]
