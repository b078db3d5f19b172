"""Reading the failures that bear on some runs, without the rest of their trees.

What ended a run depends on its failed children. Whether it was handled depends on its parents.
"""

from collections.abc import Collection

from projections.tree.facts.earlier_attempts import EarlierAttempts
from projections.tree.facts.failures import read_failures
from projections.tree.facts.handled import LinkedFailures
from projections.tree.ports import RunHead, TreeView
from projections.tree.shape.outline import NodeKey
from projections.tree.shape.relatives import attach_by_name

_FAILED = ("failed", None)  # A run whose record is lost may have failed.


def read_related_failures(
    view: TreeView, runs: Collection[RunHead], downwards: bool
) -> LinkedFailures:
    """Follows chains of failed runs up from these, and down if asked. A ring is read once."""
    heads, given = {run.id: run for run in runs}, {run.id for run in runs}
    children: dict[NodeKey, str] = {}
    read, unread = set[str](), given
    while unread:
        read |= unread
        closed = {run_id: heads[run_id] for run_id in unread if heads[run_id].status != "running"}
        links, below = view.links(closed), view.child_ids(closed)
        above = view.closed_parents([i for i in unread if i in given or heads[i].status in _FAILED])
        named = {child_id for _, _, child_id in links}
        if unknown := (named | below | {parent_id for _, parent_id in above}) - heads.keys():
            heads |= {head.id: head for head in view.heads(unknown)}
        links += attach_by_name(view, [heads[child_id] for child_id in below - named], closed)
        children |= {(run_id, seq): child_id for run_id, seq, child_id in links}

        unread = {
            parent_id
            for child_id, parent_id in above
            if heads[parent_id].reused
            or heads[parent_id].status in _FAILED
            or heads[child_id].status in _FAILED
        } | {
            child_id
            for run_id, _, child_id in (links if downwards else ())
            if heads[child_id].status in _FAILED
            and (run_id in given or heads[run_id].status in _FAILED)
        }
        unread -= read

    failed = {run_id for run_id in read if heads[run_id].status in _FAILED}
    theirs = {key: child_id for key, child_id in children.items() if key[0] in failed}
    needed = {run_id: heads[run_id] for run_id in (*failed, *theirs.values())}
    failures = (
        read_failures(view, failed, needed, view.notable_nodes(failed), theirs) if failed else {}
    )
    parents: dict[str, NodeKey] = {}
    for key, child_id in sorted(children.items()):
        started_at = heads[child_id].started_at
        if child_id != key[0] and (started_at is None or started_at >= heads[key[0]].attempt_start):
            parents.setdefault(child_id, key)
    linked = LinkedFailures(heads, parents, failures)
    linked.find_caught(view, EarlierAttempts(view, [heads[run_id] for run_id in read]).caught())
    return linked
