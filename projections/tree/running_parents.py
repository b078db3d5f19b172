"""The tries that running runs have made, read without the rest of their nodes.

A run may never end, and have tens of thousands of nodes. Only those near a failure are loaded.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from domain.log.tree.failures import REPEAT_WITHIN, later_tries
from domain.log.tree.handled import was_retried
from domain.log.tree.run import Run, RunHead
from projections.sql import Session
from projections.tree.entries import StoredEntries
from projections.tree.loading import SeqRange, load_heads, load_nodes

Call = tuple[str, int]  # A run's id, and the seq of its node that leads to a child run.


def running_calls(session: Session, child_ids: Collection[str]) -> list[Call]:
    """The nodes of running runs that lead to these. A run whose id was reused is loaded whole."""
    sql = """
        SELECT run_id, seq FROM nodes WHERE child_id IN :ids AND EXISTS (
            SELECT 1 FROM runs WHERE id = nodes.run_id AND status || '' = 'running' AND reused = 0
        )
    """
    return session.rows(sql, ids=list(child_ids)) if child_ids else []


def load_tries(session: Session, calls: Collection[Call]) -> list[Run]:
    """Each run with only these nodes, and those nearby that may repeat them."""
    seqs = defaultdict[str, set[int]](set)
    for run_id, seq in calls:
        seqs[run_id].add(seq)
    ranges = _joined((run_id, seq, seq + REPEAT_WITHIN) for run_id, seq in calls)
    nodes, runs = load_nodes(session, ranges), []
    for head in load_heads(session, seqs):
        names = {node.name for node in nodes[head.id] if node.seq in seqs[head.id]}
        runs.append(Run(head, [node for node in nodes[head.id] if node.name in names]))
    return runs


def children_to_judge_again(session: Session, changed: Collection[RunHead]) -> set[str]:
    """The failed children of running runs whose stored `handled` a new try has made untrue.

    A commit does not say which nodes it wrote. A new try is among its run's last nodes, or else
    it leads to a child that has just ended.
    """
    ends = [(h.id, h.last_seq) for h in changed if h.status == "running" and not h.reused]
    ends += running_calls(session, [head.id for head in changed if head.has_closed])
    ranges = _joined((run_id, seq - REPEAT_WITHIN, seq) for run_id, seq in ends if seq > 1)
    sql = """
        WITH near (id, first_seq, last_seq) AS (ROWS(text, integer, integer))
        SELECT nodes.run_id, seq, handled FROM near CROSS JOIN nodes CROSS JOIN failures
        WHERE nodes.run_id = near.id AND seq BETWEEN first_seq AND last_seq
            AND child_id IS NOT NULL AND state = 'failed'
            AND failures.run_id = child_id AND is_latest = 1 AND error_group <> ''
    """
    rows = session.start(sql, ranges)() if ranges else []
    stored = {(run_id, seq): bool(handled) for run_id, seq, handled in rows}
    found = set[str]()
    for run in load_tries(session, stored):
        failed = [node for node in run.calls if (node.run_id, node.seq) in stored]
        later = later_tries(run, failed, StoredEntries(session))
        found.update(
            node.child_id or ""
            for node in failed
            if was_retried(later.get(node, ())) != stored[node.run_id, node.seq]
        )
    return found


def _joined(ranges: Iterable[SeqRange]) -> list[SeqRange]:
    """The same seqs, each once. The ranges are all of one length."""
    joined: list[SeqRange] = []
    for run_id, first, last in sorted(ranges):
        if joined and joined[-1][0] == run_id and first <= joined[-1][2]:
            joined[-1] = run_id, joined[-1][1], last
        else:
            joined.append((run_id, first, last))
    return joined
