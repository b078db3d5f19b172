"""Keeping an erased tree erased, while its runtime replays it or goes on running it."""

from collections import defaultdict

from domain.log.batch import Batch
from domain.log.ports import Mark, TreeStore
from domain.times import DAY_MS

BLOCKED_FOR_MS = DAY_MS
ERASURES_LAST_MS = 30 * DAY_MS


def without_erased(store: TreeStore, batch: Batch, now: float) -> Batch:
    """The rest of the batch. New runs below an erased one are erased with it."""
    children = defaultdict(list)
    for run in batch.runs:
        children[run.parent_id].append(run.id)
    for run_id, *_, child_id, _ in batch.nodes:
        if child_id:
            children[run_id].append(child_id)

    erased = store.blocked(batch.members, now - BLOCKED_FOR_MS)
    parents = list(erased.items())
    for parent_id, erasure in parents:
        for child_id in children[parent_id]:
            for run_id in () if child_id in erased else _erase_child(store, child_id, erasure):
                erased[run_id] = erasure
                parents.append((run_id, erasure))

    # What stays is not linked to an erased id, which belongs to no run group.
    runs = [
        run._replace(parent_id=None) if run.parent_id in erased else run
        for run in batch.runs
        if run.id not in erased
    ]
    nodes = [
        (*node[:-2], None, node[-1]) if node[-2] in erased else node
        for node in batch.nodes
        if node[0] not in erased
    ]
    return Batch(runs, nodes)


def _erase_child(store: TreeStore, child_id: str, erasure: Mark) -> list[str]:
    """With whatever arrived ahead of it. A commit has no right to erase any other kept run."""
    if (tree := store.tree_of(child_id)) is None:
        store.erase_unknown(child_id, erasure)
        return [child_id]
    if tree.pinned or tree.runs > store.runs_below(child_id):
        return []
    return store.erase(tree, erasure)
