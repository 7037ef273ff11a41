"""The program that each session starts with. It runs in Monty, and the host never imports it.

It mends what Monty lacks or does otherwise than CPython 3.11. `programs.prelude` joins the files, and there:

- `builtin_NAME` becomes the predefined name `NAME`;
- `method_NAME(owner, ...)` serves each call `owner.NAME(...)`, whatever the owner.

The rewritten code calls the other functions by their names, with `_acm_` in front.
"""
