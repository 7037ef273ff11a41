"""Runs a plan file exactly, and leaves an audit that anyone can replay."""
