"""Counts over the runs that are kept."""

from collections import Counter

from domain.entries import STATES
from domain.times import DAY_MS, Clock, from_ms
from projections.ports import LogReader

DAYS = 30


class Stats:
    def __init__(self, reader: LogReader, clock: Clock) -> None:
        self._reader = reader
        self._clock = clock

    def overview(self) -> dict[str, object]:
        today = int(self._clock() // DAY_MS)
        days = {day: Counter[str]() for day in range(today - DAYS + 1, today + 1)}
        by_status, by_workflow = Counter[str](), Counter[str]()
        with self._reader.view() as view:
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
