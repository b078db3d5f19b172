"""A whole tree as a stream, at any size."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, starmap
from typing import TypeVar

import msgspec

from domain.batching import batches
from domain.log.tree.facts import TreeFacts
from domain.log.tree.run import Node, RunHead
from projections.sql import SEPARATOR, Database, Session
from projections.tree import otlp
from projections.tree.annotated import annotated_rows, annotated_runs
from projections.tree.entries import (
    BATCH_BYTES,
    fetch_records,
    fetch_stretches,
    record_batches,
    stretch_batches,
)
from projections.tree.loading import ancestors_of, version_of
from projections.tree.reader import TreeReader

T = TypeVar("T")

# Far under the 20 MiB that an OpenTelemetry collector takes in one request by default.
_OTLP_LINE_BYTES = 1024 * 1024


class _Export:
    """Each batch has its own transaction, so that none stays open while a slow client reads."""

    def __init__(self, database: Database, facts: TreeFacts) -> None:
        self._database, self._facts, self._tree = database, facts, facts.tree

    def as_json(self) -> Iterator[bytes]:
        def runs(heads: list[RunHead]) -> list[bytes]:
            return self._read(partial(annotated_runs, facts=self._facts, runs=heads, payloads=True))

        def rows(nodes: list[Node]) -> Iterator[bytes]:
            read = partial(annotated_rows, facts=self._facts, nodes=nodes, payloads=True)
            return (items for _, items in self._read(read))

        yield b'{"execution":%b,"rows":[' % runs([self._tree.root.head])[0]
        yield from _commas(chain.from_iterable(map(rows, self._row_batches())))
        yield b'],"executions":['
        yield from _commas(chain.from_iterable(map(runs, self._run_batches())))
        yield b'],"derived":%b}' % msgspec.json.encode(self._facts.of_tree())

    def as_otlp(self) -> Iterator[bytes]:
        yield otlp.OPENING
        yield from _commas(self._spans())
        yield otlp.CLOSING

    def as_otlp_lines(self) -> Iterator[bytes]:
        room = _OTLP_LINE_BYTES - len(otlp.OPENING + otlp.CLOSING)
        for spans in batches(self._spans(), lambda span: len(span) + 1, room):
            yield b"%b%b%b\n" % (otlp.OPENING, b",".join(spans), otlp.CLOSING)

    def _spans(self) -> Iterator[bytes]:
        root_id = self._tree.root.head.id
        ancestors = self._read(partial(ancestors_of, run_id=root_id))
        trace = otlp.Trace(self._facts.findings, ancestors[0].id if ancestors else root_id)
        for heads in self._run_batches():
            yield from starmap(trace.run_span, self._read(partial(fetch_records, runs=heads)))
        for nodes in self._row_batches():
            for stretch, entries in self._read(partial(fetch_stretches, nodes=nodes)):
                for node, entry in zip(stretch, entries.split(SEPARATOR), strict=True):
                    yield trace.node_span(node, entry + b"}")

    def _run_batches(self) -> Iterator[list[RunHead]]:
        return record_batches(place.run.head for place in self._tree.places.values())

    def _row_batches(self) -> Iterator[list[Node]]:
        return (list(chain(*batch)) for batch in stretch_batches(self._tree.rows))

    def _read(self, read: Callable[[Session], Iterable[T]]) -> list[T]:
        with self._database.session() as session:
            version_of(session, self._tree.root.head.id)  # It raises once the tree has gone.
            return list(read(session))


FORMATS = {"json": _Export.as_json, "otlp": _Export.as_otlp, "otlp-lines": _Export.as_otlp_lines}


def export(reader: TreeReader, run_id: str, form: str) -> tuple[Iterator[bytes], int]:
    """The export in pieces, and about how many bytes of memory it holds until its end."""
    with reader.open(run_id) as (session, cached):
        facts = reader.facts(session, cached)
    largest = max(run.head.largest_entry for run in cached.tree.runs.values())
    # A batch may be held three times: as stored, as written, and joined.
    memory = cached.memory + 3 * max(BATCH_BYTES, largest)
    return FORMATS[form](_Export(reader.database, facts)), memory


def _commas(items: Iterable[bytes]) -> Iterator[bytes]:
    return (b"," + item if index else item for index, item in enumerate(items))
