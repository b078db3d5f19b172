"""A whole tree as a stream, at any size."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import partial
from itertools import chain, starmap
from operator import itemgetter
from typing import TypeVar

import msgspec

from domain.batching import batches
from domain.errors import UnknownRunError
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
from projections.tree.loading import ancestors_of, ids_in_scope, load_nodes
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
            read = partial(annotated_runs, facts=self._facts, runs=heads, payloads=True)
            return self._read(read, heads)

        def rows(nodes: list[Node]) -> Iterator[bytes]:
            read = partial(annotated_rows, facts=self._facts, nodes=nodes, payloads=True)
            return (items for _, items in self._read(read, nodes))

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
        ancestors = self._read(partial(ancestors_of, run_id=root_id), [])
        trace = otlp.Trace(self._facts.findings, ancestors[0].id if ancestors else root_id)
        for heads in self._run_batches():
            records = self._read(partial(fetch_records, runs=heads), heads)
            yield from starmap(trace.run_span, records)
        for nodes in self._row_batches():
            for stretch, entries in self._read(partial(fetch_stretches, nodes=nodes), nodes):
                for node, entry in zip(stretch, entries.split(SEPARATOR), strict=True):
                    yield trace.node_span(node, entry + b"}")

    def _run_batches(self) -> Iterator[list[RunHead]]:
        return record_batches(place.run.head for place in self._tree.places.values())

    def _row_batches(self) -> Iterator[list[Node]]:
        for batch in stretch_batches(self._tree.rows):
            nodes = list(chain(*batch))
            # A node that was open may since have closed, with a result of any size.
            if opened := [(n.run_id, n.seq, n.seq) for n in nodes if n.state == "running"]:
                with self._database.session() as session:
                    latest = chain(*load_nodes(session, opened).values())
                sizes = {(node.run_id, node.seq): node.size for node in latest}
                sized = ((node, sizes.get((node.run_id, node.seq), node.size)) for node in nodes)
                for part in batches(sized, itemgetter(1), BATCH_BYTES):
                    yield [node for node, _ in part]
            else:
                yield nodes

    def _read(
        self, read: Callable[[Session], Iterable[T]], of: Iterable[Node | RunHead]
    ) -> list[T]:
        """Raises once one of the runs has gone, so that no export lacks rows that it counts."""
        ids = {self._tree.root.head.id, *(x.run_id if isinstance(x, Node) else x.id for x in of)}
        sql = "SELECT run_id, state FROM members WHERE run_id IN :ids"
        with self._database.session() as session:
            states = dict[str, str](session.rows(sql, ids=list(ids)))
            if gone := [run_id for run_id in ids if states.get(run_id) != "kept"]:
                raise UnknownRunError(min(gone))
            # Another workflow may since have taken one of the ids.
            own = {
                i for i in ids if (run := self._tree.runs[i].head).status and not run.out_of_scope
            }
            if taken := own - ids_in_scope(session, own):
                raise UnknownRunError(min(taken))
            return list(read(session))


FORMATS = {"json": _Export.as_json, "otlp": _Export.as_otlp, "otlp-lines": _Export.as_otlp_lines}


def export(reader: TreeReader, run_id: str, form: str) -> tuple[Iterator[bytes], int]:
    """The export in pieces, and about how many bytes of memory it holds until its end."""
    with reader.open(run_id) as (session, cached):
        facts = reader.facts(session, cached)
    largest = max(run.head.largest_entry for run in cached.tree.runs.values())
    # A batch may be held three times: as stored, as written, and joined.
    memory = cached.memory + 3 * max(BATCH_BYTES, largest)
    # The pieces are made after the request has been answered, and must still have its scope.
    pieces = FORMATS[form](_Export(reader.database, facts))
    return iter(partial(copy_context().run, next, pieces, None), None), memory


def _commas(items: Iterable[bytes]) -> Iterator[bytes]:
    return (b"," + item if index else item for index, item in enumerate(items))
