"""A whole tree as a stream, at any size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from projections import otlp
from projections.annotated import AnnotatedTree
from projections.known_trees import KnownTrees, unknown_run
from projections.outline import Span
from projections.ports import SEPARATOR, LogReader, LogView
from projections.runs import ancestors_of
from projections.silence import Silence
from projections.stored_bytes import PAGE_BYTES, fetch_records, fetch_spans

T = TypeVar("T")

_MAX_PORTION = 5000


class Exports:
    def __init__(self, reader: LogReader, known: KnownTrees, silence: Silence) -> None:
        self._reader = reader
        self._known = known
        self._silence = silence

    def as_json(self, run_id: str) -> Iterator[bytes]:
        with self._reader.view() as view:
            tree = AnnotatedTree(view, self._known.of(view, run_id), self._silence.cutoff())
            root = next(tree.runs(view, [run_id], payloads=True))
        yield b'{"execution":%b,"rows":[' % root
        yield from _commas(
            self._read(
                tree,
                _row_portions(tree),
                lambda view, spans: (rows for _, rows in tree.rows(view, spans, True)),
            )
        )
        yield b'],"executions":['
        yield from _commas(
            self._read(tree, _run_portions(tree), lambda view, ids: tree.runs(view, ids, True))
        )
        yield b'],"derived":%b}' % msgspec.json.encode(tree.summary())

    def as_otlp(self, run_id: str) -> Iterator[bytes]:
        with self._reader.view() as view:
            tree = AnnotatedTree(view, self._known.of(view, run_id), self._silence.cutoff())
            ancestors = ancestors_of(view, run_id)
        trace = otlp.Trace(tree.outline, ancestors[0].id if ancestors else run_id)
        heads = tree.outline.runs

        def run_spans(view: LogView, run_ids: list[str]) -> Iterator[bytes]:
            for found in fetch_records(view, (heads[known] for known in run_ids)):
                yield trace.run_span(*found)

        def node_spans(view: LogView, spans: list[Span]) -> Iterator[bytes]:
            for span, entries in fetch_spans(view, spans, heads):
                yield from (
                    trace.node_span(span.run_id, entry + b"}") for entry in entries.split(SEPARATOR)
                )

        yield otlp.OPENING
        yield from _commas(
            self._read(tree, _run_portions(tree), run_spans),
            self._read(tree, _row_portions(tree), node_spans),
        )
        yield otlp.CLOSING

    def _read(
        self,
        tree: AnnotatedTree,
        portions: Iterable[T],
        read: Callable[[LogView, T], Iterable[bytes]],
    ) -> Iterator[bytes]:
        """A transaction a portion, so that none stays open while a slow client reads."""
        for portion in portions:
            with self._reader.view() as view:
                if view.tree_version(tree.outline.root_id) is None:
                    raise unknown_run(tree.outline.root_id)
                items = list(read(view, portion))
            yield from items


def _portion_size(tree: AnnotatedTree) -> int:
    largest = max(head.largest_entry for head in tree.outline.runs.values())
    return max(1, min(PAGE_BYTES // largest, _MAX_PORTION))


def _row_portions(tree: AnnotatedTree) -> Iterator[list[Span]]:
    order, size = tree.survey.order, _portion_size(tree)
    return (list(order.slice(offset, size)) for offset in range(0, order.total, size))


def _run_portions(tree: AnnotatedTree) -> Iterator[list[str]]:
    run_ids, size = list(tree.outline.runs), _portion_size(tree)
    return (run_ids[start : start + size] for start in range(0, len(run_ids), size))


def _commas(*sources: Iterable[bytes]) -> Iterator[bytes]:
    separator = b""
    for source in sources:
        for item in source:
            yield separator + item
            separator = b","
