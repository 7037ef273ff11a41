"""Engines keep runs and carry out the state machine's commands. None of them knows what a plan means."""
