"""Storing a batch of entries, and keeping each run in its tree.

Writers lock rows in one order, sorted within each table, so they cannot deadlock: members, runs,
nodes, trees, and last the counts.
"""

import os
import time
from itertools import groupby
from operator import itemgetter

import msgspec

from domain.log import merging
from domain.log.attempts import entries_of, other_attempts
from domain.log.batch import Batch
from domain.log.erasure import without_erased
from domain.log.keys import RUN_RECORD
from domain.log.members import first_slice
from domain.log.ports import Stored
from infra.db.tree_store import SqlTreeStore
from projections.runs.removal import delete_slice, hidden_among, new_stamp
from projections.scope import unscoped
from projections.sql import Access, Database, Session

# A smaller tree is quick to read again. A reader that is further behind does so too.
FOLLOWED_FROM_ENTRIES = 1000
_FOLLOWED_FOR_ENTRIES = 20_000

_UPSERT_MEMBERS = """
    INSERT INTO members (
        run_id, tree_id, heard_at, first_heard_at, record_commits, last_seq, largest_entry
    )
    ROWS(text, text, float8, float8, bigint, integer, integer)
    ON CONFLICT (run_id) DO UPDATE SET
        heard_at = greatest(members.heard_at, excluded.heard_at),
        first_heard_at = CASE WHEN members.record_commits = 0
            THEN excluded.first_heard_at ELSE members.first_heard_at END,
        record_commits = members.record_commits + excluded.record_commits,
        last_seq = greatest(members.last_seq, excluded.last_seq),
        largest_entry = greatest(members.largest_entry, excluded.largest_entry)
    RETURNING run_id, tree_id, record_commits, state
"""
_INSERT_NODES = """
    INSERT INTO nodes (run_id, seq, name, state, started_at, ended_at, parent_seq, child_id, entry)
    ROWS(text, integer, text, text, float8, float8, integer, text, bytea)
"""
# These two rewrite within one attempt, and a replayed 'running' entry does not reopen what has
# ended. domain/log/attempts.py decides what becomes of the entries that they pass over.
_UPSERT_RUNS = """
    INSERT INTO runs (
        id, workflow, status, started_at, ended_at, parent_id, parent_node, trigger_id, node_count,
        entry
    )
    ROWS(text, text, text, float8, float8, text, text, text, integer, bytea)
    ON CONFLICT (id) DO UPDATE SET
        workflow = excluded.workflow, status = excluded.status,
        ended_at = excluded.ended_at, parent_id = excluded.parent_id,
        parent_node = excluded.parent_node, trigger_id = excluded.trigger_id,
        node_count = excluded.node_count, entry = excluded.entry
    WHERE excluded.started_at = runs.started_at
        AND (excluded.status <> 'running' OR runs.status = 'running')
"""
_UPSERT_NODES = f"""
    {_INSERT_NODES}
    ON CONFLICT (run_id, seq) DO UPDATE SET
        name = excluded.name, state = excluded.state, ended_at = excluded.ended_at,
        parent_seq = excluded.parent_seq, child_id = excluded.child_id, entry = excluded.entry
    WHERE excluded.started_at = nodes.started_at
        AND (excluded.state <> 'running' OR nodes.state = 'running')
"""
_MOVE_MEMBERS = """
    WITH moved (old_id, new_id) AS (ROWS(text, text))
    UPDATE members SET tree_id = moved.new_id FROM moved WHERE members.tree_id = moved.old_id
"""
_UPSERT_TREES = """
    INSERT INTO trees (id, runs, version, stamp)
    ROWS(text, bigint, bigint, bigint)
    ON CONFLICT (id) DO UPDATE SET
        runs = trees.runs + excluded.runs,
        version = trees.version + excluded.version,
        stamp = excluded.stamp
    RETURNING id, version
"""
_COUNT_OPENED = """
    UPDATE run_counts SET opened = opened + :runs, kept = kept + :runs, strays = strays + :strays
    RETURNING kept + strays, opened - judged + strays
"""
_ADD_PENDING = "INSERT INTO pending_runs (record_ids, node_ids, at) ROWS(text, text, float8)"

# In the queries about attempts, a seq of 0 stands for the run's own record.
_STORED_STARTS = """
    WITH wanted (run_id, seq) AS (ROWS(text, integer))
    SELECT run_id, seq, CASE WHEN seq = 0
        THEN (SELECT started_at FROM runs WHERE id = wanted.run_id)
        ELSE (SELECT started_at FROM nodes WHERE run_id = wanted.run_id AND seq = wanted.seq) END
    FROM wanted
"""
_ADD_EARLIER_ENTRIES = """
    INSERT INTO earlier_entries (
        run_id, seq, name, state, started_at, ended_at, parent_seq, child_id, entry
    )
    ROWS(text, integer, text, text, float8, float8, integer, text, bytea)
    ON CONFLICT (run_id, seq, started_at) DO UPDATE SET
        name = excluded.name, state = excluded.state, ended_at = excluded.ended_at,
        parent_seq = excluded.parent_seq, child_id = excluded.child_id, entry = excluded.entry
"""
_COPY_TO_EARLIER_ENTRIES = """
    WITH wanted (run_id, seq) AS (ROWS(text, integer))
    INSERT INTO earlier_entries (
        run_id, seq, name, state, started_at, ended_at, parent_seq, child_id, entry
    )
    SELECT id, 0, workflow, status, started_at, ended_at, NULL, NULL, entry
    FROM wanted CROSS JOIN runs
    WHERE runs.id = wanted.run_id AND wanted.seq = 0 AND status || '' <> 'running'
    UNION ALL
    SELECT nodes.run_id, nodes.seq, name, state, started_at, ended_at, parent_seq, child_id, entry
    FROM wanted CROSS JOIN nodes
    WHERE nodes.run_id = wanted.run_id AND nodes.seq = wanted.seq AND state <> 'running'
"""
_RESET_FIRST_HEARD = """
    WITH restarted (id, at) AS (ROWS(text, float8))
    UPDATE members SET first_heard_at = restarted.at FROM restarted WHERE run_id = restarted.id
"""
_DELETE_RUNS_AT = """
    WITH wanted (run_id, seq) AS (ROWS(text, integer))
    DELETE FROM runs WHERE id IN (SELECT run_id FROM wanted WHERE seq = 0)
"""
_DELETE_NODES_AT = """
    WITH wanted (run_id, seq) AS (ROWS(text, integer))
    DELETE FROM nodes WHERE (run_id, seq) IN (SELECT run_id, seq FROM wanted)
"""


class SqlLogStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @unscoped()  # A key is the whole authority of a commit.
    def store(self, batch: Batch, heard_at: float) -> Stored:
        with self._database.session(Access.WRITE_LOG) as session:
            if stored := _store(session, batch, heard_at, alone=False):
                return stored
            session.discard()
        while True:
            with self._database.session(Access.WRITE_LOG_ALONE) as session:
                # What is left of a pruned run goes first, so that its id starts afresh.
                left = hidden_among(session, batch.members, "pruning")
                if not left or (delete_slice(session, part := first_slice(left)) and part == left):
                    batch = without_erased(SqlTreeStore(session), batch, heard_at)
                    stored = _store(session, batch, heard_at, alone=True)
                    assert stored, "Every run that the batch names is kept by now"
                    return stored


def _store(session: Session, batch: Batch, heard_at: float, alone: bool) -> Stored | None:
    """None if it must be done `alone`: the batch names a run that is not kept, or merges trees."""
    if not batch.members:
        return Stored()
    # Ids start with the time, so that new trees are adjacent in the indexes.
    proposed = merging.propose_trees(batch, f"{time.time_ns() // 1000:013x}{os.urandom(4).hex()}")
    rows = [
        (
            i,
            proposed[i],
            heard_at if m.entries else 0.0,
            heard_at if m.has_record else 0.0,
            int(m.has_record),
            m.last_seq,
            m.largest_entry,
        )
        for i, m in sorted(batch.members.items())
    ]
    stored_members = session.start(_UPSERT_MEMBERS, rows)
    runs_written = session.start_writing(_UPSERT_RUNS, batch.runs)
    only_nodes = [i for i, m in batch.members.items() if m.last_seq and not m.has_record]
    pending = "\n".join(run.id for run in batch.runs), "\n".join(only_nodes), heard_at
    session.start(_ADD_PENDING, [pending])

    members = [merging.StoredMember(*row[:3]) for row in stored_members() if row[3] == "kept"]
    if len(members) < len(rows):
        return None
    # A run that had no row in `members` has no nodes either. PostgreSQL stores a node with a
    # fifth less work if it need not look for a conflict.
    new = {run_id for run_id, tree_id, _ in members if tree_id == proposed[run_id]}
    session.start(_INSERT_NODES, [node for node in batch.nodes if node[0] in new])
    upserted = [node for node in batch.nodes if node[0] not in new]
    nodes_written = session.start_writing(_UPSERT_NODES, upserted)

    joined = merging.joinings(proposed, members)
    merged = merging.merged_trees(joined)
    if merged and not alone:
        return None
    placement = merging.place(batch, members, joined, _tree_sizes(session, merged))
    _delete_absorbed(session, {i: placement.moved[i] for i in merged if i in placement.moved})
    session.start(_MOVE_MEMBERS, list(placement.moved.items()))

    stamp, growth = new_stamp(), placement.growth
    trees = [(i, growth[i].runs, growth[i].entries, stamp) for i in sorted(growth)]
    versions = session.start(_UPSERT_TREES, trees)
    if runs_written() + nodes_written() < len(batch.runs) + len(upserted):
        _store_other_attempts(session, batch, heard_at)
    for tree_id, version in versions():
        if version >= FOLLOWED_FROM_ENTRIES and (entries := growth[tree_id].entries):
            run_ids = [run_id for run_id, own in placement.tree_of.items() if own == tree_id]
            _log_changes(session, tree_id, range(version - entries, version), stamp, batch, run_ids)
    if not (added := placement.opened + placement.strays):
        return Stored()
    [counts] = session.rows(_COUNT_OPENED, runs=placement.opened, strays=placement.strays)
    return Stored(added, *counts)


def _tree_sizes(session: Session, tree_ids: list[str]) -> dict[str, merging.TreeSize]:
    sql = "SELECT id, runs, version FROM trees WHERE id IN :ids"
    rows = session.rows(sql, ids=tree_ids) if tree_ids else []
    return {tree_id: merging.TreeSize(runs, version) for tree_id, runs, version in rows}


def _delete_absorbed(session: Session, survivors: dict[str, str]) -> None:
    """Delete the trees that were merged into others. Their pins go to the trees that survive."""
    if survivors:
        move_pins = """
            WITH moved (old_id, new_id) AS (ROWS(text, text))
            UPDATE pins SET tree_id = moved.new_id FROM moved WHERE pins.tree_id = moved.old_id
        """
        session.start(move_pins, list(survivors.items()))
        session.rows("DELETE FROM trees WHERE id IN :ids", ids=list(survivors))
        session.rows("DELETE FROM tree_changes WHERE tree_id IN :ids", ids=list(survivors))


def _store_other_attempts(session: Session, batch: Batch, heard_at: float) -> None:
    """The upserts pass over an entry whose start differs from the stored one's."""
    starts = session.start(_STORED_STARTS, [entry[:2] for entry in entries_of(batch)])()
    found = other_attempts(batch, {(run_id, seq): start for run_id, seq, start in starts})
    session.start(_ADD_EARLIER_ENTRIES, found.late)
    if found.replaced:
        for query in (_COPY_TO_EARLIER_ENTRIES, _DELETE_RUNS_AT, _DELETE_NODES_AT):
            session.start(query, found.replaced)
        replaced = set(found.replaced)
        restarted = [run for run in batch.runs if (run.id, RUN_RECORD) in replaced]
        session.start(_UPSERT_RUNS, restarted)
        session.start(_RESET_FIRST_HEARD, [(run.id, heard_at) for run in restarted])
        session.start(_UPSERT_NODES, [node for node in batch.nodes if node[:2] in replaced])
    if found.reused_ids:
        session.rows("UPDATE runs SET reused = 1 WHERE id IN :ids", ids=found.reused_ids)


def _log_changes(
    session: Session, tree_id: str, versions: range, stamp: int, batch: Batch, run_ids: list[str]
) -> None:
    written = {run_id: list[int]() for run_id in run_ids if batch.members[run_id].entries}
    for run_id, nodes in groupby(batch.nodes, itemgetter(0)):
        if run_id in written:
            written[run_id] = [next(nodes)[1], batch.members[run_id].last_seq]
    row = tree_id, versions.stop, len(versions), stamp, msgspec.json.encode(written).decode()
    add = """
        INSERT INTO tree_changes (tree_id, version, entries, stamp, written)
        ROWS(text, bigint, bigint, bigint, text)
    """
    session.start(add, [row])
    if versions.start // _FOLLOWED_FOR_ENTRIES != versions.stop // _FOLLOWED_FOR_ENTRIES:
        before = versions.stop - _FOLLOWED_FOR_ENTRIES
        forget = "DELETE FROM tree_changes WHERE tree_id = :tree_id AND version < :before"
        session.rows(forget, tree_id=tree_id, before=before)
