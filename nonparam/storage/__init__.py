"""Saved models. `docs/saving.md` defines the format, and every later release must read it.

Each module turns one part of a model into plain values (``write_``) and back (``read_``). What is
written is named for the statistics, never for a class, so the classes are free to change.
"""
