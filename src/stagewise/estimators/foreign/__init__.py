"""Errors that answer another library's name with ours. No such name is ever accepted.

`names.toml` is the table, `table.py` reads it, `advice.py` words its rows, and `guards.py` raises.
The command line imports this package, so it must not import the engine.
"""
