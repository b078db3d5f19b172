"""A pass of retention: read what is kept, ask the rule in `domain`, and take out the rest."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator

from domain.batching import batches
from domain.log.retention import OPENS_BETWEEN_PASSES, Kind, Limits, Tree, finished_branches, plan
from domain.times import Clock
from projections.projector.deleting import delete_hidden, retirement_of
from projections.projector.ports import ProjectorStore, Snapshot, State
from projections.runs.removal import hide_part, hide_trees
from projections.tree.loading import tree_ids_of

log = logging.getLogger(__name__)

# A pass weighs every kept tree. This many times as long goes by before the next, short of a flood.
_REST_FACTOR = 4
_RUNS_HIDDEN_AT_ONCE = 500
_TREES_READ_AT_ONCE = 500


class Pruner:
    def __init__(self, store: ProjectorStore, limits: Limits, clock: Clock) -> None:
        self._store = store
        self._limits = limits
        self._clock = clock
        self._rests_until = 0.0
        self._age_checked_at = 0.0
        self._measured_at_turn = -1
        self._known: dict[str, tuple[int, Tree]] = {}  # Each with the version that was read.

    def is_due(self, state: State) -> bool:
        limits, unjudged = self._limits, state.opened - state.judged + state.strays
        if time.monotonic() < self._rests_until and unjudged < limits.flood_from // 2:
            return False
        if limits.max_bytes is not None and state.turn != self._measured_at_turn:
            return True
        if limits.max_age_ms is not None:
            every = min(max(limits.max_age_ms / 10, 500), 60_000)
            if abs(self._clock() - self._age_checked_at) >= every:
                return True
        hundredth = state.opened // OPENS_BETWEEN_PASSES > state.judged // OPENS_BETWEEN_PASSES
        return hundredth or state.strays >= OPENS_BETWEEN_PASSES

    def prune(self) -> Iterator[None]:
        """It yields between transactions. A tree that a commit reaches meanwhile is left."""
        limits, began, now = self._limits, time.monotonic(), self._clock()
        with self._store.snapshot() as view:
            state, by_cap_alone = view.state(), limits.max_age_ms is limits.max_bytes is None
            has_room = by_cap_alone and view.member_total() <= limits.cap
            versions = {} if has_room else view.tree_versions()
            pending = view.pending_ids() if versions else set()
            uncounted = set(tree_ids_of(view.session, pending).values())
            trees = self._trees(view, versions, uncounted)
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
        yield from delete_hidden(self._store, now)

        kept = [tree for tree in trees if tree.id in kept_ids]
        with self._store.write() as store:
            store.note_judged(max(state.opened - waiting, 0), state.strays)
            store.note_kept(min(kept).heard_at if kept else 0.0, sum(tree.size for tree in kept))
        self._measured_at_turn = -1 if due or to_trim else self._store.turn

    def _hide(self, trees: list[Tree], versions: dict[str, int], now: float) -> None:
        """The counts are worked out before the lock is taken, and again if a tree has changed."""
        while ids := [tree.id for tree in trees]:
            with self._store.snapshot() as view:
                retirement = retirement_of(view, [run.id for run in view.kept_runs(ids)], now)
            with self._store.write(lock_out_commits=True) as writing:
                unchanged = writing.unchanged_trees({i: versions[i] for i in ids})
                if len(unchanged) == len(trees):
                    hide_trees(writing.session, ids, "pruning")
                    retirement.write(writing)
                    if live := sum(tree.runs for tree in trees if self._limits.is_live(tree, now)):
                        log.warning("Live work passed ten times the cap; %d runs are pruned", live)
                    writing.note_pruned(max(trees).heard_at, was_live=live > 0)
                    return
            trees = [tree for tree in trees if tree.id in unchanged]

    def _trim(self, tree_id: str, runs: int, now: float) -> Iterator[None]:
        """Commits keep reaching such a tree, so each run is checked, and not the tree's version."""
        with self._store.snapshot() as view:
            members, links = view.kept_runs([tree_id]), view.links_of_tree(tree_id)
        heard_at = {run.id: run.heard_at for run in members}
        running = {run.id for run in members if run.status == "running"}
        branches = finished_branches(heard_at, running, links, runs)
        for part in batches(branches, len, _RUNS_HIDDEN_AT_ONCE):
            while seen := {run_id: heard_at[run_id] for branch in part for run_id in branch}:
                with self._store.snapshot() as view:
                    retirement = retirement_of(view, seen, now)
                with self._store.write(lock_out_commits=True) as writing:
                    unchanged = writing.unchanged_runs(seen)
                    if len(unchanged) == len(seen):
                        hide_part(writing.session, list(seen))
                        retirement.write(writing)
                        writing.note_pruned(max(seen.values()), was_live=False)
                        break
                part = [branch for branch in part if unchanged.issuperset(branch)]
            yield

    def _trees(self, view: Snapshot, versions: dict[str, int], uncounted: set[str]) -> list[Tree]:
        """Only those that have changed since the last pass are read."""
        known = {i: old for i, old in self._known.items() if versions.get(i) == old[0]}
        changed = (tree_id for tree_id in versions if tree_id not in known)
        for ids in batches(changed, lambda _: 1, _TREES_READ_AT_ONCE):
            for tree in _read_trees(view, ids, self._limits.max_bytes is not None):
                # One that is not summarised has yet to get its error groups.
                known[tree.id] = -1 if tree.id in uncounted else versions[tree.id], tree
        self._known, pinned = known, view.pinned_trees()
        return [t._replace(pinned=True) if t.id in pinned else t for _, t in known.values()]


def _read_trees(view: Snapshot, tree_ids: list[str], measure: bool) -> Iterator[Tree]:
    members, groups = defaultdict(list), defaultdict(list)
    for run in (runs := view.kept_runs(tree_ids)):
        members[run.tree_id].append(run)
    for run_id, group_id in view.failure_kinds([run.id for run in runs]):
        groups[run_id].append(group_id)
    sizes = view.stored_sizes([run.id for run in runs]) if measure else {}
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
