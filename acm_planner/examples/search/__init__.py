"""Examples of the search library. Run one with `python -m acm_planner.examples.search.NAME`."""
