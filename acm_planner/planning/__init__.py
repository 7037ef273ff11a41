"""From a goal to a plan file.

A strategy (`strategies/`) proposes finished plans in the order of its own choosing. The `pipeline` checks them, takes
Plan-A and Plan-B, and adds the `fallback`. All that reads a goal's words is in `english/`, which hands over the plans
and typed doubts of `proposals`.
"""
