"""Attempts: a run's id may be used again, and its entries may then arrive in any order.

An entry's start tells its attempt. The latest attempt's entry is the one that is served.
An earlier one that had ended is kept beside it, so that it can be counted.
"""

from collections.abc import Mapping
from typing import NamedTuple

from domain.log.batch import Batch
from domain.log.entries import NodeRow
from domain.log.keys import RUN_RECORD

EARLIER_ATTEMPTS_KEPT = 10

EntryKey = tuple[str, int]  # A run's id, and a node's seq or RUN_RECORD.


class OtherAttempts(NamedTuple):
    replaced: list[EntryKey]  # Stored entries that a later attempt's entry in the batch replaces.
    late: list[NodeRow]  # Entries in the batch that ended, and belong to an earlier attempt.
    reused_ids: list[str]


def entries_of(batch: Batch) -> list[NodeRow]:
    """Its runs' records too, each in the form of a node that is named after its workflow."""
    records: list[NodeRow] = [
        (r.id, RUN_RECORD, r.workflow, r.status, r.started_at, r.ended_at, None, None, r.entry)
        for r in batch.runs
    ]
    return records + batch.nodes


def other_attempts(batch: Batch, stored_starts: Mapping[EntryKey, float]) -> OtherAttempts:
    found = OtherAttempts([], [], [])
    for entry in entries_of(batch):
        run_id, seq, _, state, started_at, *_ = entry
        stored = stored_starts[run_id, seq]
        if started_at > stored:
            found.replaced.append((run_id, seq))
        elif started_at < stored and state != "running":
            found.late.append(entry)
        if seq == RUN_RECORD and started_at != stored:
            found.reused_ids.append(run_id)
    return found
