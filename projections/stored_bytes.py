"""Fetching entries in portions of bounded size, and adding fields without re-encoding them."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from projections.outline import Span
from projections.ports import SEPARATOR, ListedRun, LogView, RunHead

# A page of large entries ends early, so that it costs bounded memory.
PAGE_BYTES = 8 * 1024 * 1024

# Small enough to reuse memory, and to let other threads in between portions.
_PORTION_BYTES = 1024 * 1024


def fetch_spans(
    view: LogView, spans: Iterable[Span], runs: Mapping[str, RunHead]
) -> Iterator[tuple[Span, bytes]]:
    """Each span with its joined entries. A span that may be large comes in several pieces."""
    portion: list[Span] = []
    room = _PORTION_BYTES
    for span in spans:
        run_id, first, last, depth = span
        largest = runs[run_id].largest_entry
        while (last - first + 1) * largest > room:
            fitting = max(room // largest, 0 if portion else 1)
            if fitting:
                portion.append(Span(run_id, first, first + fitting - 1, depth))
                first += fitting
                span = Span(run_id, first, last, depth)
            yield from _fetch(view, portion)
            portion, room = [], _PORTION_BYTES
        if first <= last:
            portion.append(span)
            room -= (last - first + 1) * largest
    yield from _fetch(view, portion)


def fetch_records(
    view: LogView, runs: Iterable[RunHead | ListedRun]
) -> Iterator[tuple[str, bytes]]:
    """The stored record of each run that has one, in the order given."""
    portion: list[str] = []
    room = _PORTION_BYTES
    for run in runs:
        if run.largest_entry > room:
            yield from _records(view, portion)
            portion, room = [], _PORTION_BYTES
        portion.append(run.id)
        room -= run.largest_entry
    yield from _records(view, portion)


def with_fields(entries: bytes, fields: bytes) -> bytes:
    """Turn joined entries into array items that each end with `fields` (`,"a":1`).

    Coming last, these win over an entry's own fields of the same name.
    """
    return entries.replace(SEPARATOR, fields + b"},") + (fields + b"}")


def with_derived(record: bytes, facts: Mapping[str, object]) -> bytes:
    return b"%b%b}" % (record[:-1], derived_field(facts))


def whole_node(view: LogView, run_id: str, seq: int) -> bytes | None:
    [entry] = view.spans([(run_id, seq, seq)])
    return entry + b"}" if entry else None


def place_fields(span: Span) -> bytes:
    return b',"depth":%d,"executionId":%b' % (span.depth, msgspec.json.encode(span.run_id))


def derived_field(facts: Mapping[str, object]) -> bytes:
    return b',"derived":' + msgspec.json.encode(facts)


def array_of(items: Iterable[bytes]) -> msgspec.Raw:
    return msgspec.Raw(b"[%b]" % b",".join(items))


def _fetch(view: LogView, spans: list[Span]) -> Iterator[tuple[Span, bytes]]:
    fetched = view.spans([span[:3] for span in spans]) if spans else []
    return (pair for pair in zip(spans, fetched, strict=True) if pair[1])


def _records(view: LogView, run_ids: list[str]) -> Iterator[tuple[str, bytes]]:
    records = view.records(run_ids) if run_ids else {}
    return ((run_id, records[run_id]) for run_id in run_ids if run_id in records)
