"""The types of values: from JSON Schemas (`schemas`, `shapes`), through expressions (`inference`), for one plan."""
