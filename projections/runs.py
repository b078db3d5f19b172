"""Lists of runs, and single entries."""

from collections.abc import Callable, Iterator

import msgspec

from domain import jsontext
from domain.entries import RUN
from domain.errors import InvalidError, NotFoundError, quoted
from domain.filters import Condition, Filter, Group
from domain.log_keys import MAX_SEQ, is_execution_id
from projections.cursors import read_cursor, write_cursor
from projections.history import ShownEdit
from projections.known_trees import unknown_run
from projections.payloads import bare_run
from projections.ports import ListedRun, LogReader, LogView
from projections.silence import Facts, Silence
from projections.stored_bytes import (
    PAGE_BYTES,
    array_of,
    fetch_records,
    whole_node,
    with_derived,
)
from projections.trees import MAX_WHOLE_BYTES


class RunPage(msgspec.Struct, rename="camel"):
    items: msgspec.Raw
    next_cursor: str | None


class Ancestor(msgspec.Struct):
    """A run above another. `workflow` and `status` are None if its record is lost."""

    id: str
    workflow: str | None
    status: str | None
    node: str | None  # Its node that leads down.


class Runs:
    def __init__(self, reader: LogReader, silence: Silence) -> None:
        self._reader = reader
        self._silence = silence

    def page(
        self, selection: Filter, only_silent: bool, cursor: str | None, limit: int, payloads: bool
    ) -> RunPage:
        place = read_cursor(cursor, tuple[float, str]) if cursor else None
        items, size = [], 0
        with self._reader.view() as view:
            listed: dict[ListedRun, Facts] = {}
            for run, facts in self._listed(view, selection, only_silent, place, limit + 1):
                listed[run] = facts
                if len(listed) > limit:
                    break
            runs = list(listed)
            for run, (_, record) in zip(runs, fetch_records(view, runs[:limit]), strict=False):
                items.append(with_derived(record if payloads else bare_run(record), listed[run]))
                size += len(items[-1])
                if size > PAGE_BYTES:
                    break
        if len(items) == len(runs):
            return RunPage(array_of(items), None)
        last = runs[len(items) - 1]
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

    def run(self, run_id: str, edit_at: Callable[[int], ShownEdit | None]) -> bytes:
        """The run, with its ancestors and the edit that made the trigger that fired it."""
        if not is_execution_id(run_id):
            raise unknown_run(run_id)
        with self._reader.view() as view:
            found = next(self._listed(view, Condition("id", "eq", run_id), False, None, 2), None)
            if found is None:
                raise unknown_run(run_id)
            record = view.records([run_id])[run_id]
            facts = found[1] | {"ancestors": ancestors_of(view, run_id)}
        trigger = jsontext.decode(record, RUN).trigger
        if trigger and (edit := edit_at(trigger.revision)) and edit.trigger_id == trigger.id:
            facts["triggerEdit"] = edit
        return with_derived(record, facts)

    def node(self, run_id: str, seq: int) -> bytes:
        if is_execution_id(run_id) and 1 <= seq <= MAX_SEQ:
            with self._reader.view() as view:
                if entry := whole_node(view, run_id, seq):
                    return entry
        raise NotFoundError(f"Run {quoted(run_id)} has no node with that seq")

    def _listed(
        self,
        view: LogView,
        selection: Filter,
        only_silent: bool,
        place: tuple[float, str] | None,
        step: int,
    ) -> Iterator[tuple[ListedRun, Facts]]:
        """SQL finds the runs that are quiet; whether their descendants are too is settled here."""
        cutoff = self._silence.cutoff()
        if only_silent:
            quiet = (Condition("status", "eq", "running"), Condition("heardAt", "lt", cutoff))
            selection = Group("AND", (selection, *quiet))
        while True:
            after = (Condition("position", "before", place),) if place else ()
            runs = view.list_runs(Group("AND", (selection, *after)), 0, step)
            quiet_ids = [
                run.id for run in runs if run.status == "running" and run.heard_at < cutoff
            ]
            silent = self._silence.among(view, quiet_ids, cutoff)
            yield from (
                (run, silent.get(run.id, {})) for run in runs if run.id in silent or not only_silent
            )
            if len(runs) < step:
                return
            place, step = (runs[-1].started_at, runs[-1].id), step * 2


def ancestors_of(view: LogView, run_id: str) -> list[Ancestor]:
    """The root first."""
    known = {step.id: step for step in view.lineage(run_id)}
    step, ancestors = known.pop(run_id), []
    while step.parent_id in known:
        parent = known.pop(step.parent_id)
        ancestors.append(Ancestor(parent.id, parent.workflow, parent.status, step.parent_node))
        step = parent
    return ancestors[::-1]
