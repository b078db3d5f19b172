"""A pass of retention: read what is kept, ask the rule in `domain`, and take out the rest."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from domain.batching import batches
from domain.log.members import HiddenRun, first_slice
from domain.log.retention import OPENS_BETWEEN_PASSES, Kind, Limits, Tree, finished_branches, plan
from domain.times import Clock
from projections.projector.backlog import pending_run_ids
from projections.projector.fencing import FencedDatabase
from projections.projector.state import State, read_state
from projections.projector.storing import summary_removal
from projections.runs.removal import delete_slice, hidden_among, hide_part, hide_trees
from projections.sql import Session
from projections.tree.loading import tree_ids_of

log = logging.getLogger(__name__)

# A pass weighs every kept tree, so it then rests this many times as long, unless runs flood in.
_REST_FACTOR = 4
_RUNS_HIDDEN_AT_ONCE = 500
_RUNS_DELETED_AT_ONCE = 250
_TREES_READ_AT_ONCE = 500


class KeptRun(NamedTuple):
    id: str
    tree_id: str
    heard_at: float
    largest_entry: int  # 0 if a link names it and nothing of its own has arrived.
    workflow: str  # These two are empty until its record arrives.
    status: str


class Pruner:
    def __init__(self, database: FencedDatabase, limits: Limits, clock: Clock) -> None:
        self._database = database
        self._limits = limits
        self._clock = clock
        self._rests_until = 0.0
        self._age_checked_at = 0.0
        self._measured_at_token = -1
        self._known: dict[str, tuple[int, Tree]] = {}  # Each with the version that was read.

    def is_due(self, state: State) -> bool:
        limits, unjudged = self._limits, state.opened - state.judged + state.strays
        if time.monotonic() < self._rests_until and unjudged < limits.flood_from // 2:
            return False
        if limits.max_bytes is not None and state.fencing_token != self._measured_at_token:
            return True
        if limits.max_age_ms is not None:
            every = min(max(limits.max_age_ms / 10, 500), 60_000)
            if abs(self._clock() - self._age_checked_at) >= every:
                return True
        hundredth = state.opened // OPENS_BETWEEN_PASSES > state.judged // OPENS_BETWEEN_PASSES
        return hundredth or state.strays >= OPENS_BETWEEN_PASSES

    def prune(self) -> Iterator[None]:
        """Yield between transactions. A tree that a commit reaches meanwhile is left alone."""
        limits, began, now = self._limits, time.monotonic(), self._clock()
        with self._database.snapshot() as session:
            state, by_cap_alone = read_state(session), limits.max_age_ms is limits.max_bytes is None
            has_room = by_cap_alone and _member_total(session) <= limits.cap
            versions = {} if has_room else _tree_versions(session)
            pending = pending_run_ids(session) if versions else set()
            uncounted = set(tree_ids_of(session, pending).values())
            trees = self._trees(session, versions, uncounted)
        kept_ids, to_trim = plan(trees, limits, now)
        self._rests_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        self._age_checked_at = now

        due = sorted(tree for tree in trees if tree.id not in kept_ids)
        waiting = sum(tree.runs for tree in due if tree.id in uncounted)
        ready = (tree for tree in due if tree.id not in uncounted)
        for part in batches(ready, lambda tree: tree.runs, _RUNS_HIDDEN_AT_ONCE):
            self._hide(part, versions, now)
            yield
        for tree_id, runs in to_trim.items():
            yield from self._trim(tree_id, runs, now)
        yield from delete_hidden(self._database, now)

        kept = [tree for tree in trees if tree.id in kept_ids]
        with self._database.write() as session:
            _note_pass(session, max(state.opened - waiting, 0), state.strays, kept)
        self._measured_at_token = -1 if due or to_trim else self._database.token

    def _hide(self, trees: list[Tree], versions: dict[str, int], now: float) -> None:
        """The counts are worked out before the lock is taken, and again if a tree has changed."""
        while ids := [tree.id for tree in trees]:
            with self._database.snapshot() as session:
                removal = summary_removal(
                    session, [run.id for run in _kept_runs(session, ids)], now
                )
            with self._database.write(lock_out_commits=True) as session:
                unchanged = _unchanged_trees(session, {i: versions[i] for i in ids})
                if len(unchanged) == len(trees):
                    hide_trees(session, ids, "pruning")
                    removal.write(session, now)
                    if live := sum(tree.runs for tree in trees if self._limits.is_live(tree, now)):
                        log.warning("Live work passed ten times the cap; %d runs are pruned", live)
                    _note_pruned(session, max(trees).heard_at, live_pruned_at=now if live else 0)
                    return
            trees = [tree for tree in trees if tree.id in unchanged]

    def _trim(self, tree_id: str, runs: int, now: float) -> Iterator[None]:
        """Commits keep reaching such a tree, so each run is checked, and not the tree's version."""
        with self._database.snapshot() as session:
            members, links = _kept_runs(session, [tree_id]), _links_of_tree(session, tree_id)
        heard_at = {run.id: run.heard_at for run in members}
        running = {run.id for run in members if run.status == "running"}
        branches = finished_branches(heard_at, running, links, runs)
        for part in batches(branches, len, _RUNS_HIDDEN_AT_ONCE):
            while seen := {run_id: heard_at[run_id] for branch in part for run_id in branch}:
                with self._database.snapshot() as session:
                    removal = summary_removal(session, seen, now)
                with self._database.write(lock_out_commits=True) as session:
                    unchanged = _unchanged_runs(session, seen)
                    if len(unchanged) == len(seen):
                        hide_part(session, list(seen))
                        removal.write(session, now)
                        _note_pruned(session, max(seen.values()), live_pruned_at=0)
                        break
                part = [branch for branch in part if unchanged.issuperset(branch)]
            yield

    def _trees(self, session: Session, versions: dict[str, int], uncounted: set[str]) -> list[Tree]:
        """Return every kept tree, reading only those that have changed since the last pass."""
        known = {i: old for i, old in self._known.items() if versions.get(i) == old[0]}
        changed = (tree_id for tree_id in versions if tree_id not in known)
        for ids in batches(changed, lambda _: 1, _TREES_READ_AT_ONCE):
            for tree in _read_trees(session, ids, self._limits.max_bytes is not None):
                # A tree that is not summarised lacks its error groups, so it is read again.
                known[tree.id] = -1 if tree.id in uncounted else versions[tree.id], tree
        self._known = known
        pinned = {tree_id for (tree_id,) in session.rows("SELECT tree_id FROM pins")}
        return [t._replace(pinned=True) if t.id in pinned else t for _, t in known.values()]


def delete_hidden(database: FencedDatabase, now: float) -> Iterator[None]:
    """Delete the runs that are pruned or erased, a slice at a time, so that commits get in."""
    sql = """
        SELECT run_id, state, last_seq, largest_entry FROM members
        WHERE state IN ('pruning', 'erasing') LIMIT :limit
    """
    while True:
        with database.snapshot() as session:
            hidden = list(map(HiddenRun._make, session.rows(sql, limit=_RUNS_DELETED_AT_ONCE)))
            if not (runs := first_slice(hidden)):
                return
            # Pruning removes a summary as it hides the run. An erasure leaves that to us.
            erased = [run for run in runs if run.state == "erasing"]
            ids = [run.id for run in runs]
            removal = summary_removal(session, ids, now, {run.id for run in erased})
        with database.write(lock_out_commits=True) as session:
            removal.write(session, now)
            # A commit may have started a pruned run afresh since the snapshot.
            if runs := erased + hidden_among(session, ids, "pruning"):
                delete_slice(session, runs)
        yield


def _read_trees(session: Session, tree_ids: list[str], measure: bool) -> Iterator[Tree]:
    members, groups = defaultdict(list), defaultdict(list)
    for run in (runs := _kept_runs(session, tree_ids)):
        members[run.tree_id].append(run)
    # These are the groups of failures that began in a run. A cancelled run's group is empty.
    sql = """
        SELECT run_id, error_group FROM failures
        WHERE run_id IN :ids AND (pattern IS NOT NULL OR error_group || '' = '')
    """
    for run_id, group_id in session.rows(sql, ids=[run.id for run in runs]):
        groups[run_id].append(group_id)
    sizes = _stored_sizes(session, [run.id for run in runs]) if measure else {}
    for tree_id, own in members.items():
        kinds = {Kind(r.workflow, r.status) for r in own if r.status in ("running", "done")} | {
            Kind(run.workflow, group_id or "cancelled", failed=bool(group_id))
            for run in own
            for group_id in groups.get(run.id, ())
        }
        yield Tree(
            heard_at=max(run.heard_at for run in own),
            id=tree_id,
            runs=sum(run.largest_entry > 0 for run in own),
            size=sum(sizes.get(run.id, 0) for run in own),
            running=sum(run.status == "running" for run in own),
            kinds=kinds,
        )


def _member_total(session: Session) -> int:
    """Count the ids that the log holds, with or without a record."""
    return int(session.rows("SELECT count(*) FROM members")[0][0])


def _tree_versions(session: Session) -> dict[str, int]:
    return dict(session.rows("SELECT id, version FROM trees"))


def _kept_runs(session: Session, tree_ids: list[str]) -> list[KeptRun]:
    sql = """
        SELECT run_id, tree_id, heard_at, largest_entry, coalesce(workflow, ''), coalesce(status,
            '')
        FROM members LEFT JOIN runs ON runs.id = members.run_id WHERE tree_id IN :ids
    """
    return list(map(KeptRun._make, session.rows(sql, ids=tree_ids)))


def _links_of_tree(session: Session, tree_id: str) -> list[tuple[str, str]]:
    """Return each (parent, child), whether a node or the child's record names the link."""
    sql = """
        SELECT nodes.run_id, child_id FROM members CROSS JOIN nodes
        WHERE tree_id = :tree_id AND nodes.run_id = members.run_id AND child_id IS NOT NULL
        UNION
        SELECT parent_id, id FROM members CROSS JOIN runs
        WHERE tree_id = :tree_id AND runs.id = members.run_id AND parent_id IS NOT NULL
    """
    return session.rows(sql, tree_id=tree_id)


def _stored_sizes(session: Session, run_ids: list[str]) -> dict[str, int]:
    """Estimate what each run takes on disk: its entries, its search text and so much a row."""
    sql = """
        SELECT run_id, CAST(600 + coalesce(
            (SELECT length(entry) + least(length(entry), 70000) FROM runs WHERE id = run_id), 0
        ) + (
            SELECT coalesce(sum(length(entry) + 120), 0) FROM nodes WHERE run_id = members.run_id
        ) + (
            SELECT coalesce(sum(length(entry) + 120), 0) FROM earlier_entries
            WHERE run_id = members.run_id
        ) AS bigint) FROM members WHERE run_id IN :ids
    """
    return dict(session.rows(sql, ids=run_ids))


def _unchanged_trees(session: Session, versions: dict[str, int]) -> set[str]:
    """Return the trees that are still at these versions, and are not pinned."""
    sql = """
        WITH wanted (tree_id, seen) AS (ROWS(text, bigint))
        SELECT id FROM wanted CROSS JOIN trees
        WHERE id = wanted.tree_id AND version = seen
            AND NOT EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = trees.id)
    """
    return {tree_id for (tree_id,) in session.start(sql, list(versions.items()))()}


def _unchanged_runs(session: Session, heard_at: dict[str, float]) -> set[str]:
    """Return the runs that have not been heard from since, and are summarised and not pinned."""
    sql = """
        WITH wanted (id, seen) AS (ROWS(text, float8))
        SELECT run_id FROM wanted CROSS JOIN members
        WHERE run_id = wanted.id AND heard_at = seen AND state = 'kept'
            AND NOT EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = members.tree_id)
    """
    unchanged = {run_id for (run_id,) in session.start(sql, list(heard_at.items()))()}
    return unchanged - pending_run_ids(session)


def _note_pruned(session: Session, heard_at: float, live_pruned_at: float) -> None:
    sql = """
        UPDATE projector SET
            pruned_through = greatest(pruned_through, :heard_at),
            live_pruned_at = greatest(live_pruned_at, :live_pruned_at)
    """
    session.rows(sql, heard_at=heard_at, live_pruned_at=float(live_pruned_at))


def _note_pass(session: Session, opened: int, strays: int, kept: list[Tree]) -> None:
    sql = "UPDATE run_counts SET judged = :opened, strays = greatest(strays - :strays, 0)"
    session.rows(sql, opened=opened, strays=strays)
    sql = "UPDATE projector SET oldest_heard_at = :oldest, kept_bytes = :size"
    session.rows(sql, oldest=min(kept).heard_at if kept else 0.0, size=sum(t.size for t in kept))
