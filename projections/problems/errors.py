"""Errors that are new, or that have come back after they were resolved."""

from collections.abc import Iterator

import msgspec

from domain.errors import quoted
from domain.log.entries import TriggerReference
from domain.times import LAST_MS
from projections.counts.errors import counts_by_group, error_marks, groups_seen, latest_failures
from projections.counts.model import QUARTER_MS, Counts
from projections.problems.problem import LISTED_FOR_MS, Problem, command
from projections.sql import Session


def error_problems(session: Session, now: float) -> Iterator[Problem]:
    """Their messages lack the error's text, which `add_patterns` adds for those who may read it."""
    since = int(now) - LISTED_FOR_MS
    if not (groups := groups_seen(session, since, LAST_MS)):
        return
    # From a whole quarter of an hour, so that no kept run needs to be read.
    counts = counts_by_group(session, since - since % QUARTER_MS, LAST_MS)
    marks = {(mark.group_id, mark.kind): mark for mark in error_marks(session)}
    for group in groups:
        muted, resolved = marks.get((group.id, "muted")), marks.get((group.id, "resolved"))
        failures = counts.get(group.id, Counts())
        if (muted and muted.until > now) or failures.failed <= failures.handled:
            continue
        about = {"errorGroup": group.id}
        if group.first_trigger:
            about["triggerId"] = msgspec.json.decode(group.first_trigger, type=TriggerReference).id
        look = command("runs list --error-group", group.id)
        if resolved and resolved.returned_at:
            message = f"An error that {quoted(resolved.by)} resolved is back in {group.workflow}"
            yield Problem(
                "error_returned", resolved.returned_at, message, look, group.workflow, about=about
            )
        elif not resolved and group.first_seen_at >= since:
            times = {1: "once", 2: "twice"}.get(failures.failed, f"{failures.failed:,} times")
            message = f"{group.workflow} has failed {times} with a new error"
            yield Problem(
                "new_error", group.first_seen_at, message, look, group.workflow, about=about
            )


def add_patterns(session: Session, problems: list[Problem]) -> None:
    by_group = {p.about["errorGroup"]: p for p in problems if "errorGroup" in p.about}
    latest = sorted(latest_failures(session, by_group), key=lambda row: row.start)
    for group_id, (_, run_id, _, node, pattern) in {row.group_id: row for row in latest}.items():
        problem = by_group[group_id]
        where = f", at the step {quoted(node)}" if node else ""
        problem.message += where + (f": {pattern}" if pattern else "")
        problem.about["executionId"] = run_id
