"""Events that did not reach their triggers: missed, given up, or piling up in a stream."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from domain.errors import counted, quoted
from domain.times import duration_text, from_ms
from domain.triggers import listening
from domain.triggers.listening import Gap, Span
from domain.triggers.runtime_report import ShownRuntime, can_run
from domain.triggers.trigger import Trigger
from projections.firings import last_heard, unchanged_since
from projections.problems.problem import LISTED_FOR_MS, Problem, command, owners_of
from projections.sql import Session
from projections.triggers.events import TriggerEvents

_ROLLOUT_MS = 10_000  # An edit has this long to reach a runtime.
_CATCH_UP_MS = 120_000  # After an outage or a leave, reports and runs have this long to arrive.
# A quick restart is listed as briefly as a runtime's other losses, and a longer gap for a day.
_SHORT_GAP_MS, _SHORT_GAP_LISTED_MS = 60_000, 900_000
_MOST_NAMED = 3
_NOT_LISTENING = {"not_loaded", "bus_down", "denied", "left_out", "unheard"}


def recent_gaps(
    session: Session,
    events: TriggerEvents,
    triggers: Sequence[Trigger],
    runtimes: Sequence[ShownRuntime],
    spans: Sequence[Span],
    now: float,
    started_at: float,
) -> dict[str, list[Gap]]:
    """By the id of each enabled trigger, the latest first. This worker began at `started_at`."""
    # A runtime that could not report while the service was away has yet to say that it listened.
    excused_before = started_at if now - started_at < _CATCH_UP_MS else 0
    heard = {r.name for r in runtimes if r.state != "unheard" or r.last_heard_at < excused_before}
    going_on = {(span.name, span.number) for span in listening.current(spans, heard)}

    def is_listed(gap: Gap) -> bool:
        is_short = gap.until - gap.since < _SHORT_GAP_MS
        return now - gap.until < (_SHORT_GAP_LISTED_MS if is_short else LISTED_FOR_MS)

    def of(trigger: Trigger) -> Iterator[Gap]:
        if not any(map(is_listed, listening.gaps(trigger, 0, spans, going_on))):
            return  # This saves reading the history.
        enabled_at = unchanged_since(trigger, events, lambda state: (state.enabled, state.script))
        ran_at = last_heard(session, [trigger])[trigger.id]
        for gap in filter(is_listed, listening.gaps(trigger, enabled_at, spans, going_on)):
            is_rollout = gap.since == enabled_at and min(gap.until, now) < enabled_at + _ROLLOUT_MS
            # Runs that go on starting show a runtime that does not report.
            is_served = gap.until == math.inf and ran_at > gap.since + _CATCH_UP_MS
            if not (is_rollout or is_served):
                yield gap

    return {t.id: sorted(of(t), reverse=True) for t in triggers if t.enabled}


def missed_events(
    triggers: Sequence[Trigger],
    runtimes: Sequence[ShownRuntime],
    gaps: Mapping[str, list[Gap]],
    others: Sequence[Problem],
) -> list[Problem]:
    """One problem for the triggers that have the same gaps.

    A gap that still lasts is added to the sentence of its cause, if that is among `others`.
    """
    alike = defaultdict[tuple[Gap, ...], list[Trigger]](list)
    caused = defaultdict[tuple[int, Gap], list[Trigger]](list)
    for trigger in sorted(triggers, key=lambda trigger: trigger.id):
        own = gaps.get(trigger.id, [])
        if own and own[0].until == math.inf:
            cause = next((n for n, p in enumerate(others) if _causes(p, trigger, runtimes)), None)
            if cause is not None:
                caused[cause, own[0]].append(trigger)
                own = own[1:]
        if own:
            alike[tuple(own)].append(trigger)
    for (cause, gap), group in caused.items():
        others[cause].message += f". {_sentence(group, [gap])}"
        others[cause].trigger_ids |= {trigger.id for trigger in group}
    return [
        Problem(
            "missed_events",
            own[0].since,
            _sentence(group, own),
            command("runtimes list"),
            group[0].script if len({trigger.script for trigger in group}) == 1 else None,
            owners_of(group),
            {"triggerId": group[0].id},
            until=None if own[0].until == math.inf else own[0].until,
            other_workflows=[trigger.script for trigger in group],
            trigger_ids={trigger.id for trigger in group},
        )
        for own, group in alike.items()
    ]


def stream_problems(
    triggers: Sequence[Trigger], runtimes: Sequence[ShownRuntime], spans: Sequence[Span], now: float
) -> Iterator[Problem]:
    """Replicas report the same backlog, so each trigger has at most one problem of each kind."""
    heard = {runtime.name: runtime for runtime in runtimes if runtime.state != "unheard"}
    current, gave_up = listening.current(spans, heard.keys()), [s for s in spans if s.given_up]
    for trigger in triggers:
        yield from _given_up(trigger, gave_up, now)
        if trigger.enabled:
            yield from _growing_backlog(trigger, current, heard)


def _given_up(trigger: Trigger, spans: Sequence[Span], now: float) -> Iterator[Problem]:
    recent = [
        (given_up, span.terms.stream)
        for span in spans
        if (given_up := span.given_up.get(trigger.id)) and now - given_up.last_at < LISTED_FOR_MS
    ]
    if not recent:
        return
    last, stream = max(recent, key=lambda each: (each[0].last_at, each[0].sequence))
    message = (
        f"The event at sequence {last.sequence} of {_the_stream(stream)} was given up, "
        f"and will not be delivered to {quoted(trigger.name)} again"
    )
    # Totals start again with each process, so only a lower bound is known.
    sequences = {(name, given_up.sequence) for given_up, name in recent}
    if earlier := max(len(sequences), *(given_up.count for given_up, _ in recent)) - 1:
        message += f". At least {earlier:,} more {'was' if earlier == 1 else 'were'} before it"
    look, about = command("triggers show", trigger.id), {"triggerId": trigger.id}
    yield Problem(
        "event_given_up", last.last_at, message, look, trigger.script, owners_of([trigger]), about
    )


def _growing_backlog(
    trigger: Trigger, spans: Sequence[Span], runtimes: Mapping[str, ShownRuntime]
) -> Iterator[Problem]:
    growing = [
        (backlog, runtimes[span.name])
        for span in spans
        if (backlog := span.backlogs.get(trigger.id)) and backlog.is_growing
    ]
    if not growing:
        return
    backlog, runtime = min(growing, key=lambda each: each[0].since)
    waiting = (runtime.backlog or {}).get(trigger.id, backlog.checked)
    trend = f"has grown from {backlog.first:,} to" if waiting > backlog.first else "is stuck at"
    message = (
        f"The backlog of {quoted(trigger.name)} in {_the_stream(runtime.stream)} "
        f"{trend} {counted(waiting, 'event')}"
    )
    look, about = command("runtimes list"), {"triggerId": trigger.id}
    owners = owners_of([trigger])
    yield Problem(
        "backlog_growing", backlog.since, message, look, trigger.script, owners, about, waiting
    )


def _causes(problem: Problem, trigger: Trigger, runtimes: Sequence[ShownRuntime]) -> bool:
    """Whether the problem already says why nothing listens for the trigger."""
    if problem.kind in ("trigger_unserved", "overdue"):
        return problem.about["triggerId"] == trigger.id
    return problem.kind in ("runtime_unheard", "runtime_behind") and any(
        runtime.name == problem.about["runtime"]
        and can_run(runtime, trigger.script)
        and any(reason.code in _NOT_LISTENING for reason in runtime.reasons)
        for runtime in runtimes
    )


def _sentence(triggers: Sequence[Trigger], gaps: Sequence[Gap]) -> str:
    names = _some_of(sorted(quoted(trigger.name) for trigger in triggers), "other trigger")
    times = _some_of([_times(gap) for gap in gaps], "earlier time")
    listened = "has listened" if gaps[0].until == math.inf else "listened"
    return f"No runtime {listened} for {names} {times}, so events may have been missed"


def _times(gap: Gap) -> str:
    began = from_ms(gap.since)
    if gap.until == math.inf:
        return f"since {began:%Y-%m-%d %H:%M:%S} UTC"
    ended = from_ms(gap.until)
    day = "" if ended.date() == began.date() else f"{ended:%Y-%m-%d} "
    length = duration_text(gap.until - gap.since)
    return f"from {began:%Y-%m-%d %H:%M:%S} to {day}{ended:%H:%M:%S} UTC ({length})"


def _some_of(texts: list[str], noun: str) -> str:
    more = len(texts[_MOST_NAMED:])
    *first, last = texts[:_MOST_NAMED] + [counted(more, noun)] * bool(more)
    return f"{', '.join(first)} and {last}" if first else last


def _the_stream(name: str | None) -> str:
    return f"the stream {quoted(name)}" if name else "its stream"
