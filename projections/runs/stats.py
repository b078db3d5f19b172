"""What the log holds now."""

from collections import Counter
from math import ceil
from typing import NamedTuple

from domain.log.entries import STATES
from domain.log.retention import Limits
from domain.times import DAY_MS, LAST_MS, Clock, from_ms
from projections.counts.model import ALL_WORKFLOWS, DAY_SPAN, fewest_rows
from projections.counts.table import complete_since, has_room, read_run_totals
from projections.runs.query import IS_KEPT, workflows_in_scope
from projections.sql import Database, Session

DAYS = 30

_DAY_OF_START = {
    "sqlite": "CAST(started_at AS INTEGER) / 86400000",
    "postgresql": "CAST(floor(started_at / 86400000) AS bigint)",
}


class Kept(NamedTuple):
    """What the log holds. A time is 0 where there is none."""

    opened: int  # Runs ever stored.
    runs: int
    unjudged: int  # Runs that have arrived since retention's last pass.
    oldest_started_at: float | None
    pruned_through: float  # Every tree that was heard from later is kept.
    live_pruned_at: float
    oldest_heard_at: float  # These two are as of retention's last pass.
    size: int
    counts_size: int  # It is measured once an hour.


def read_kept(session: Session) -> Kept:
    sql = """
        SELECT opened, kept, opened - judged, (SELECT min(started_at) FROM runs),
            pruned_through, live_pruned_at, oldest_heard_at, kept_bytes,
            (SELECT size_bytes FROM counts_complete)
        FROM projector CROSS JOIN run_counts
    """
    return Kept._make(session.rows(sql)[0])


def has_had_runs(session: Session) -> bool:
    """Whether any run that the request may see has been logged, even one that is now gone."""
    if (workflows := workflows_in_scope(session)) is None:
        return read_kept(session).opened > 0
    return bool(workflows) or _kept_in_scope(session, workflows)[1] > 0


class Stats:
    def __init__(self, database: Database, limits: Limits, clock: Clock) -> None:
        self._database = database
        self._limits = limits
        self._clock = clock

    def overview(self) -> dict[str, object]:
        """The original's `stats`, which counts kept runs."""
        today = int(self._clock() // DAY_MS)
        days = {day: Counter[str]() for day in range(today - DAYS + 1, today + 1)}
        by_status, by_workflow = Counter[str](), Counter[str]()
        with self._database.session() as session:
            names = workflows_in_scope(session)
            seen, values = IS_KEPT, {}
            if names is not None:
                seen, values = f"workflow IN :names AND {IS_KEPT}", {"names": names}
            # The || '' stops the planner from using the workflow index, which is slower here.
            sql = f"SELECT workflow || '', status, count(*) FROM runs WHERE {seen} GROUP BY 1, 2"
            for workflow, status, count in session.rows(sql, **values):
                by_status[status] += count
                by_workflow[workflow] += count
            sql = f"""
                SELECT {_DAY_OF_START[session.dialect]}, status, count(*) FROM runs
                WHERE started_at >= :since AND {seen} GROUP BY 1, 2
            """
            for day, status, count in session.rows(sql, since=float(min(days) * DAY_MS), **values):
                if day in days:
                    days[day][status] += count
        return {
            "executions": {"total": by_status.total()} | {s: by_status[s] for s in STATES},
            "daily": [
                {
                    "date": from_ms(day * DAY_MS).date().isoformat(),
                    "total": counts.total(),
                    "done": counts["done"],
                    "failed": counts["failed"],
                }
                for day, counts in days.items()
            ],
            "byWorkflow": dict(sorted(by_workflow.items())),
        }

    def retention(self) -> dict[str, int | None]:
        """What is kept, beside each limit. Age and size are measured only where they have one."""
        with self._database.session() as session:
            kept, limits = read_kept(session), self._limits
        oldest = kept.oldest_heard_at if kept.runs and limits.max_age_ms is not None else 0
        return {
            "keptRuns": kept.runs,
            "maxRuns": limits.cap,
            "prunedRuns": kept.opened - kept.runs,
            "oldestHeardAt": int(oldest) or None,
            "maxAgeMs": limits.max_age_ms,
            "keptBytes": None if limits.max_bytes is None else kept.size,
            "maxBytes": limits.max_bytes,
            "countsBytes": kept.counts_size,
            "completeSince": ceil(kept.pruned_through) or None,
            "livePrunedAt": int(kept.live_pruned_at) or None,
        }

    def covers(self) -> dict[str, object]:
        with self._database.session() as session:
            if (workflows := workflows_in_scope(session)) is not None:
                runs, pruned, oldest = _kept_in_scope(session, workflows)
            else:
                kept = read_kept(session)
                runs, pruned, oldest = kept.runs, kept.opened - kept.runs, kept.oldest_started_at
        return {"covers": {"keptRuns": runs, "prunedRuns": pruned, "oldestStartedAt": oldest}}


def _kept_in_scope(session: Session, workflows: list[str]) -> tuple[int, int, float | None]:
    """The counts are quicker to read than the runs, so runs are counted only where those lack them.

    Only the counts know of pruned runs, so those of their 30 days are given.
    """
    whole_since = complete_since(session).runs if has_room(session) else LAST_MS
    first_day = ceil(whole_since / DAY_MS)
    sql = """
        WITH wanted (name, before) AS (ROWS(text, float8))
        SELECT (SELECT count(*) FROM runs WHERE workflow = name AND started_at < before),
            (SELECT min(started_at) FROM runs WHERE workflow = name)
        FROM wanted
    """
    rows = session.start(sql, [(name, float(first_day * DAY_MS)) for name in workflows])()
    days = read_run_totals(session, "runs", ALL_WORKFLOWS, fewest_rows((None, None)))
    counted = sum(own.kept for day, own in days if day.quarter >= first_day * DAY_SPAN)
    pruned = sum(max(own.runs - own.kept, 0) for _, own in days)
    oldest = min((started_at for _, started_at in rows), default=None)
    return counted + sum(runs for runs, _ in rows), pruned, oldest
