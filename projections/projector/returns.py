"""Noting when an error that was resolved comes back."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from projections.counts.releases import first_runs_of_releases, releases_with_error
from projections.projector.attempt import Attempt
from projections.projector.clocks import has_wrong_clock
from projections.sql import Session

_ROLLOUT_MS = 3_600_000  # An old release may go on failing for this long while its fix rolls out.


class Returns(NamedTuple):
    found: list[tuple[str, float]]  # Error groups, each with the time of its return.
    made_good: list[str]  # Groups whose return has since been handled or retried.

    def write(self, session: Session) -> None:
        """Call it once the runs' rows in `failures` are written."""
        if self.made_good:
            sql = """
                UPDATE error_marks SET returned_at = (
                    SELECT min(failed_at) FROM failures
                    WHERE error_group = group_id AND failed_at >= error_marks.returned_at
                        AND handled = 0 AND pattern IS NOT NULL
                )
                WHERE kind = 'resolved' AND group_id IN :ids
            """
            session.rows(sql, ids=self.made_good)
        sql = """
            WITH seen (id, at) AS (ROWS(text, float8))
            UPDATE error_marks SET returned_at = (
                SELECT min(at) FROM seen WHERE id = group_id AND at > until_ms
            )
            WHERE kind = 'resolved' AND returned_at IS NULL AND group_id IN (SELECT id FROM seen)
        """
        session.start(sql, self.found)


def find_returns(session: Session, attempts: Iterable[Attempt]) -> Returns:
    """Call it before these attempts are counted, since it asks which releases had the error."""
    by_group, returns = defaultdict(list), Returns([], [])
    for attempt in attempts:
        if attempt.group and attempt.began_here and not attempt.is_replay:
            by_group[attempt.group.id].append(attempt)
    sql = """
        SELECT group_id, until_ms, returned_at FROM error_marks
        WHERE kind = 'resolved' AND group_id IN :ids
    """
    for group_id, until, returned_at in session.rows(sql, ids=list(by_group)) if by_group else ():
        own = by_group[group_id]
        workflow = own[0].workflow
        # Its own time tells a late entry from a new failure, but only if its clock is right.
        time_of = attrgetter("heard_at" if has_wrong_clock(session, workflow) else "counted_end")
        if any(attempt.handled and time_of(attempt) == returned_at for attempt in own):
            returns.made_good.append(group_id)
        elif returned_at is not None:
            continue
        later = [attempt for attempt in own if not attempt.handled and time_of(attempt) > until]
        has_release = any(attempt.release for attempt in later)
        old = _being_replaced(session, workflow, group_id) if has_release else set()
        returns.found.extend(
            (group_id, time_of(attempt))
            for attempt in later
            if attempt.release not in old or time_of(attempt) > until + _ROLLOUT_MS
        )
    return returns


def _being_replaced(session: Session, workflow: str, group_id: str) -> set[str]:
    """The releases that have had this error, and are no newer than one that has not."""
    first_runs = first_runs_of_releases(session, workflow)
    with_error = releases_with_error(session, workflow, group_id)
    newest = max((at for name, at in first_runs.items() if name not in with_error), default=-1)
    return {release for release in with_error if first_runs.get(release, 0) <= newest}
