"""Parsing a goal's English. The rules are general: nothing here knows a subject, a catalogue or a plan."""
