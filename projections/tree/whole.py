"""A run as a flat, depth-tagged tree, spliced from stored bytes."""

from projections.sql import SEPARATOR
from projections.tree.entries import (
    PLACE_MEMBERS,
    fetch_records,
    fetch_stretches,
    place_fields,
    with_fields,
)
from projections.tree.reader import TreeReader

MAX_WHOLE_ROWS = 250_000
MAX_WHOLE_BYTES = 256 * 1024 * 1024


def whole_tree(reader: TreeReader, run_id: str) -> list[bytes]:
    """The answer of executionTree, in pieces, because joining them would double its memory."""
    with reader.open(run_id) as (session, cached):
        places, limits = cached.tree.places, _SizeLimits()
        records = []
        for _, record in fetch_records(session, (place.run.head for place in places.values())):
            if not limits.take_record(record):
                break
            records.append(record)
        parts = [b'{"execution":', records[0], b',"rows":[']
        for stretch, entries in fetch_stretches(session, cached.tree.rows, PLACE_MEMBERS):
            fields = place_fields(stretch[0].run_id, places[stretch[0].run_id].depth)
            if entries := limits.take_rows(entries, len(stretch), len(fields)):
                parts += (with_fields(entries, fields), b",")
            if limits.truncated:
                break
    if parts[-1] == b",":
        parts.pop()
    ending = b'],"truncated":true}' if limits.truncated else b"]}"
    return [*parts, b'],"executions":[', b",".join(records), ending]


class _SizeLimits:
    """What is left of the limits on a whole tree."""

    def __init__(self) -> None:
        self.rows, self.bytes, self.truncated = MAX_WHOLE_ROWS, MAX_WHOLE_BYTES, False

    def take_record(self, record: bytes) -> bool:
        self.truncated = len(record) >= self.bytes
        self.bytes -= len(record) + 1
        return not self.truncated

    def take_rows(self, entries: bytes, rows: int, added_per_row: int) -> bytes:
        size = len(entries) + rows * (added_per_row + 1)
        if rows <= self.rows and size <= self.bytes:
            self.rows -= rows
            self.bytes -= size
            return entries
        self.truncated = True
        fitting = []
        for entry in entries.split(SEPARATOR)[: self.rows]:
            self.bytes -= len(entry) + added_per_row + 2
            if self.bytes < 0:
                break
            fitting.append(entry)
        return SEPARATOR.join(fitting)
