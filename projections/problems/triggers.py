"""Triggers that start no run: overdue, failing to fire, or served by no runtime."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from domain.errors import HistoryDamagedError, quoted
from domain.text import column_text
from domain.times import duration_text, to_ms
from domain.triggers.runtime_report import ShownRuntime, can_run
from domain.triggers.trigger import Trigger
from projections.counts.model import trigger_key, workflow_key
from projections.counts.table import is_counted
from projections.counts.workflows import LastRun, last_runs
from projections.problems.problem import LISTED_FOR_MS, Kind, Problem, command, owners_of
from projections.sql import Session
from projections.triggers.events import HistoryFilter, TriggerEvents

_EDITS_SEARCHED = 200
_LONGEST_GRACE_MS = 60_000
_FAILED_FIRING_LISTED_MS = 300_000  # At least, so that firings which fail now and then show.


def trigger_problems(
    session: Session,
    events: TriggerEvents,
    triggers: Sequence[Trigger],
    runtimes: Sequence[ShownRuntime],
    now: float,
    counted_until: float,
) -> Iterator[Problem]:
    """At most one for each. Runs that started after `counted_until` may not be known yet."""
    keys = {t.id: (trigger_key(t.id), workflow_key(column_text(t.script))) for t in triggers}
    latest = {run.key: run for run in last_runs(session, {k for own in keys.values() for k in own})}
    for trigger in (trigger for trigger in triggers if trigger.enabled):
        own, unnamed = map(latest.get, keys[trigger.id])
        last = max(filter(None, (own, unnamed)), key=lambda run: run.started_at, default=None)
        cause = _failed_firing(trigger, runtimes, last, now) or _unserved(
            trigger, runtimes, unnamed, now
        )
        due = _due(trigger, last, events, counted_until)
        if due is not None and is_counted(session, keys[trigger.id][1]):
            yield _overdue(trigger, due, last, cause, now)
        elif cause:
            yield cause


def _due(trigger: Trigger, last: LastRun | None, events: TriggerEvents, now: float) -> float | None:
    """When its next run was due, if that has passed."""
    if not (every := trigger.expect and trigger.expect.every_ms):
        return None
    # No schedule is exact, and a run that starts on time takes a moment to be committed.
    cutoff = now - min(every / 10, _LONGEST_GRACE_MS)
    due = (last.started_at if last else 0) + every
    if due < cutoff:  # Only then is it worth reading the history.
        due = max(due, _expected_since(trigger, events) + every)
    return due if due < cutoff else None


def _expected_since(trigger: Trigger, events: TriggerEvents) -> int:
    """Since when it is enabled with this script and period. Other edits restart no clock."""

    def terms(state: Trigger | None) -> object:
        return state and (state.enabled, state.script, state.expect and state.expect.every_ms)

    since = to_ms(datetime.fromisoformat(trigger.updated_at))
    with suppress(HistoryDamagedError):
        query = HistoryFilter(trigger_id=trigger.id, newest_first=True)
        for event in events.search(query, trigger.revision, _EDITS_SEARCHED)[0]:
            since = to_ms(event.timestamp)
            if terms(event.old_trigger()) != terms(trigger):
                break
    return since


def _overdue(
    trigger: Trigger, due: float, last: LastRun | None, cause: Problem | None, now: float
) -> Problem:
    every = trigger.expect and trigger.expect.every
    when = f"last ran {duration_text(now - last.started_at)} ago" if last else "has not run"
    message = f"{quoted(trigger.name)} should run every {every}, and {when}"
    if cause:
        return _about(trigger, "overdue", due, f"{message}. {cause.message}", cause.next)
    return _about(trigger, "overdue", due, message, command("triggers show", trigger.id))


def _failed_firing(
    trigger: Trigger, runtimes: Sequence[ShownRuntime], last: LastRun | None, now: float
) -> Problem | None:
    failures = [
        (failed.last_at, runtime.name, failed.error)
        for runtime in runtimes
        if (failed := (runtime.failed_firings or {}).get(trigger.id))
    ]
    if not failures:
        return None
    at, name, error = max(failures)
    has_run_since = last is not None and last.started_at > at
    if now - at > (_FAILED_FIRING_LISTED_MS if has_run_since else LISTED_FOR_MS):
        return None
    message = f"The runtime {quoted(name)} failed to fire {quoted(trigger.name)}: {error}"
    return _about(trigger, "failed_firings", at, message, command("runtimes list"))


def _unserved(
    trigger: Trigger, runtimes: Sequence[ShownRuntime], unnamed: LastRun | None, now: float
) -> Problem | None:
    """The original's runtime reports nothing, and shows only in runs that name no trigger."""
    if not runtimes or any(can_run(runtime, trigger.script) for runtime in runtimes):
        return None
    if unnamed and unnamed.started_at > now - LISTED_FOR_MS:
        return None
    message = (
        f"No runtime that reports can run {trigger.script}, so none fires {quoted(trigger.name)}"
    )
    return _about(trigger, "trigger_unserved", None, message, command("runtimes list"))


def _about(trigger: Trigger, kind: Kind, since: float | None, message: str, look: str) -> Problem:
    owners = owners_of([trigger])
    return Problem(kind, since, message, look, trigger.script, owners, {"triggerId": trigger.id})
