"""Taking runs out of the log. They are hidden at once, and then deleted a slice at a time.

Pruning, erasing and commits all use this, in a session that holds the log's lock alone.
"""

import os
from collections.abc import Collection, Sequence

from domain.batching import batches
from domain.log.members import BYTES_A_SLICE, NODES_A_SLICE, HiddenRun, MemberState
from projections.sql import Session

_NODE_TABLES = ("nodes", "earlier_entries")


def new_stamp() -> int:
    """A tree's version number comes again after a failover loses commits. Its stamp does not."""
    return int.from_bytes(os.urandom(7))


def hide_trees(session: Session, tree_ids: list[str], state: MemberState) -> list[str]:
    """Hide the trees at once, however large their entries are, and return their runs' ids."""
    removed = session.rows("DELETE FROM trees WHERE id IN :ids RETURNING runs", ids=tree_ids)
    session.rows("DELETE FROM tree_changes WHERE tree_id IN :ids", ids=tree_ids)
    session.rows("UPDATE run_counts SET kept = kept - :runs", runs=sum(n for (n,) in removed))
    sql = "UPDATE members SET state = :state, tree_id = '' WHERE tree_id IN :ids RETURNING run_id"
    return [run_id for (run_id,) in session.rows(sql, ids=tree_ids, state=state)]


def hide_part(session: Session, run_ids: list[str]) -> None:
    """Prune some runs of one tree. Each parent that stays counts the children that it lost."""
    [(tree_id,)] = session.rows("SELECT tree_id FROM members WHERE run_id = :id", id=run_ids[0])
    hidden = session.rows(
        """
        UPDATE members SET state = 'pruning', tree_id = '' WHERE run_id IN :ids
        RETURNING record_commits
        """,
        ids=run_ids,
    )
    runs = sum(records > 0 for (records,) in hidden)
    session.rows("UPDATE run_counts SET kept = kept - :runs", runs=runs)
    session.rows(
        """
        UPDATE members SET pruned_children = pruned_children + lost.children FROM (
            SELECT parent_id, count(*) AS children FROM (
                SELECT parent_id, id FROM runs WHERE id IN :ids
                UNION SELECT run_id, child_id FROM nodes WHERE child_id IN :ids
            ) AS links GROUP BY parent_id
        ) AS lost WHERE run_id = lost.parent_id AND state = 'kept'
        """,
        ids=run_ids,
    )
    sql = "UPDATE trees SET runs = runs - :n, version = version + 1, stamp = :stamp WHERE id = :id"
    session.rows(sql, id=tree_id, n=runs, stamp=new_stamp())
    _unlink(session, run_ids)


def hidden_among(session: Session, run_ids: Collection[str], state: MemberState) -> list[HiddenRun]:
    # Appending '' keeps the planner on the primary key, and off the index of states.
    rows = session.rows(
        """
        SELECT run_id, state, last_seq, largest_entry FROM members
        WHERE run_id IN :ids AND state || '' = :state
        """,
        ids=list(run_ids),
        state=state,
    )
    return list(map(HiddenRun._make, rows))


def delete_slice(session: Session, runs: Sequence[HiddenRun]) -> bool:
    """Delete these runs, or some nodes of a large one. Return whether the runs are gone."""
    if runs[0].most_bytes > BYTES_A_SLICE and _delete_some_nodes(session, runs[0].id):
        return False
    ids = [run.id for run in runs]
    for table in _NODE_TABLES:
        session.rows(f"DELETE FROM {table} WHERE run_id IN :ids", ids=ids)
    session.rows("DELETE FROM runs WHERE id IN :ids", ids=ids)
    # The id may be used again, and must then not lead to what is left of this tree.
    _unlink(session, ids)
    if pruned := [run.id for run in runs if run.state == "pruning"]:
        session.rows("DELETE FROM members WHERE run_id IN :ids", ids=pruned)
    if erased := [run.id for run in runs if run.state == "erasing"]:
        session.rows("UPDATE members SET state = 'erased' WHERE run_id IN :ids", ids=erased)
        session.rows("UPDATE projector SET journal_due = 1")
    return True


def _delete_some_nodes(session: Session, run_id: str) -> bool:
    """Return whether the run had any nodes left."""
    for table in _NODE_TABLES:
        sql = f"SELECT seq, length(entry) FROM {table} WHERE run_id = :id ORDER BY seq LIMIT :n"
        if rows := session.rows(sql, id=run_id, n=NODES_A_SLICE):
            seq, _ = next(batches(rows, lambda row: int(row[1]), BYTES_A_SLICE))[-1]
            sql = f"DELETE FROM {table} WHERE run_id = :id AND seq <= :seq"
            session.rows(sql, id=run_id, seq=seq)
            return True
    return False


def _unlink(session: Session, run_ids: list[str]) -> None:
    for table in _NODE_TABLES:
        session.rows(f"UPDATE {table} SET child_id = NULL WHERE child_id IN :ids", ids=run_ids)
    session.rows("UPDATE runs SET parent_id = NULL WHERE parent_id IN :ids", ids=run_ids)
