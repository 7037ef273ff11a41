"""A value for each input of an operation: a parameter, a fact, an earlier output or the goal's own words."""
