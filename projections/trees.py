"""A run as a flat, depth-tagged tree, spliced from stored bytes."""

import threading
from collections import OrderedDict

from domain.errors import NotFoundError, quoted
from domain.log_keys import is_execution_id
from projections.outline import Outline, read_outline
from projections.ports import SEPARATOR, LogReader, LogView
from projections.stored_bytes import fetch_records, fetch_spans, place_fields, with_fields

MAX_WHOLE_ROWS = 250_000
MAX_WHOLE_BYTES = 256 * 1024 * 1024

_CACHED_SPANS = 100_000
_CACHED_OUTLINES = 256


class Outlines:
    """Remembers the outlines of recently read trees until a commit changes them."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, tuple[str, Outline]] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, view: LogView, run_id: str) -> Outline:
        version = view.tree_version(run_id) if is_execution_id(run_id) else None
        if version is None:
            raise unknown_run(run_id)
        known_version, outline = self._recent.get(run_id, (None, None))
        if outline is None or known_version != version:
            outline = read_outline(view, run_id)
            self._remember(run_id, version, outline)
        return outline

    def _remember(self, run_id: str, version: str, outline: Outline) -> None:
        with self._lock:
            self._recent[run_id] = version, outline
            self._recent.move_to_end(run_id)
            spans = sum(len(known.spans) for _, known in self._recent.values())
            while len(self._recent) > 1 and (
                spans > _CACHED_SPANS or len(self._recent) > _CACHED_OUTLINES
            ):
                spans -= len(self._recent.popitem(last=False)[1][1].spans)


class Trees:
    def __init__(self, reader: LogReader) -> None:
        self._reader = reader
        self._outlines = Outlines()

    def whole(self, run_id: str) -> bytes:
        """The answer of executionTree."""
        with self._reader.view() as view:
            outline = self._outlines.of(view, run_id)
            room = _Room()
            records = []
            for _, record in fetch_records(view, outline.runs.values()):
                if not room.take_record(record):
                    break
                records.append(record)
            parts = [b'{"execution":', records[0], b',"rows":[']
            for span, entries in fetch_spans(view, outline.spans, outline.runs):
                fields = place_fields(span)
                if entries := room.take_rows(entries, len(fields)):
                    parts += (with_fields(entries, fields), b",")
                if room.truncated:
                    break
        if parts[-1] == b",":
            parts.pop()
        ending = b'],"truncated":true}' if room.truncated else b"]}"
        return b"".join([*parts, b'],"executions":[', b",".join(records), ending])


def unknown_run(run_id: str) -> NotFoundError:
    return NotFoundError(f"No run has the id {quoted(run_id)}; it may have been pruned")


class _Room:
    """What is left of the limits on a whole tree."""

    def __init__(self) -> None:
        self.rows, self.bytes, self.truncated = MAX_WHOLE_ROWS, MAX_WHOLE_BYTES, False

    def take_record(self, record: bytes) -> bool:
        self.truncated = len(record) >= self.bytes
        self.bytes -= len(record) + 1
        return not self.truncated

    def take_rows(self, entries: bytes, added_per_row: int) -> bytes:
        rows = entries.count(SEPARATOR) + 1
        size = len(entries) + rows * added_per_row
        if rows <= self.rows and size <= self.bytes:
            self.rows -= rows
            self.bytes -= size
            return entries
        self.truncated = True
        fitting = []
        for entry in entries.split(SEPARATOR)[: self.rows]:
            self.bytes -= len(entry) + added_per_row + 1
            if self.bytes < 0:
                break
            fitting.append(entry)
        return SEPARATOR.join(fitting)
