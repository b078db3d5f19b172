"""The two reads that join triggers to the log."""

from collections.abc import Iterator
from typing import cast

import msgspec

from domain import jsontext
from domain.errors import HistoryDamagedError
from domain.log.entries import TriggerReference
from projections.runs.listing import RunPageRequest, Runs
from projections.runs.ports import OpenRunView, RunQuery
from projections.tree.facts.silence import Facts
from projections.triggers.history import History
from projections.triggers.table import TriggerTable


class _Marks(msgspec.Struct, omit_defaults=True):
    silent: bool = False
    cancelled: bool = False


class _ListedRun(msgspec.Struct):
    id: str
    derived: _Marks


_LISTED_RUNS = msgspec.json.Decoder(list[_ListedRun])


def trigger_edit_of(trigger: TriggerReference | None, history: History) -> Facts:
    """The edit that made the revision of the trigger that fired a run, if it is known."""
    try:
        edit = history.event(trigger.revision) if trigger else None
    except HistoryDamagedError as error:
        return {"triggerEditError": str(error)}  # The run itself is still worth reading.
    return {"triggerEdit": edit} if trigger and edit and edit.trigger_id == trigger.id else {}


def last_firings(
    table: TriggerTable, open_view: OpenRunView, runs: Runs
) -> list[dict[str, object]]:
    """The latest run of each current trigger."""
    fields = ("triggerId", "lastFiredAt", "executionId", "status")
    trigger_ids = table.latest().triggers
    with open_view() as view:
        rows = sorted(view.last_firings(trigger_ids))
    marks = dict(_marks(runs, [run_id for _, _, run_id, status in rows if status != "done"]))
    return [dict(zip(fields, row, strict=True)) | marks.get(row[2], {}) for row in rows]


def _marks(runs: Runs, run_ids: list[str]) -> Iterator[tuple[str, Facts]]:
    """Which of the runs are silent or cancelled, as the list of runs judges them."""
    query, cursor = RunQuery(ids=run_ids, statuses=frozenset(["silent", "cancelled"])), None
    while run_ids:
        request = RunPageRequest(cursor, len(run_ids), payloads=False, in_nodes=False, count=False)
        page = runs.page(query, request)
        for run in jsontext.decode(cast(msgspec.Raw, page["items"]), _LISTED_RUNS):
            yield run.id, msgspec.to_builtins(run.derived)
        if not (cursor := cast(str | None, page["nextCursor"])):
            return
