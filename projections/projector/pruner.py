"""A pass of retention: read what is kept, ask the rule in `domain`, and take out the rest."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator

from domain.batching import batches
from domain.log.retention import OPENS_BETWEEN_PASSES, Kind, Limits, Tree, trees_to_keep
from domain.times import Clock
from projections.projector.deleting import RUNS_A_SLICE, delete_slice
from projections.projector.ports import KeptRun, ProjectorStore, Snapshot, State

log = logging.getLogger(__name__)

# A pass reads every kept run. This many times as long goes by before the next, short of a flood.
_REST_FACTOR = 4
_RUNS_MEASURED_AT_ONCE = 200


class Pruner:
    def __init__(self, store: ProjectorStore, limits: Limits, clock: Clock) -> None:
        self._store = store
        self._limits = limits
        self._clock = clock
        self._rests_until = 0.0
        self._age_checked_at = 0.0
        self._measured_at_turn = -1
        self._sizes: dict[str, tuple[float, int]] = {}  # By run: when it was heard from, and bytes.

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
            runs = [] if has_room else list(view.kept_runs())
            trees = self._trees(view, runs) if runs else []
            pending = view.pending_ids() if runs else set()
        kept_ids = trees_to_keep(trees, limits, now)
        self._rests_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        self._age_checked_at = now

        versions = {run.tree_id: run.tree_version for run in runs}
        uncounted = {run.tree_id for run in runs if run.id in pending}
        due = sorted(tree for tree in trees if tree.id not in kept_ids)
        waiting = sum(tree.runs for tree in due if tree.id in uncounted)
        ready = (tree for tree in due if tree.id not in uncounted)
        for part in batches(ready, lambda tree: tree.runs, RUNS_A_SLICE):
            more = self._take_out(part, versions, now)
            yield
            while more:
                with self._store.write(lock_out_commits=True) as store:
                    more = delete_slice(store, now)
                yield

        kept = [tree for tree in trees if tree.id in kept_ids]
        with self._store.write() as store:
            store.note_judged(max(state.opened - waiting, 0), state.strays)
            store.note_kept(min(kept).heard_at if kept else 0.0, sum(tree.size for tree in kept))
        self._measured_at_turn = -1 if due else self._store.turn

    def _take_out(self, trees: list[Tree], versions: dict[str, int], now: float) -> bool:
        with self._store.write(lock_out_commits=True) as store:
            ids = set(store.hide_unchanged({tree.id: versions[tree.id] for tree in trees}))
            if gone := [tree for tree in trees if tree.id in ids]:
                if live := sum(tree.runs for tree in gone if self._limits.is_live(tree, now)):
                    log.warning("Live work passed ten times the cap; %d runs are pruned", live)
                store.note_pruned(max(gone).heard_at, was_live=live > 0)
            return delete_slice(store, now)

    def _trees(self, view: Snapshot, runs: list[KeptRun]) -> list[Tree]:
        groups, members = defaultdict(list), defaultdict(list)
        for run_id, group_id in view.failure_kinds():
            groups[run_id].append(group_id)
        for run in runs:
            members[run.tree_id].append(run)
        pinned, sizes = view.pinned_trees(), self._measure(view, runs)

        trees = []
        for tree_id, own in members.items():
            heard_at, count, size, running, kinds = 0.0, 0, 0, False, set()
            for run_id, _, heard, largest_entry, workflow, status, _ in own:
                heard_at, count = max(heard_at, heard), count + (largest_entry > 0)
                size, running = size + sizes.get(run_id, 0), running or status == "running"
                if workflow is not None and status and status != "failed":
                    kinds.add(Kind(workflow, status))
                for group_id in groups.get(run_id, ()):
                    kinds.add(Kind(workflow or "", group_id or "cancelled", bool(group_id)))
            trees.append(Tree(heard_at, tree_id, count, size, running, tree_id in pinned, kinds))
        return trees

    def _measure(self, view: Snapshot, runs: list[KeptRun]) -> dict[str, int]:
        """Each run's bytes, if there is a limit on those. Only what has changed is read again."""
        if self._limits.max_bytes is None:
            return {}
        known = {r.id: old for r in runs if (old := self._sizes.get(r.id)) and old[0] == r.heard_at}
        changed = (run for run in runs if run.id not in known)
        for part in batches(changed, lambda _: 1, _RUNS_MEASURED_AT_ONCE):
            sizes = view.stored_sizes([run.id for run in part])
            known |= {run.id: (run.heard_at, sizes[run.id]) for run in part}
        self._sizes = known
        return {run_id: size for run_id, (_, size) in known.items()}
