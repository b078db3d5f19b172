"""The reads that join triggers to the log."""

from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from datetime import datetime

from domain import jsontext
from domain.errors import HistoryDamagedError
from domain.log.entries import TriggerReference
from domain.log.tree.facts import Facts
from domain.log.tree.marks import with_shown_state
from domain.text import column_text
from domain.times import DAY_MS, to_ms
from domain.triggers.trigger import TRIGGER, Trigger
from projections.counts.model import trigger_key, workflow_key
from projections.counts.workflows import last_runs
from projections.runs.listing import Runs
from projections.scope import request_scope
from projections.sql import Database, Session
from projections.triggers.events import HistoryFilter, TriggerEvents
from projections.triggers.history import History, ShownEdit
from projections.triggers.table import TriggerTable

_EDITS_SEARCHED = 1000
_RECENT_EDIT_MS = 7 * DAY_MS  # A weekly job first runs this long after an edit.
_OWN_EDITS_SEARCHED = 200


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


def edit_before(trigger: TriggerReference | None, at: float, history: History) -> ShownEdit | None:
    """The edit that made a revision, if it could explain an error that began `at` under it."""
    edit = trigger_edit_of(trigger, at, history).get("triggerEdit")
    if not isinstance(edit, ShownEdit) or edit.type == "created":
        return None
    if not request_scope.get().has_workflow(TRIGGER.decode(edit.after).script):
        return None  # It fired a root in another team's workflow.
    return edit if at - to_ms(datetime.fromisoformat(edit.at)) <= _RECENT_EDIT_MS else None


def edit_between(history: History, workflow: str, times: tuple[int, int]) -> ShownEdit | None:
    """The latest edit, in that time, of a trigger that runs the workflow."""
    wanted = HistoryFilter(since=times[0], until=times[1], newest_first=True)
    with suppress(HistoryDamagedError):
        for edit in history.page(wanted, None, _EDITS_SEARCHED).items:
            if edit.after != jsontext.NULL and TRIGGER.decode(edit.after).script == workflow:
                return edit
    return None


def triggers_in_scope(table: TriggerTable, owners: Container[str] | None = None) -> list[Trigger]:
    """The triggers whose runs the request may see, or those of them that have these owners."""
    scope, triggers = request_scope.get(), table.latest().triggers.values()
    return [
        trigger
        for trigger in triggers
        if scope.has_workflow(trigger.script) and (owners is None or trigger.owner in owners)
    ]


def last_firings(triggers: Iterable[Trigger], database: Database, runs: Runs) -> list[Facts]:
    """The latest run of each current trigger, whether or not that run is kept."""
    trigger_ids = {trigger_key(trigger.id): trigger.id for trigger in triggers}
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
        for key, started_at, run_id, outcome, _ in latest
    ]


def last_heard(session: Session, triggers: Iterable[Trigger]) -> dict[str, float]:
    """When rp-dag last learned of a new run of each trigger, by the trigger's id. 0 is never.

    A run that names no trigger counts for every trigger with its script.
    """
    keys = {t.id: (trigger_key(t.id), workflow_key(column_text(t.script))) for t in triggers}
    runs = last_runs(session, {key for own in keys.values() for key in own})
    heard = {run.key: run.first_heard_at for run in runs}
    return {id_: max(heard.get(key, 0.0) for key in own) for id_, own in keys.items()}


def next_runs(
    triggers: Iterable[Trigger], events: TriggerEvents, database: Database
) -> list[Facts]:
    """When the next run is due, for each enabled trigger that expects one."""
    triggers = [t for t in triggers if t.enabled and t.expect]
    with database.session() as session:
        heard = last_heard(session, triggers)
    due = {trigger.id: next_due(trigger, heard[trigger.id], events) for trigger in triggers}
    return [{"triggerId": id_, "nextDueAt": int(at)} for id_, at in due.items() if at is not None]


def next_due(trigger: Trigger, heard_at: float, events: TriggerEvents) -> float | None:
    """No run is due from before the trigger was enabled with its present script and schedule."""
    expect = trigger.expect
    if not expect or (due := expect.next_due_after(heard_at)) is None:
        return None
    if heard_at >= _edited_at(trigger):
        return due
    since = unchanged_since(trigger, events, _schedule_terms)
    return max(due, expect.first_due_after(since) or due)


def _schedule_terms(trigger: Trigger) -> object:
    expect = trigger.expect
    schedule = expect and (expect.every_ms, expect.schedule, expect.timezone)
    return trigger.enabled, trigger.script, schedule


def unchanged_since(
    trigger: Trigger, events: TriggerEvents, terms: Callable[[Trigger], object]
) -> int:
    """When these terms of the trigger last changed, or else when it was created."""
    since = _edited_at(trigger)
    with suppress(HistoryDamagedError):
        query = HistoryFilter(trigger_id=trigger.id, newest_first=True)
        for event in events.search(query, trigger.revision, _OWN_EDITS_SEARCHED)[0]:
            since, before = to_ms(event.timestamp), event.old_trigger()
            if before is None or terms(before) != terms(trigger):
                break
    return since


def _edited_at(trigger: Trigger) -> int:
    return to_ms(datetime.fromisoformat(trigger.updated_at))
