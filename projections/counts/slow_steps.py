"""Which of a workflow's steps got slower lately, as the projector notes it for the problems."""

from collections.abc import Container
from typing import NamedTuple

import msgspec

from domain.slowdown import HOURS_READ
from domain.times import DAY_MS
from projections.counts.model import HOUR_MS, counted_kind, workflow_of
from projections.counts.steps import Slowdown, slowdown_of, step_histories
from projections.counts.table import is_in_scope
from projections.sql import Session

RECENT_MS = 7 * DAY_MS

# The counts do not say which steps are nested, so that is read from the latest kept runs.
_RUNS_READ = 20
_NODES_READ = 1000  # Of each run.


class SlowStep(NamedTuple):
    node: str
    since: int
    # These are its medians or, if the median has moved little, its 95th percentiles.
    before_ms: float
    after_ms: float
    is_median: bool
    lost_ms: float  # Over all of its calls since then.


def find_slow_steps(session: Session, key: str, now: float) -> list[SlowStep]:
    """The costliest first, and without those that only wait for another of them."""
    histories = step_histories(session, key, (int(now) - HOURS_READ * HOUR_MS, None))
    found = {
        node: _slow_step(node, *slowed)
        for node, history in histories.items()
        if (slowed := slowdown_of(node, history)) and slowed[0] > now - RECENT_MS
    }
    nested = _nested_kinds(session, workflow_of(key), found) if len(found) > 1 else set()

    def is_explained(outer: SlowStep) -> bool:
        inside = (
            step
            for step in found.values()
            # Kinds that each run inside the other, as in a recursion, must not hide each other.
            if (outer.node, step.node) in nested and (step.node, outer.node) not in nested
        )
        return sum(step.lost_ms for step in inside) > abs(outer.lost_ms) / 2

    named = (step for step in found.values() if not is_explained(step))
    return sorted(named, key=lambda step: (-step.lost_ms, step.node))


def noted_slow_steps(session: Session) -> dict[str, list[SlowStep]]:
    """What the projector last noted from `find_slow_steps`, by workflow key."""
    sql = "SELECT key, slow_steps FROM workflow_counts WHERE slow_steps IS NOT NULL"
    rows = (row for row in session.rows(sql) if is_in_scope(row[0]))
    return {key: msgspec.json.decode(own, type=list[SlowStep]) for key, own in rows}


def _slow_step(node: str, since: int, slowdown: Slowdown) -> SlowStep:
    old, new = slowdown.before, slowdown.after
    before, after = old.median_ms or 0, new.median_ms or 0
    if not (is_median := after >= 1.5 * before):
        before, after = old.p95_ms or 0, new.p95_ms or 0
    return SlowStep(node, since, before, after, is_median, (after - before) * new.count)


def _nested_kinds(session: Session, workflow: str, kinds: Container[str]) -> set[tuple[str, str]]:
    """Among those kinds, each pair of an outer one and one that ran inside it, at any depth."""
    sql = """
        SELECT run_id, seq, parent_seq, name
        FROM (
            SELECT id FROM runs WHERE workflow = :workflow ORDER BY started_at DESC LIMIT :runs
        ) AS latest CROSS JOIN nodes
        WHERE run_id = latest.id AND seq <= :nodes
        ORDER BY run_id, seq
    """
    paths: dict[tuple[str, int], set[str]] = {}
    pairs = set[tuple[str, str]]()
    for run_id, seq, parent_seq, name in session.rows(
        sql, workflow=workflow, runs=_RUNS_READ, nodes=_NODES_READ
    ):
        around, kind = paths.get((run_id, parent_seq), set()), counted_kind(name)
        paths[run_id, seq] = around
        if kind in kinds:
            paths[run_id, seq] = around | {kind}
            pairs.update((outer, kind) for outer in around)
    return pairs
