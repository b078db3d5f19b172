"""Lists of runs, and single entries."""

import msgspec

from domain.errors import InvalidError, NotFoundError, quoted
from domain.filters import Condition, Filter, Group
from domain.log_keys import MAX_SEQ, is_execution_id
from projections.cursors import read_cursor, write_cursor
from projections.ports import LogReader
from projections.stored_bytes import array_of, fetch_records
from projections.trees import MAX_WHOLE_BYTES, unknown_run

# A page of large entries ends early, so that it costs bounded memory.
PAGE_BYTES = 16 * 1024 * 1024


class RunPage(msgspec.Struct, rename="camel"):
    items: msgspec.Raw
    next_cursor: str | None


class Runs:
    def __init__(self, reader: LogReader) -> None:
        self._reader = reader

    def page(self, selection: Filter, cursor: str | None, limit: int) -> RunPage:
        if cursor:
            after = Condition("position", "before", read_cursor(cursor, tuple[float, str]))
            selection = Group("AND", (selection, after))
        items, size = [], 0
        with self._reader.view() as view:
            listed = view.list_runs(selection, 0, limit + 1)
            for _, record in fetch_records(view, listed[:limit]):
                items.append(record)
                size += len(record)
                if size > PAGE_BYTES:
                    break
        if len(items) == len(listed):
            return RunPage(array_of(items), None)
        last = listed[len(items) - 1]
        return RunPage(array_of(items), write_cursor((last.started_at, last.id)))

    def slice(self, selection: Filter, offset: int, limit: int) -> tuple[msgspec.Raw, int]:
        """Runs by offset, with the number that match."""
        items, size = [], 0
        with self._reader.view() as view:
            for _, record in fetch_records(view, view.list_runs(selection, offset, limit)):
                items.append(record)
                size += len(record)
                if size > MAX_WHOLE_BYTES:
                    limit_mib = MAX_WHOLE_BYTES // 2**20
                    raise InvalidError(f"These runs pass {limit_mib} MiB; lower the limit", "limit")
            return array_of(items), view.count_runs(selection)

    def record(self, run_id: str) -> bytes:
        with self._reader.view() as view:
            records = view.records([run_id]) if is_execution_id(run_id) else {}
        if not records:
            raise unknown_run(run_id)
        return records[run_id]

    def node(self, run_id: str, seq: int) -> bytes:
        if is_execution_id(run_id) and 1 <= seq <= MAX_SEQ:
            with self._reader.view() as view:
                if entry := view.spans([(run_id, seq, seq)])[0]:
                    return entry
        raise NotFoundError(f"Run {quoted(run_id)} has no node with that seq")
