"""Triggers that start no run: overdue, failing to fire, or served by no runtime."""

from collections.abc import Iterator, Sequence

from domain.errors import quoted
from domain.times import duration_text, from_ms
from domain.triggers.runtime_report import ShownRuntime, can_run
from domain.triggers.schedule import Expect
from domain.triggers.trigger import Trigger
from projections.firings import last_heard, next_due, unchanged_since
from projections.problems.problem import LISTED_FOR_MS, Kind, Problem, command, owners_of
from projections.scope import request_scope
from projections.sql import Session
from projections.triggers.events import TriggerEvents

_CATCH_UP_MS = 120_000  # After an outage, the runtimes have this long to commit what they hold.
_FAILED_FIRING_LISTED_MS = 300_000  # At least, so that firings which fail now and then show.


def trigger_problems(
    session: Session,
    events: TriggerEvents,
    triggers: Sequence[Trigger],
    runtimes: Sequence[ShownRuntime],
    now: float,
    counted_until: float,
    started_at: float,
    with_errors: bool,
) -> Iterator[Problem]:
    """At most one for each enabled trigger.

    Runs that came after `counted_until` may not be known yet. This worker began at `started_at`.
    """
    enabled = [trigger for trigger in triggers if trigger.enabled]
    heard = last_heard(session, enabled)
    outage = _recent_outage(session, runtimes, started_at, now)
    for trigger in enabled:
        heard_at, expect = heard[trigger.id], trigger.expect or Expect()
        missed = _missed_run(trigger, expect, heard_at, events, counted_until)
        if missed and outage and outage[0] - expect.grace_ms <= missed <= outage[1]:
            missed = None
        cause = _failed_firing(trigger, runtimes, heard_at, with_errors, now)
        if not cause and _no_runtime_can_run(trigger, runtimes):
            is_served = not missed and _runs_show_it_is_served(trigger, heard_at, events, now)
            cause = None if is_served else _unserved(trigger)
        if missed:
            yield _overdue(trigger, expect, missed, heard_at, cause, now)
        elif cause:
            yield cause


def _recent_outage(
    session: Session, runtimes: Sequence[ShownRuntime], started_at: float, now: float
) -> tuple[float, float] | None:
    """When the service may have been away, if the runtimes may still hold runs from that time."""
    if now - started_at >= _CATCH_UP_MS:
        return None
    sql = "SELECT max(first_heard_at) FROM last_runs WHERE first_heard_at < :started_at"
    [(last_run,)] = session.rows(sql, started_at=float(started_at))
    reports = [runtime.last_heard_at for runtime in runtimes if runtime.last_heard_at < started_at]
    # A service that had heard from no runtime is starting for the first time, not returning.
    last_heard_at = max([last_run or 0.0, *reports])
    return (last_heard_at, started_at) if last_heard_at else None


def _missed_run(
    trigger: Trigger, expect: Expect, heard_at: float, events: TriggerEvents, now: float
) -> float | None:
    """When its next run was due, if that time and the grace have passed."""
    cutoff, due = now - expect.grace_ms, expect.next_due_after(heard_at)
    if due is not None and due < cutoff:  # Only then is it worth reading the history.
        due = next_due(trigger, heard_at, events)
    return due if due is not None and due < cutoff else None


def _overdue(
    trigger: Trigger, expect: Expect, due: float, heard_at: float, cause: Problem | None, now: float
) -> Problem:
    expected = f"should run every {expect.every}"
    if expect.schedule:
        local = from_ms(due).astimezone(expect.zone)
        expected = f"was due on {local:%a %Y-%m-%d at %H:%M} ({expect.zone.key})"
    when = f"last ran {duration_text(now - heard_at)} ago" if heard_at else "has not run"
    message = f"{quoted(trigger.name)} {expected}, and {when}"
    if cause:
        return _about(trigger, "overdue", due, f"{message}. {cause.message}", cause.next)
    return _about(trigger, "overdue", due, message, command("triggers show", trigger.id))


def _failed_firing(
    trigger: Trigger,
    runtimes: Sequence[ShownRuntime],
    heard_at: float,
    with_error: bool,
    now: float,
) -> Problem | None:
    failures = [
        (failed.last_at, runtime.name, failed.error)
        for runtime in runtimes
        if (failed := (runtime.failed_firings or {}).get(trigger.id))
    ]
    if not failures:
        return None
    at, name, error = max(failures)
    has_run_since = heard_at > at
    if now - at > (_FAILED_FIRING_LISTED_MS if has_run_since else LISTED_FOR_MS):
        return None
    message = f"The runtime {quoted(name)} failed to fire {quoted(trigger.name)}"
    if with_error and request_scope.get().has_owner(trigger.owner):  # It may quote the params.
        message += f": {error}"
    return _about(trigger, "failed_firings", at, message, command("runtimes list"))


def _no_runtime_can_run(trigger: Trigger, runtimes: Sequence[ShownRuntime]) -> bool:
    return bool(runtimes) and not any(can_run(runtime, trigger.script) for runtime in runtimes)


def _runs_show_it_is_served(
    trigger: Trigger, heard_at: float, events: TriggerEvents, now: float
) -> bool:
    """A runtime that never reports shows only in its runs, which count for more than reports.

    A run counts for a day or, since a schedule may rest for longer, until the next one is missed.
    """
    is_scheduled = trigger.expect and (trigger.expect.every or trigger.expect.schedule)
    if not heard_at or not (is_scheduled or heard_at > now - LISTED_FOR_MS):
        return False
    return heard_at >= unchanged_since(trigger, events, lambda state: state.script)


def _unserved(trigger: Trigger) -> Problem:
    message = (
        f"No runtime that reports can run {trigger.script}, so none fires {quoted(trigger.name)}"
    )
    return _about(trigger, "trigger_unserved", None, message, command("runtimes list"))


def _about(trigger: Trigger, kind: Kind, since: float | None, message: str, look: str) -> Problem:
    owners = owners_of([trigger])
    return Problem(kind, since, message, look, trigger.script, owners, {"triggerId": trigger.id})
