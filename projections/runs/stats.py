"""What the log holds now."""

from collections import Counter
from math import ceil

from domain.log.entries import STATES
from domain.log.retention import Limits
from domain.times import DAY_MS, Clock, from_ms
from projections.runs.ports import OpenRunView

DAYS = 30


class Stats:
    def __init__(self, open_view: OpenRunView, limits: Limits, clock: Clock) -> None:
        self._open_view = open_view
        self._limits = limits
        self._clock = clock

    def overview(self) -> dict[str, object]:
        """The original's `stats`, which counts kept runs."""
        today = int(self._clock() // DAY_MS)
        days = {day: Counter[str]() for day in range(today - DAYS + 1, today + 1)}
        by_status, by_workflow = Counter[str](), Counter[str]()
        with self._open_view() as view:
            for workflow, status, count in view.counts_by_workflow():
                by_status[status] += count
                by_workflow[workflow] += count
            for day, status, count in view.counts_by_day(since=min(days) * DAY_MS):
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
        with self._open_view() as view:
            kept, limits = view.kept(), self._limits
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
        with self._open_view() as view:
            kept = view.kept()
        pruned, oldest = kept.opened - kept.runs, kept.oldest_started_at
        return {"covers": {"keptRuns": kept.runs, "prunedRuns": pruned, "oldestStartedAt": oldest}}
