"""Storing a batch of entries, and keeping each run in its run group."""

import os
import time
from collections import defaultdict
from itertools import groupby
from operator import itemgetter

import msgspec

from domain.log.batch import Batch, connected_groups
from domain.log.erasure import BLOCKED_FOR_MS, without_erased
from infra.db.database import Access, Database, Session
from infra.db.retention_store import ERASED, SqlRetentionStore

# A smaller tree is quick to read again. A reader that is further behind does so too.
FOLLOWED_FROM_ENTRIES = 1000
_FOLLOWED_FOR_ENTRIES = 20_000


class _MergeNeededError(Exception):
    """The batch links two stored groups. Merging them needs the log's lock exclusively."""


class _ErasedIdError(Exception):
    """The batch names a run that was erased."""


class SqlLogStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def store(self, batch: Batch, heard_at: float) -> range:
        access = Access.WRITE_LOG
        while batch.members:
            try:
                return self._store(batch, heard_at, access)
            except _MergeNeededError:
                access = Access.MERGE_LOG
            except _ErasedIdError:
                batch = self._without_erased(batch, heard_at)
        return range(0)

    def _without_erased(self, batch: Batch, now: float) -> Batch:
        with self._database.session(Access.MERGE_LOG) as session:
            store = SqlRetentionStore(session)
            return without_erased(store, batch, store.blocked(batch.members, now - BLOCKED_FOR_MS))

    def _store(self, batch: Batch, heard_at: float, access: Access) -> range:
        proposed = _propose_ids(batch)
        members = [
            (
                run_id,
                proposed[run_id],
                heard_at if m.entries else 0.0,
                int(m.has_record),
                m.last_seq,
                m.largest_entry,
            )
            for run_id, m in sorted(batch.members.items())
        ]
        with_nodes = (
            run_id for run_id, m in batch.members.items() if m.last_seq and not m.has_record
        )
        pending = "\n".join(run.id for run in batch.runs), "\n".join(with_nodes)
        with self._database.session(access) as session:
            stored_members = session.start("upsert_members", members)
            session.start("upsert_runs", batch.runs)
            session.start("upsert_nodes", batch.nodes)
            session.start("add_pending", [pending])
            stored = stored_members()
            if any(group_id == ERASED for _, group_id, _ in stored):
                raise _ErasedIdError
            pairs = {(proposed[run_id], group_id) for run_id, group_id, _ in stored}
            growth: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])  # runs, entries
            final = _resolve_ids(session, pairs, growth, access)
            opened = 0
            for run_id, group_id, record_commits in stored:
                member, totals = batch.members[run_id], growth[final[group_id]]
                is_new = member.has_record and record_commits == 1
                opened += is_new
                totals[0] += is_new
                totals[1] += member.entries
            versions = session.start(
                "upsert_trees", [(tree, heard_at, *growth[tree]) for tree in sorted(growth)]
            )
            total = session.rows("count_opened", runs=opened)[0][0] if opened else 0
            for tree, version in versions():
                if version >= FOLLOWED_FROM_ENTRIES and (entries := growth[tree][1]):
                    run_ids = [run_id for run_id, group_id, _ in stored if final[group_id] == tree]
                    _log_changes(session, tree, range(version - entries, version), batch, run_ids)
        return range(total - opened + 1, total + 1)


def _log_changes(
    session: Session, tree_id: str, versions: range, batch: Batch, run_ids: list[str]
) -> None:
    written = {run_id: list[int]() for run_id in run_ids if batch.members[run_id].entries}
    for run_id, nodes in groupby(batch.nodes, itemgetter(0)):
        if run_id in written:
            written[run_id] = list(map(itemgetter(1), nodes))
    row = tree_id, versions.stop, len(versions), msgspec.json.encode(written).decode()
    session.start("add_tree_changes", [row])
    if versions.start // _FOLLOWED_FOR_ENTRIES != versions.stop // _FOLLOWED_FOR_ENTRIES:
        before = versions.stop - _FOLLOWED_FOR_ENTRIES
        session.rows("forget_tree_changes", tree_id=tree_id, before=before)


def _propose_ids(batch: Batch) -> dict[str, str]:
    """A new group id for each linked set of runs. Runs that are already stored keep theirs."""
    # Ids start with the time, so that new groups are adjacent in the indexes.
    prefix = f"{time.time_ns() // 1000:013x}{os.urandom(4).hex()}"
    return {
        run_id: f"{prefix}{number:04x}"
        for number, group in enumerate(connected_groups(batch.members, batch.links))
        for run_id in group
    }


def _resolve_ids(
    session: Session, pairs: set[tuple[str, str]], growth: dict[str, list[int]], access: Access
) -> dict[str, str]:
    """Give each group one id, from (proposed, stored) pairs. Maps old ids to final ones."""
    fresh, in_use = {proposed for proposed, _ in pairs}, {stored for _, stored in pairs}
    final: dict[str, str] = {}
    for group_ids in connected_groups((), pairs):
        existing = [group_id for group_id in group_ids if group_id not in fresh] or group_ids
        if len(existing) > 1 and access is not Access.MERGE_LOG:
            raise _MergeNeededError
        survivor = _merge(session, existing, growth) if len(existing) > 1 else existing[0]
        final |= dict.fromkeys(group_ids, survivor)
    session.start("move_members", [(old, final[old]) for old in in_use if old != final[old]])
    return final


def _merge(session: Session, group_ids: list[str], growth: dict[str, list[int]]) -> str:
    # The largest keeps its id, so that no run is moved often.
    (survivor, _, _), *absorbed = session.rows("trees_by_size", ids=group_ids)
    growth[survivor] = [sum(row[1] for row in absorbed), sum(row[2] for row in absorbed)]
    absorbed_ids = [row[0] for row in absorbed]
    session.rows("delete_trees", ids=absorbed_ids)
    session.rows("delete_samples", ids=absorbed_ids)
    session.rows("delete_tree_changes", ids=absorbed_ids)
    session.rows("move_pins", survivor=survivor, ids=absorbed_ids)
    return str(survivor)
