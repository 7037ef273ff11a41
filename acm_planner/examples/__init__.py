"""Examples that ship with the package: the demo, the starter project and searches."""
