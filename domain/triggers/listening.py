"""When each runtime listened for events, and the gaps in which none did.

Spans are stored and gaps are not, since a late report can show that a gap never was.
"""

import math
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from domain.triggers.backlog import Backlog, followed
from domain.triggers.runtime_report import GivenUp, RuntimeReport, can_run, is_durable
from domain.triggers.trigger import Trigger


class Span(msgspec.Struct, frozen=True, omit_defaults=True):
    """A time, by the service's clock, through which one runtime listened in the same way."""

    name: str
    number: int  # It counts the spans of one name.
    since: int
    until: int  # The last time at which it is known to have held.
    terms: RuntimeReport  # The members of its reports that say what it listened for.
    is_connected: bool
    # The report's `listeningSince` as it was sent, which tells one connection from the next.
    connection: int | None = None
    has_left: bool = False
    backlogs: dict[str, Backlog] = {}
    given_up: dict[str, GivenUp] = {}


class Gap(NamedTuple):
    since: float
    until: float  # Infinite while it lasts.


def after_report(
    last: Span | None, name: str, report: RuntimeReport, connection: int | None, now: int
) -> list[Span]:
    """The spans to store, given the runtime's `last`. The report is on the service's clock."""
    known = last.backlogs if last and not last.has_left else {}
    waiting = (report.backlog or {}).items()
    span = Span(
        name,
        number=last.number + 1 if last else 1,
        since=now if report.listening_since is None else report.listening_since,
        until=now,
        terms=_terms(report),
        is_connected=_is_connected(report),
        connection=connection,
        backlogs={id_: followed(known.get(id_), size, now) for id_, size in waiting if size},
        given_up=report.given_up or {},
    )
    if last is None or last.has_left:
        return [span]
    if _connection_of(last) != _connection_of(span):
        return [replace(last, until=max(last.until, report.listened_until or 0)), span]
    if last.terms != span.terms or not last.given_up.keys() <= span.given_up.keys():
        return [replace(last, until=now), replace(span, since=now)]
    return [replace(span, number=last.number, since=last.since)]


def after_leaving(last: Span, is_unheard: bool, now: int) -> Span:
    """A runtime that is forgotten after it fell silent did not listen meanwhile."""
    return replace(last, has_left=True, until=last.until if is_unheard else now)


def current(spans: Iterable[Span], heard: Set[str]) -> list[Span]:
    """The spans that still go on, where `heard` names the runtimes that still report."""
    latest = {span.name: span for span in sorted(spans, key=lambda span: span.number)}
    return [span for span in latest.values() if span.name in heard and not span.has_left]


def gaps(
    trigger: Trigger, enabled_at: float, spans: Iterable[Span], going_on: Set[tuple[str, int]]
) -> Iterator[Gap]:
    """The times since `enabled_at` in which its events may have been missed, earliest first.

    `going_on` has the name and number of each current span. Nothing is known of the time before
    the first runtime that could run the trigger connected.
    """
    able = [span for span in spans if span.is_connected and can_run(span.terms, trigger.script)]
    if not able:
        return
    able.sort(key=lambda span: span.since)
    last = able[0]
    covered: float = last.since
    for span in (span for span in able if _hears(span, trigger)):
        # For a trigger that was enabled during the gap, only the next runtime knows if it is kept.
        judge = span if enabled_at > covered else last
        if span.since > max(covered, enabled_at) and _may_miss(judge, trigger):
            yield Gap(max(covered, enabled_at), span.since)
        until = math.inf if (span.name, span.number) in going_on else span.until
        if until >= covered:
            last, covered = span, until
    if covered < math.inf and _may_miss(last, trigger):
        yield Gap(max(covered, enabled_at), math.inf)


def _hears(span: Span, trigger: Trigger) -> bool:
    denied, left_out = span.terms.denied or (), span.terms.left_out or ()
    return trigger.topic not in denied and trigger.id not in left_out


def _may_miss(span: Span, trigger: Trigger) -> bool:
    """Of a runtime that reports no bus, rp-dag does not know how events reach it."""
    return span.terms.bus == "up" and not is_durable(span.terms, trigger.id)


def _is_connected(report: RuntimeReport) -> bool:
    # A bus that is only slow reads as down, and keeps its subscriptions.
    has_triggers = report.revision is not None or bool(report.denied or report.left_out)
    return report.listening_since is not None or (report.bus != "down" and has_triggers)


def _connection_of(span: Span) -> object:
    return span.is_connected, span.connection, span.terms.disconnections


def _terms(report: RuntimeReport) -> RuntimeReport:
    return RuntimeReport(
        revision=None,
        bus=report.bus if report.listening_since is None else "up",
        scripts=report.scripts,
        denied=report.denied,
        left_out=report.left_out,
        disconnections=report.disconnections,
        stream=report.stream,
        not_durable=report.not_durable,
    )
