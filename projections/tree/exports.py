"""A whole tree as a stream, at any size."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import starmap
from typing import TypeVar

import msgspec

from domain.batching import batches
from domain.errors import unknown_run
from projections.tree import otlp
from projections.tree.annotated import AnnotatedTree, TreeReader
from projections.tree.cache import BYTES_PER_WEIGHT
from projections.tree.ports import SEPARATOR, TreeView
from projections.tree.shape.outline import RowRange
from projections.tree.shape.relatives import ancestors_of
from projections.tree.stored_bytes import (
    BATCH_BYTES,
    fetch_ranges,
    fetch_records,
    measured_batches,
    range_batches,
    run_batches,
)

T = TypeVar("T")

# Far under the 20 MiB that an OpenTelemetry collector takes in one request by default.
_OTLP_LINE_BYTES = 1024 * 1024


def export(reader: TreeReader, run_id: str, form: str) -> tuple[Iterator[bytes], int]:
    """The export in pieces, and about how many bytes of memory it holds until its end."""
    with reader.open_copy(run_id) as (_, tree):
        largest = max(head.largest_entry for head in tree.outline.runs.values())
    # A batch may be held three times: as stored, as written, and joined.
    memory = tree.cached.weight * BYTES_PER_WEIGHT + 3 * max(BATCH_BYTES, largest)
    return FORMATS[form](reader, run_id, tree), memory


def _as_json(reader: TreeReader, run_id: str, tree: AnnotatedTree) -> Iterator[bytes]:
    def runs(run_ids: list[str]) -> list[bytes]:
        return _read(reader, run_id, partial(tree.runs, run_ids=run_ids, payloads=True))

    yield b'{"execution":%b,"rows":[' % runs([run_id])[0]
    yield from _commas(
        rows
        for ranges in _row_batches(reader, run_id, tree)
        for _, rows in _read(reader, run_id, partial(tree.rows, ranges=ranges, payloads=True))
    )
    yield b'],"executions":['
    yield from _commas(
        run
        for heads in run_batches(tree.outline.runs.values())
        for run in runs([head.id for head in heads])
    )
    yield b'],"derived":%b}' % msgspec.json.encode(tree.summary())


def _as_otlp(reader: TreeReader, run_id: str, tree: AnnotatedTree) -> Iterator[bytes]:
    yield otlp.OPENING
    yield from _commas(_spans(reader, run_id, tree))
    yield otlp.CLOSING


def _as_otlp_lines(reader: TreeReader, run_id: str, tree: AnnotatedTree) -> Iterator[bytes]:
    room = _OTLP_LINE_BYTES - len(otlp.OPENING + otlp.CLOSING)
    for spans in batches(_spans(reader, run_id, tree), lambda span: len(span) + 1, room):
        yield b"%b%b%b\n" % (otlp.OPENING, b",".join(spans), otlp.CLOSING)


FORMATS = {"json": _as_json, "otlp": _as_otlp, "otlp-lines": _as_otlp_lines}


def _spans(reader: TreeReader, run_id: str, tree: AnnotatedTree) -> Iterator[bytes]:
    ancestors = _read(reader, run_id, lambda view: ancestors_of(view, run_id))
    trace = otlp.Trace(tree.findings, ancestors[0].id if ancestors else run_id)
    heads = tree.outline.runs
    for runs in run_batches(heads.values()):
        yield from starmap(trace.run_span, _read(reader, run_id, partial(fetch_records, runs=runs)))
    for ranges in _row_batches(reader, run_id, tree):
        fetch = partial(fetch_ranges, ranges=ranges, runs=heads)
        for row_range, entries in _read(reader, run_id, fetch):
            for entry in entries.split(SEPARATOR):
                yield trace.node_span(row_range.run_id, entry + b"}")


def _read(reader: TreeReader, run_id: str, read: Callable[[TreeView], Iterable[T]]) -> list[T]:
    """Each batch has its own transaction, so that none stays open while a slow client reads."""
    with reader.open_view() as view:
        if view.tree_version(run_id) is None:
            raise unknown_run(run_id)
        return list(read(view))


def _row_batches(reader: TreeReader, run_id: str, tree: AnnotatedTree) -> Iterator[list[RowRange]]:
    runs = tree.outline.runs
    for batch in range_batches(tree.numbering.slice(0, tree.numbering.total), runs):
        yield from _read(reader, run_id, partial(measured_batches, batch=batch, runs=runs))


def _commas(items: Iterable[bytes]) -> Iterator[bytes]:
    return (b"," + item if index else item for index, item in enumerate(items))
