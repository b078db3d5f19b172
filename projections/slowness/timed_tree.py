"""A tree with its critical path: what both `slow` and `diff` start from."""

from functools import cached_property
from typing import Literal

from domain.errors import InvalidError
from domain.log.tree.critical_path import critical_path, timed_runs
from domain.log.tree.facts import TreeFacts
from domain.log.tree.time_profile import Call, Profile, awaited_calls, profile_of
from projections.counts.model import counted_kind
from projections.tree.whole import MAX_WHOLE_ROWS

# How the run's duration is bounded: by its end, by now, by when it was last heard from, or not.
Timing = Literal["ended", "running", "silent", "untimed"]


class TimedTree:
    def __init__(self, facts: TreeFacts, now: float) -> None:
        self.tree = facts.tree
        if (rows := len(self.tree.rows)) > MAX_WHOLE_ROWS:
            raise InvalidError(
                f"This tree has {rows:,} nodes, and at most {MAX_WHOLE_ROWS:,} are timed or "
                "compared. Ask about one of its child runs"
            )
        self.head = self.tree.root.head
        self.workflow = self.head.workflow or ""
        self.runs = timed_runs(self.tree)
        self.timing, until = _timing(facts, now)
        root = self.runs[self.head.id]
        self.start, self.end = root.start, max(root.last_time, until)
        self.ms = self.end - self.start
        self.path = critical_path(self.runs, self.head.id, self.end)

    @cached_property
    def calls(self) -> list[Call]:
        return awaited_calls(self.tree, self.runs, self.path, self.end)

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.tree, self.calls, counted_kind)


def _timing(facts: TreeFacts, now: float) -> tuple[Timing, float]:
    """And, for a run without an end, the service's time until which it is known to have run."""
    head = facts.tree.root.head
    if head.status != "running":
        is_timed = head.ended_at is not None and head.ended_at >= (head.started_at or 0)
        return "ended" if is_timed else "untimed", 0.0
    return ("silent", facts.silent[head.id]) if head.id in facts.silent else ("running", now)
