"""How many entries this process's log writers have lost, which its trigger caches report."""

import os

_lost = 0  # No lock, since signal handlers and finalisers log too.


def lost_entries() -> int:
    """Those dropped from a full queue, and those rejected."""
    return _lost


def count_lost_entry() -> None:
    global _lost
    _lost += 1


def _after_fork() -> None:
    global _lost
    _lost = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
