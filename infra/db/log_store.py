"""Storing a batch of entries, and keeping each run in its tree."""

import os
import time
from collections import defaultdict
from itertools import groupby
from operator import itemgetter

import msgspec

from domain.log.attempts import entries_of, other_attempts
from domain.log.batch import Batch, connected_groups
from domain.log.erasure import without_erased
from domain.log.keys import RUN_RECORD
from domain.log.members import first_slice
from domain.log.ports import Stored
from infra.db.tree_store import SqlTreeStore
from projections.runs.removal import delete_slice, hidden_among, new_stamp
from projections.sql import Access, Database, Session

# A smaller tree is quick to read again. A reader that is further behind does so too.
FOLLOWED_FROM_ENTRIES = 1000
_FOLLOWED_FOR_ENTRIES = 20_000


class SqlLogStore:
    def __init__(self, database: Database) -> None:
        self._database = database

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
    """None if it must be done `alone`: the batch names a run that is not kept, or joins trees."""
    if not batch.members:
        return Stored()
    proposed = _propose_ids(batch)
    members = [
        (
            i,
            proposed[i],
            heard_at if m.entries else 0.0,
            int(m.has_record),
            m.last_seq,
            m.largest_entry,
        )
        for i, m in sorted(batch.members.items())
    ]
    stored_members = session.start("upsert_members", members)
    runs_written = session.start_writing("upsert_runs", batch.runs)
    nodes_written = session.start_writing("upsert_nodes", batch.nodes)
    only_nodes = [i for i, m in batch.members.items() if m.last_seq and not m.has_record]
    pending = "\n".join(run.id for run in batch.runs), "\n".join(only_nodes), heard_at
    session.start("add_pending", [pending])

    stored = [member[:3] for member in stored_members() if member[3] == "kept"]
    if len(stored) < len(members):
        return None
    in_use = {tree_id for _, tree_id, _ in stored}
    joined = connected_groups((), {(proposed[i], tree_id) for i, tree_id, _ in stored})
    fresh = set(proposed.values())
    existing = [[i for i in ids if i not in fresh] or ids for ids in joined]
    if not alone and any(len(ids) > 1 for ids in existing):
        return None

    growth: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])  # runs, entries
    final: dict[str, str] = {}
    for ids, trees in zip(joined, existing, strict=True):
        final |= dict.fromkeys(ids, _merge(session, trees, growth) if trees[1:] else trees[0])
    session.start("move_members", [(old, final[old]) for old in in_use if old != final[old]])
    opened = strays = 0
    for run_id, tree_id, record_commits in stored:
        member, totals = batch.members[run_id], growth[final[tree_id]]
        is_new = member.has_record and record_commits == 1
        opened += is_new
        strays += bool(member.entries) and not record_commits and tree_id in fresh
        totals[0] += is_new
        totals[1] += member.entries
    stamp = new_stamp()
    versions = session.start("upsert_trees", [(i, *growth[i], stamp) for i in sorted(growth)])
    if runs_written() + nodes_written() < len(batch.runs) + len(batch.nodes):
        _store_other_attempts(session, batch)
    counts = session.rows("count_opened", runs=opened, strays=strays) if opened or strays else None
    for tree_id, version in versions():
        if version >= FOLLOWED_FROM_ENTRIES and (entries := growth[tree_id][1]):
            run_ids = [run_id for run_id, own, _ in stored if final[own] == tree_id]
            _log_changes(session, tree_id, range(version - entries, version), stamp, batch, run_ids)
    return Stored(opened + strays, *counts[0]) if counts else Stored()


def _store_other_attempts(session: Session, batch: Batch) -> None:
    """The upserts pass over an entry whose start differs from the stored one's."""
    starts = session.start("stored_starts", [entry[:2] for entry in entries_of(batch)])()
    found = other_attempts(batch, {(run_id, seq): start for run_id, seq, start in starts})
    session.start("add_earlier_entries", found.late)
    if found.replaced:
        for query in ("copy_to_earlier_entries", "delete_runs_at", "delete_nodes_at"):
            session.start(query, found.replaced)
        replaced = set(found.replaced)
        session.start("upsert_runs", [r for r in batch.runs if (r.id, RUN_RECORD) in replaced])
        session.start("upsert_nodes", [node for node in batch.nodes if node[:2] in replaced])
    if found.reused_ids:
        session.rows("mark_reused", ids=found.reused_ids)


def _log_changes(
    session: Session, tree_id: str, versions: range, stamp: int, batch: Batch, run_ids: list[str]
) -> None:
    written = {run_id: list[int]() for run_id in run_ids if batch.members[run_id].entries}
    for run_id, nodes in groupby(batch.nodes, itemgetter(0)):
        if run_id in written:
            written[run_id] = [next(nodes)[1], batch.members[run_id].last_seq]
    row = tree_id, versions.stop, len(versions), stamp, msgspec.json.encode(written).decode()
    session.start("add_tree_changes", [row])
    if versions.start // _FOLLOWED_FOR_ENTRIES != versions.stop // _FOLLOWED_FOR_ENTRIES:
        before = versions.stop - _FOLLOWED_FOR_ENTRIES
        session.rows("forget_tree_changes", tree_id=tree_id, before=before)


def _propose_ids(batch: Batch) -> dict[str, str]:
    """A new tree id for each linked set of runs. Runs that are already stored keep theirs."""
    # Ids start with the time, so that new trees are adjacent in the indexes.
    prefix = f"{time.time_ns() // 1000:013x}{os.urandom(4).hex()}"
    return {
        run_id: f"{prefix}{number:04x}"
        for number, group in enumerate(connected_groups(batch.members, batch.links))
        for run_id in group
    }


def _merge(session: Session, tree_ids: list[str], growth: dict[str, list[int]]) -> str:
    # The largest keeps its id, so that no run is moved often.
    (survivor, _, _), *absorbed = session.rows("trees_by_size", ids=tree_ids)
    growth[survivor] = [sum(row[1] for row in absorbed), sum(row[2] for row in absorbed)]
    absorbed_ids = [row[0] for row in absorbed]
    session.rows("delete_trees", ids=absorbed_ids)
    session.rows("delete_tree_changes", ids=absorbed_ids)
    session.rows("move_pins", survivor=survivor, ids=absorbed_ids)
    return str(survivor)
