"""Runs that take longer than their trigger expects, and runs gone silent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from domain.errors import counted, quoted
from domain.log.clocks import start_by_our_clock
from domain.log.retention import Limits
from domain.text import column_text
from domain.times import duration_text
from domain.triggers.trigger import Trigger
from projections.problems.problem import LISTED_FOR_MS, Problem, command, owners_of
from projections.scope import request_scope
from projections.sql import Session
from projections.tree.silence import Silence, silent_among

_MISSED_HEARTBEATS = 3
_SHORTEST_HEARTBEAT_MS = 30_000
_LONGEST_EXCUSED_SILENCE_MS = LISTED_FOR_MS // 2  # So that it is listed before it is forgotten.


class RunningRun(NamedTuple):
    """Its times are by the service's clock, except for the two from its entries."""

    id: str
    workflow: str
    trigger_id: str | None
    tree_id: str
    tree_runs: int
    has_parent: bool
    first_heard_at: float
    heard_at: float
    heartbeats: int  # How often its record has come again.
    started_at: float
    last_node_at: float | None

    @property
    def began_at(self) -> float:
        return start_by_our_clock(
            self.started_at, self.last_node_at, self.first_heard_at, self.heard_at
        )

    def has_lost_heartbeat(self, now: float) -> bool:
        if not self.heartbeats:
            return False
        period = (self.heard_at - self.first_heard_at) / self.heartbeats
        return now - self.heard_at > _MISSED_HEARTBEATS * max(period, _SHORTEST_HEARTBEAT_MS)


def running_runs(session: Session) -> list[RunningRun]:
    """Roots first, and then the earliest. A child's clock may put its start before its root's."""
    sql = """
        SELECT id, workflow, trigger_id, tree_id,
            (SELECT trees.runs FROM trees WHERE trees.id = tree_id), parent_id IS NOT NULL,
            first_heard_at, heard_at,
            CASE WHEN reused = 1 THEN 0 ELSE record_commits - 1 END, started_at,
            (SELECT coalesce(nodes.ended_at, nodes.started_at) FROM nodes
            WHERE nodes.run_id = runs.id AND seq = last_seq)
        FROM runs CROSS JOIN members
        WHERE status = 'running' AND members.run_id = runs.id AND state = 'kept'
        ORDER BY started_at, id
    """
    scope = request_scope.get()
    runs = (r for r in map(RunningRun._make, session.rows(sql)) if scope.has_workflow(r.workflow))
    return sorted(runs, key=lambda run: (run.has_parent, run.began_at))


def running_problems(
    session: Session, triggers: Sequence[Trigger], silence: Silence, limits: Limits, now: float
) -> Iterator[Problem]:
    running, cutoff = running_runs(session), silence.cutoff()
    heard = silent_among(session, [run.id for run in running if run.heard_at < cutoff], cutoff)
    # One whose runtime died stays running for ever, so it cannot stay a problem for ever.
    running = [run for run in running if heard.get(run.id, now) > cutoff - LISTED_FOR_MS]

    live = [run for run in running if run.id not in heard]
    yield from _live_work_problems(live, limits)

    listed = set[str]()  # Trees, so that a parent and its children are one problem.
    shortest: dict[str, int] = {}  # A run that names no trigger can have several limits.
    by_origin = defaultdict(list)
    for run in running:
        by_origin[run.trigger_id, "" if run.trigger_id else run.workflow].append(run)
    for within, trigger in sorted(_limits(triggers), key=lambda pair: (pair[0], pair[1].id)):
        own = [*by_origin[trigger.id, ""], *by_origin[None, column_text(trigger.script)]]
        for run in own:  # Without a heartbeat, silence says nothing while the run still has time.
            patience = shortest.setdefault(run.id, min(within, _LONGEST_EXCUSED_SILENCE_MS))
            if not run.heartbeats and now - run.began_at <= patience:
                heard.pop(run.id, None)
        late = [r for r in own if now - r.began_at > within and r.tree_id not in listed]
        # A late run whose heartbeat has stopped is listed as silent without waiting any longer.
        heard = {run.id: run.heard_at for run in late if run.has_lost_heartbeat(now)} | heard
        # A silent run may have died long ago, so it is not known to overrun.
        if late := [run for run in late if run.id not in heard]:
            listed.update(run.tree_id for run in late)
            yield _overrunning(
                trigger, min(late, key=lambda run: run.began_at), len(late), within, now
            )

    by_workflow = defaultdict(list)
    for run in running:
        if run.id in heard and run.tree_id not in listed:
            listed.add(run.tree_id)
            by_workflow[run.workflow].append(run)
    for workflow, own in by_workflow.items():
        first = min(own, key=lambda run: heard[run.id])
        message = (
            f"Nothing has been heard from {counted(len(own), 'run')} of {workflow} "
            f"for {'up to ' * (len(own) > 1)}{duration_text(now - heard[first.id])}"
        )
        about = {"executionId": first.id} | (
            {"triggerId": first.trigger_id} if first.trigger_id else {}
        )
        look = command("runs why", first.id)
        since, ids = heard[first.id], [run.id for run in own]
        yield Problem("run_silent", since, message, look, workflow, about=about, run_ids=ids)


def _live_work_problems(roots_first: list[RunningRun], limits: Limits) -> Iterator[Problem]:
    roots = {run.tree_id: run for run in reversed(roots_first)}.values()
    if (runs := sum(root.tree_runs for root in roots)) >= limits.ceiling / 2:
        root = max(roots, key=lambda run: run.tree_runs)
        message = (
            f"Work that is still running holds {runs:,} runs, and its largest tree, of "
            f"{root.workflow}, holds {root.tree_runs:,}. At {limits.ceiling:,}, which is ten times "
            "RP_DAG_MAX_RUNS, the oldest finished runs in such trees are pruned"
        )
        look, about = command("runs show", root.id), {"executionId": root.id}
        yield Problem(
            "live_work_large", None, message, look, root.workflow, about=about, run_ids=[root.id]
        )


def _limits(triggers: Sequence[Trigger]) -> Iterator[tuple[int, Trigger]]:
    return ((t.expect.within_ms, t) for t in triggers if t.expect and t.expect.within_ms)


def _overrunning(trigger: Trigger, run: RunningRun, runs: int, within: int, now: float) -> Problem:
    message = (
        f"A run of {quoted(trigger.name)} began {duration_text(now - run.began_at)} ago, "
        f"and should end within {trigger.expect and trigger.expect.within}"
    ) + (f". It is the oldest of {runs:,} such runs" if runs > 1 else "")
    return Problem(
        "overrunning",
        run.began_at + within,
        message,
        command("runs why", run.id),
        trigger.script,
        owners_of([trigger]),
        {"triggerId": trigger.id, "executionId": run.id},
    )
