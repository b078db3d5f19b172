"""Runtimes that are behind on triggers, have stopped reporting, or have lost something."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from domain.errors import HistoryDamagedError, quoted
from domain.times import to_ms
from domain.triggers.listening import Gap
from domain.triggers.runtime_registry import replaced
from domain.triggers.runtime_report import ShownRuntime, can_run, is_durable
from domain.triggers.trigger import Trigger
from projections.problems.problem import Kind, Problem, command, owners_of
from projections.triggers.events import TriggerEvents

_CATCH_UP_MS = 10_000  # Beyond its own time between refreshes.
_LOSS_LISTED_FOR_MS = 900_000
_NOTICED_WITHIN_MS = 15_000  # A runtime may note a lost connection after it has the next.

_Finding = tuple[Kind, float | None, str]


def runtime_problems(
    runtimes: Sequence[ShownRuntime],
    events: TriggerEvents,
    triggers: Sequence[Trigger],
    gaps: Mapping[str, list[Gap]],
    now: float,
) -> Iterator[Problem]:
    """`gaps` has the times in which no runtime listened, by trigger id."""
    # Those that still report come first, however long their time between refreshes is.
    latest_first = sorted(runtimes, key=lambda r: (r.state == "unheard", -r.last_heard_at, r.name))
    spare = replaced(((r.name, r) for r in latest_first), {t.script for t in triggers if t.enabled})
    for runtime in runtimes:
        state = _state(runtime, runtime.name in spare, events, now)
        own = [t for t in triggers if t.enabled and can_run(runtime, t.script)]
        for kind, since, what in (*state, *_losses(runtime, own, gaps, now)):
            message, look = (
                f"The runtime {quoted(runtime.name)} {what}",
                command("runtimes list"),
            )
            yield Problem(
                kind, since, message, look, None, owners_of(own), {"runtime": runtime.name}
            )


def _state(
    runtime: ShownRuntime, is_replaced: bool, events: TriggerEvents, now: float
) -> Iterator[_Finding]:
    if runtime.state == "unheard":
        if not is_replaced:
            what = "has stopped reporting, and no other has taken over its triggers"
            yield "runtime_unheard", runtime.last_heard_at, what
        return
    reasons, since = {reason.code: reason.message for reason in runtime.reasons}, None
    if "old_revision" in reasons:
        with suppress(HistoryDamagedError):
            missed = events.event((runtime.revision or 0) + 1)
            since = to_ms(missed.timestamp) if missed else None
        if since and now - since < _CATCH_UP_MS + (runtime.refresh_seconds or 0) * 1000:
            del reasons["old_revision"]
            since = None
    if why := reasons.pop("stream_error", None):
        yield "stream_unusable", None, why.removeprefix("it ")
    if reasons:
        yield "runtime_behind", since, f"is behind: {'; '.join(reasons.values())}"


def _losses(
    runtime: ShownRuntime, own: list[Trigger], gaps: Mapping[str, list[Gap]], now: float
) -> Iterator[_Finding]:
    def is_recent(at: int | None) -> bool:
        return at is not None and now - at < _LOSS_LISTED_FOR_MS

    if is_recent(at := runtime.last_dropped_entry_at):
        total = runtime.dropped_entries or 0
        yield "dropped_entries", at, f"has dropped log entries: {total:,} since it started"
    if is_recent(at := runtime.last_dropped_event_at):
        total = runtime.dropped_events or 0
        yield "dropped_events", at, f"has dropped events unfired: {total:,} since it started"
    elif is_recent(at := runtime.last_disconnected_at) and _is_news(runtime, own, gaps):
        total = runtime.disconnections or 0
        what = f"may have missed events. Disconnections from the bus: {total:,} since it started"
        yield "dropped_events", at, what
    elif is_recent(at := runtime.last_held_back_at):
        yield "dropped_events", at, "has held events back, since triggers fire each other in a loop"


def _is_news(runtime: ShownRuntime, own: list[Trigger], gaps: Mapping[str, list[Gap]]) -> bool:
    """Whether its last disconnection may have cost events that no gap accounts for.

    While other replicas listen there is no gap, but the events on their way to this one are lost.
    """
    at = runtime.last_disconnected_at or 0
    return any(
        not is_durable(runtime, trigger.id)
        and not any(g.since <= at <= g.until + _NOTICED_WITHIN_MS for g in gaps[trigger.id])
        for trigger in own
    )
