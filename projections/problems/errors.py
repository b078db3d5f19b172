"""What the failures say: workflows that are failing, and errors that are new or have come back."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from domain.errors import quoted
from domain.times import LAST_MS
from domain.triggers.trigger import Trigger
from projections.counts.errors import (
    ErrorMark,
    GroupTotal,
    error_marks,
    groups_seen,
    latest_failures,
)
from projections.problems.failing import failing_problems, read_health
from projections.problems.problem import LISTED_FOR_MS, Kind, Problem, command
from projections.sql import Session
from projections.triggers.events import TriggerEvents


class _News(NamedTuple):
    """Why an error group would be listed, if it has a failure that counts after `after`."""

    kind: Kind
    since: float
    message: str | None  # None for a new error, whose message counts the failures that stand.
    after: float


def error_problems(
    session: Session, events: TriggerEvents, triggers: Sequence[Trigger], now: float
) -> Iterator[Problem]:
    """Their messages lack the error's text, which `add_patterns` adds for those who may read it."""
    marks = {(mark.group_id, mark.kind): mark for mark in error_marks(session)}
    candidates = []
    for group in groups_seen(session, now - LISTED_FOR_MS, LAST_MS):
        muted, resolved = marks.get((group.id, "muted")), marks.get((group.id, "resolved"))
        if news := _news(group, muted, resolved, now):
            candidates.append((group, news))
    workflows = {group.workflow for group, _ in candidates}
    health = read_health(session, workflows, marks.values(), triggers, now)
    yield from failing_problems(session, events, health, triggers)
    for group, news in candidates:
        if group.workflow in health and health[group.workflow].is_news(group.id, news.after):
            about = {"errorGroup": group.id}
            if trigger_id := group.first_trigger_id:
                about["triggerId"] = trigger_id
            look = command("runs list --error-group", group.id)
            failures = health[group.workflow].failures_of(group.id) or group.failures
            times = {1: "once", 2: "twice"}.get(failures, f"{failures:,} times")
            message = news.message or f"{group.workflow} has failed {times} with a new error"
            yield Problem(
                news.kind,
                news.since,
                message,
                look,
                group.workflow,
                about=about,
                group_ids=[group.id],
            )


def _news(
    group: GroupTotal, muted: ErrorMark | None, resolved: ErrorMark | None, now: float
) -> _News | None:
    if muted and muted.until > now:
        return None
    if resolved:
        message = f"An error that {quoted(resolved.by)} resolved is back in {group.workflow}"
        back_at = resolved.returned_at
        return _News("error_returned", back_at, message, resolved.at) if back_at else None
    if group.first_seen_at >= now - LISTED_FOR_MS:
        return _News("new_error", group.first_seen_at, None, 0)
    if muted and muted.until >= now - LISTED_FOR_MS:
        message = f"An error that {quoted(muted.by)} muted goes on in {group.workflow}"
        return _News("error_returned", muted.until, message, muted.until)
    return None


def add_patterns(session: Session, problems: list[Problem]) -> None:
    with_errors = [problem for problem in problems if "errorGroup" in problem.about]
    kept = latest_failures(session, {problem.about["errorGroup"] for problem in with_errors})
    latest = {row.group_id: row for row in sorted(kept, key=lambda row: row.start)}
    for problem in with_errors:
        if failure := latest.get(problem.about["errorGroup"]):
            where = f" at the step {quoted(failure.node)}" if failure.node else ""
            if problem.kind != "failing":
                problem.message += f",{where}" if where else ""
            elif where or failure.pattern:
                problem.message += f". The main error is{where}"
            problem.message += f": {failure.pattern}" if failure.pattern else ""
            problem.about["executionId"] = failure.run_id
