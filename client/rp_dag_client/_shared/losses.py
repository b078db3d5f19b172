"""What this process's log writers tell its trigger caches, which report it."""

import os

# This attribute marks an exception that ended a triggered run: the firing itself worked.
ENDED_A_RUN = "_rp_dag_ended_a_run"

_lost = 0  # The count has no lock, since signal handlers and finalisers log too.


def lost_entries() -> int:
    """Entries dropped from a full queue, and those rejected."""
    return _lost


def count_lost_entry() -> None:
    global _lost
    _lost += 1


def _after_fork() -> None:
    global _lost
    _lost = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
