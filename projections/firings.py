"""The reads that join triggers to the log."""

from contextlib import suppress
from datetime import datetime

from domain import jsontext
from domain.errors import HistoryDamagedError
from domain.log.entries import TriggerReference
from domain.log.tree.facts import Facts
from domain.log.tree.marks import with_shown_state
from domain.times import to_ms
from domain.triggers.trigger import TRIGGER
from projections.counts.model import trigger_key
from projections.counts.workflows import last_runs
from projections.runs.listing import Runs
from projections.sql import Database
from projections.triggers.events import HistoryFilter
from projections.triggers.history import History, ShownEdit
from projections.triggers.table import TriggerTable

_EDITS_SEARCHED = 1000


def trigger_edit_of(trigger: TriggerReference | None, started_at: float, history: History) -> Facts:
    """The edit that made the revision of the trigger that fired a run, if it is known."""
    try:
        edit = history.event(trigger.revision) if trigger else None
    except HistoryDamagedError as error:
        return {"triggerEditError": str(error)}  # The run itself is still worth reading.
    if not (trigger and edit and edit.trigger_id == trigger.id and edit.type != "deleted"):
        return {}
    # A later edit has only taken the number of one that a failover lost.
    return {"triggerEdit": edit} if to_ms(datetime.fromisoformat(edit.at)) <= started_at else {}


def edit_between(history: History, workflow: str, times: tuple[int, int]) -> ShownEdit | None:
    """The latest edit, in that time, of a trigger that runs the workflow."""
    wanted = HistoryFilter(since=times[0], until=times[1], newest_first=True)
    with suppress(HistoryDamagedError):
        for edit in history.page(wanted, None, _EDITS_SEARCHED).items:
            if edit.after != jsontext.NULL and TRIGGER.decode(edit.after).script == workflow:
                return edit
    return None


def last_firings(table: TriggerTable, database: Database, runs: Runs) -> list[Facts]:
    """The latest run of each current trigger, whether or not that run is kept."""
    trigger_ids = {trigger_key(trigger_id): trigger_id for trigger_id in table.latest().triggers}
    with database.session() as session:
        latest = sorted(last_runs(session, trigger_ids))
    kept = runs.facts_of([run.run_id for run in latest])
    return [
        {
            "triggerId": trigger_ids[key],
            "lastFiredAt": started_at,
            "executionId": run_id,
            "status": "failed" if outcome == "cancelled" else outcome,
            "kept": run_id in kept,
        }
        | with_shown_state(
            ({"cancelled": True} if outcome == "cancelled" else {})
            | ({"silent": True} if "silent" in kept.get(run_id, ()) else {})
        )
        for key, started_at, run_id, outcome in latest
    ]
