"""Fetching entries in batches of bounded size, and adding fields without re-encoding them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

import msgspec

from domain import jsontext
from domain.batching import batches
from projections.tree.ports import SEPARATOR, RunHead, TreeView
from projections.tree.shape.outline import RowRange

# A page of large entries ends early, so that it costs bounded memory.
PAGE_BYTES = 8 * 1024 * 1024

# Small enough to reuse memory, and to let other threads run between batches.
BATCH_BYTES = 1024 * 1024

# A run is fetched in batches sized by its largest entry, unless that is larger than this. Then
# its entries are assumed to be small, and only the ranges where one is not are measured.
_LARGE_ENTRY_BYTES = 4096
_ASSUMED_ENTRY_BYTES = 1024

PLACE_MEMBERS = ("depth", "executionId")
ROW_MEMBERS = (*PLACE_MEMBERS, "derived")
_ESCAPED_LETTER = re.compile(rb"\\u00[4-7]")


def range_batches(
    ranges: Iterable[RowRange], runs: Mapping[str, RunHead]
) -> Iterator[list[RowRange]]:
    """Batches to fetch at once. One that holds large entries still needs `measured_batches`."""
    batch: list[RowRange] = []
    room = BATCH_BYTES
    for row_range in ranges:
        run_id, first, last, depth = row_range
        size = runs[run_id].largest_entry or 1
        size = size if size <= _LARGE_ENTRY_BYTES else _ASSUMED_ENTRY_BYTES
        while (needed := (last - first + 1) * size) > room:
            if fitting := room // size:
                batch.append(RowRange(run_id, first, first + fitting - 1, depth))
            yield batch
            batch, room, first = [], BATCH_BYTES, first + fitting
            row_range = RowRange(run_id, first, last, depth)
        batch.append(row_range)
        room -= needed
    if batch:
        yield batch


def measured_batches(
    view: TreeView, batch: list[RowRange], runs: Mapping[str, RunHead]
) -> Iterator[list[RowRange]]:
    """The batch in parts that each hold BATCH_BYTES at most, or a single entry."""
    if not _has_large_entries(batch, runs):
        yield batch
        return
    sizes = view.entry_sizes([row_range[:3] for row_range in batch])
    for part in batches(sizes, lambda entry: entry[2], BATCH_BYTES):
        pieces = []
        for position, own in groupby(part, lambda entry: entry[0]):
            seqs = [seq for _, seq, _ in own]
            pieces.append(batch[position]._replace(first=seqs[0], last=seqs[-1]))
        yield pieces


def run_batches(runs: Iterable[RunHead]) -> Iterator[list[RunHead]]:
    return batches(runs, lambda run: run.largest_entry, BATCH_BYTES)


def fetch_ranges(
    view: TreeView,
    ranges: Iterable[RowRange],
    runs: Mapping[str, RunHead],
    without: Collection[str] = (),
) -> Iterator[tuple[RowRange, bytes]]:
    """Each range with its joined entries. A range that may be large comes in several pieces.

    `without` names the members that the caller will add: strict parsers refuse a repeat.
    """
    for batch, fetched in _fetch_batches(view, ranges, runs):
        # One search of the whole batch costs far less than one of each small range.
        if without and _may_hold(b"".join(fetched), without):
            fetched = [_without(entries, without) for entries in fetched]
        yield from (pair for pair in zip(batch, fetched, strict=True) if pair[1])


def fetch_records(view: TreeView, runs: Iterable[RunHead]) -> Iterator[tuple[str, bytes]]:
    """The stored record of each run that has one, in the order given."""
    for batch in run_batches(runs):
        records = view.records([run.id for run in batch])
        yield from ((run.id, records[run.id]) for run in batch if run.id in records)


def with_fields(entries: bytes, fields: bytes) -> bytes:
    """Turn joined entries into array items that each end with `fields` (`,"a":1`)."""
    return entries.replace(SEPARATOR, fields + b"},") + (fields + b"}")


def with_derived(record: bytes, facts: Mapping[str, object]) -> bytes:
    return b"%b%b}" % (_without(record[:-1], ("derived",)), derived_field(facts))


def whole_node(view: TreeView, run_id: str, seq: int) -> bytes | None:
    [entry] = view.entries_in([(run_id, seq, seq)])
    return entry + b"}" if entry else None


def place_fields(row_range: RowRange) -> bytes:
    return b',"depth":%d,"executionId":%b' % (
        row_range.depth,
        msgspec.json.encode(row_range.run_id),
    )


def derived_field(facts: Mapping[str, object]) -> bytes:
    return b',"derived":' + msgspec.json.encode(facts)


def array_of(items: Iterable[bytes]) -> msgspec.Raw:
    return msgspec.Raw(b"[%b]" % b",".join(items))


def _may_hold(text: bytes, names: Collection[str]) -> bool:
    return any(b'"%b"' % name.encode() in text for name in names) or bool(
        b"\\" in text and _ESCAPED_LETTER.search(text)
    )


def _without(entries: bytes, names: Collection[str]) -> bytes:
    def cleaned(entry: bytes) -> bytes:
        members = jsontext.fields_of(entry + b"}", "An entry")
        others = {name: value for name, value in members.items() if name not in names}
        return entry if len(others) == len(members) else msgspec.json.encode(others)[:-1]

    if not _may_hold(entries, names):
        return entries
    return SEPARATOR.join(
        cleaned(entry) if _may_hold(entry, names) else entry for entry in entries.split(SEPARATOR)
    )


def _fetch_batches(
    view: TreeView, ranges: Iterable[RowRange], runs: Mapping[str, RunHead]
) -> Iterator[tuple[Sequence[RowRange], Sequence[bytes]]]:
    for batch in range_batches(ranges, runs):
        bounds = [row_range[:3] for row_range in batch]
        if not _has_large_entries(batch, runs):
            yield batch, view.entries_in(bounds)
            continue
        tried = zip(batch, view.small_entries_in(bounds, _LARGE_ENTRY_BYTES), strict=True)
        for is_fetched, pairs in groupby(tried, lambda pair: bool(pair[1])):
            alike, fetched = zip(*pairs, strict=True)
            if is_fetched:
                yield alike, fetched
                continue
            for part in measured_batches(view, list(alike), runs):
                yield part, view.entries_in([row_range[:3] for row_range in part])


def _has_large_entries(batch: list[RowRange], runs: Mapping[str, RunHead]) -> bool:
    return any(runs[row_range.run_id].largest_entry > _LARGE_ENTRY_BYTES for row_range in batch)
