"""A seeded month of twenty workflows: what their runtimes write, and which incidents happen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from random import Random
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from domain.times import DAY_MS, duration_ms, from_ms, to_ms

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000
INSTALLED_AT = 1_791_158_400_000  # Monday 5 October 2026, so the clocks go back on the way.
BEGINS_AT = INSTALLED_AT + 2 * DAY_MS
ZONE = ZoneInfo("Europe/Berlin")

_PEAK_HOURS, _OFFICE_HOURS = range(10, 13), range(8, 17)
_TRIES = 3
_USUAL_ERRORS = ("Request {} timed out", "Connection {} was reset")
_NEW_ERRORS = ("Column {} is missing", "Token {} has expired", "Disk {} is full", "No route to {}")
_CHILD = "charge"
_ON_THE_WRONG_CLOCK = ("audit", "sync", "backup")


class Workflow(NamedTuple):
    name: str
    fails: float  # The chance that one try fails.
    an_hour: tuple[float, float, float] = (0, 0, 0)  # At the peak, in office hours, and otherwise.
    schedule: str | None = None
    within: str | None = None  # Only a workflow that has this tells rp-dag its schedule.
    lasts: int = 2 * SECOND
    burst: int = 1  # Runs at each scheduled time.
    retries: bool = False  # Under the same id.
    child_fails: float = 0  # It calls a child, and tries that again while it runs itself.


WORKFLOWS = (
    Workflow("checkout", 0.002, (360, 20, 4)),
    Workflow("search", 1 / 7, (360, 20, 4)),
    Workflow("emails", 0.1, (360, 20, 4), retries=True),
    Workflow("orders", 0, (20, 10, 2), child_fails=0.15),
    Workflow("webhooks", 0.03, (15, 15, 15)),
    Workflow("thumbnails", 0.3, (10, 10, 10)),
    Workflow("audit", 0, (10, 10, 10)),
    Workflow("refunds", 0.01, (8, 8, 0)),
    Workflow("signups", 0.05, (3, 3, 0)),
    Workflow("sync", 0.02, schedule="*/5 * * * *", within="3m", lasts=20 * SECOND),
    Workflow("poll", 0.1, schedule="*/15 * * * *", within="5m", lasts=20 * SECOND),
    Workflow("report", 0.02, schedule="*/30 9-17 * * 1-5", within="10m", lasts=MINUTE),
    Workflow("rollup", 0.005, schedule="0 * * * *", within="20m", lasts=4 * MINUTE),
    Workflow("feed", 0.02, schedule="20 * * * *", lasts=MINUTE),
    Workflow("backup", 0, schedule="30 2 * * *", within="1h", lasts=15 * MINUTE),
    Workflow("billing", 0.1, schedule="0 4 * * *", within="1h", lasts=5 * MINUTE, retries=True),
    Workflow("export", 0.03, schedule="0 6 * * 1-5", within="30m", lasts=5 * MINUTE),
    Workflow("digest", 0, schedule="0 7 * * 1", within="30m", lasts=5 * MINUTE),
    Workflow("tenants", 0.1, schedule="0 1 * * *", lasts=10 * SECOND, burst=20),
)

# Each of these is planted once in each of its workflows.
_BUSY = ("checkout", "search", "emails")
_STEADY = ("orders", "webhooks", "thumbnails", "audit", "refunds", "signups", "sync", "poll")
_PLANTED = {
    "old error": (*_BUSY, *_BUSY, *(name for name in _STEADY if name != "audit"), "tenants"),
    "new error": (*_BUSY, *_BUSY, *_STEADY, "tenants"),
    "raised rate": ("checkout", "search", "webhooks", "thumbnails", "audit", "refunds", "sync"),
    "failed run": ("backup", "backup", "billing", "billing", "export", "digest", "rollup", "feed"),
    "skipped": ("sync", "poll", "report", "rollup", "backup", "billing", "export"),
    "hung": ("sync", "poll", "report", "rollup", "backup", "billing", "export"),
}


class Incident(NamedTuple):
    kind: str
    workflows: tuple[str, ...]
    begins: float
    ends: float
    listed_as: tuple[str, ...] = ("failing",)
    may_also_cause: tuple[str, ...] = ("new_error",)


class Fault(NamedTuple):
    kind: str
    error: str


@dataclass
class Month:
    ends_at: int
    entries: list[tuple[float, str, dict[str, Any]]] = field(default_factory=list)  # With times.
    incidents: list[Incident] = field(default_factory=list)
    retries_awaited_at: list[float] = field(default_factory=list)  # Of scheduled runs.


def month(seed: int, days: int) -> Month:
    rng, made = Random(seed), Month(BEGINS_AT + days * DAY_MS)
    for workflow in WORKFLOWS:
        _Runs(workflow, made, rng).write()
    _set_a_clock_wrong(made, rng)
    made.entries.sort(key=lambda entry: entry[0])
    made.incidents = [incident for incident in made.incidents if incident.begins < made.ends_at]
    return made


class _Runs:
    """One workflow's part of the month."""

    def __init__(self, workflow: Workflow, made: Month, rng: Random) -> None:
        self._workflow, self._month, self._rng = workflow, made, rng
        self._starts = list(self._scheduled() if workflow.schedule else self._at_random())
        self._faults: dict[int, Fault] = {}  # By the run's number.
        self._planted_at: list[float] = []
        new_errors = iter(_NEW_ERRORS)
        for kind, names in _PLANTED.items():
            for _ in range(names.count(workflow.name)):
                self._plant(Fault(kind, next(new_errors) if kind == "new error" else ""))

    def write(self) -> None:
        failed_at = None  # Of a run after which the next is an hour or more away.
        for number, start in enumerate(self._starts):
            fault = self._faults.get(number, Fault("", ""))
            if fault.kind == "skipped":
                continue
            end, failed = self._run(f"{self._workflow.name}-{number}", start, fault)
            if failed and not failed_at and self._next_is_far_off(number):
                failed_at = end
            elif failed_at and not failed:
                self._incident("failed run", failed_at, end)
                failed_at = None
        if failed_at and failed_at < self._month.ends_at - HOUR:
            self._incident("failed run", failed_at, self._month.ends_at)

    def _scheduled(self) -> Iterator[float]:
        times = CronSim(self._workflow.schedule or "", from_ms(INSTALLED_AT).astimezone(ZONE))
        for due in takewhile(lambda at: at < self._month.ends_at + DAY_MS, map(to_ms, times)):
            late = self._rng.uniform(0, 5 * SECOND)
            yield from (due + late + n * 20 * SECOND for n in range(self._workflow.burst))

    def _at_random(self) -> Iterator[float]:
        for hour in range(INSTALLED_AT, self._month.ends_at, HOUR):
            rate, at = self._workflow.an_hour[_time_of_week(hour)], float(hour)
            while rate and (at := at + self._rng.expovariate(rate / HOUR)) < hour + HOUR:
                yield at

    def _next_is_far_off(self, number: int) -> bool:
        if not self._workflow.schedule or self._workflow.burst > 1:
            return False
        later = self._starts[number + 1 : number + 2]
        return not later or later[0] - self._starts[number] > HOUR - MINUTE

    def _plant(self, fault: Fault) -> None:
        """A short month has no room for some, since a workflow's incidents are days apart."""
        workflow, starts = self._workflow, self._starts
        is_busy_outage = workflow.name in _BUSY and fault.kind.endswith("error")
        for _ in range(1000):
            first = self._rng.randrange(len(starts) // workflow.burst) * workflow.burst
            after = first + self._runs_hit(fault.kind)
            if after >= len(starts) or not BEGINS_AT < starts[first] < self._month.ends_at - DAY_MS:
                continue
            span = starts[first], starts[after]
            if is_busy_outage and any(map(_time_of_week, span)):
                continue
            if all(abs(at - other) > 1.5 * DAY_MS for at in span for other in self._planted_at):
                break
        else:
            return
        self._planted_at += span
        self._faults |= dict.fromkeys(range(first, after), fault)
        if fault.kind == "skipped":
            self._incident("skipped", *span, ("overdue",), ())
        elif fault.kind == "hung":
            limit = duration_ms(workflow.within or "") or 0
            late = span[0] + limit, span[0] + 3 * limit
            self._incident("hung", *late, ("overrunning", "run_silent"), ())
        elif fault.kind != "failed run":  # Those are noted with the ones that happen by chance.
            self._incident("busy outage" if is_busy_outage else fault.kind, *span)

    def _runs_hit(self, kind: str) -> int:
        if kind == "raised rate":
            return self._rng.randint(150, 300)
        if not kind.endswith("error"):
            return 1
        if self._workflow.burst > 1:
            return self._workflow.burst
        return (
            self._rng.randint(60, 300)
            if self._workflow.name in _BUSY
            else self._rng.randint(25, 60)
        )

    def _incident(self, kind: str, begins: float, ends: float, *kinds: tuple[str, ...]) -> None:
        names = (self._workflow.name, *[_CHILD] * bool(self._workflow.child_fails))
        self._month.incidents.append(Incident(kind, names, begins, ends, *kinds))

    def _run(self, run_id: str, start: float, fault: Fault) -> tuple[float, bool]:
        """Returns when its last try ended, and whether that failed."""
        workflow = self._workflow
        fields = {
            "id": run_id,
            "workflow": workflow.name,
            "labels": {"release": self._release(start)},
        }
        for tries_left in reversed(range(_TRIES if workflow.retries else 1)):
            if workflow.child_fails:
                end, error = self._call_child(run_id, start, fault)
            else:
                end, error = start + self._duration(fault), self._error(workflow.fails, fault)
            self._record(fields, start, end, error)
            if not error:
                break
            if tries_left and workflow.schedule:
                self._month.retries_awaited_at.append(end)
            start = end + self._rng.uniform(10 * SECOND, 3 * MINUTE)
        return end, bool(error)

    def _call_child(self, parent: str, start: float, fault: Fault) -> tuple[float, str | None]:
        for seq in range(1, _TRIES + 1):
            end, error = (
                start + self._duration(fault),
                self._error(self._workflow.child_fails, fault),
            )
            child = f"{parent}-{seq}"
            self._record(
                {"id": child, "workflow": _CHILD, "parentExecutionId": parent}, start, end, error
            )
            node = {"seq": seq, "node": _CHILD, "kind": "sub", "childExecutionId": child}
            node |= {"state": "failed" if error else "done", "error": error}
            times = {"startedAt": int(start), "endedAt": int(end)}
            self._month.entries.append((end, f"dag:log:{parent}:n:{seq:06d}", node | times))
            if not error:
                break
            start = end + self._rng.uniform(10 * SECOND, 2 * MINUTE)
        return end + 1, error

    def _record(self, fields: dict[str, Any], start: float, end: float, error: str | None) -> None:
        key, opened = f"dag:log:{fields['id']}:exec", fields | {"startedAt": int(start)}
        closed = {"status": "failed" if error else "done", "endedAt": int(end), "error": error}
        self._month.entries.append((start, key, opened | {"status": "running"}))
        self._month.entries.append((end, key, opened | closed))

    def _duration(self, fault: Fault) -> float:
        if fault.kind == "hung":
            return 3 * (duration_ms(self._workflow.within or "") or 0)
        return self._workflow.lasts * self._rng.uniform(0.5, 1.5)

    def _error(self, usual: float, fault: Fault) -> str | None:
        chances = {"": usual, "hung": 0, "raised rate": 0.25 + 1.5 * usual}
        if self._rng.random() >= chances.get(fault.kind, 1):
            return None
        [error] = [fault.error] if fault.error else self._rng.choices(_USUAL_ERRORS, (4, 1))
        return error.format(self._rng.randrange(10_000))

    def _release(self, at: float) -> str:
        """Every other day at noon, a new release takes over in the course of half an hour."""
        since = at - INSTALLED_AT + 36 * HOUR - self._rng.uniform(0, 30 * MINUTE)
        return f"v{since // (2 * DAY_MS):.0f}"


def _time_of_week(at: float) -> int:
    """0 at the peak, 1 in other office hours, and 2 at night and at the weekend."""
    time = from_ms(at)
    if time.weekday() >= 5 or time.hour not in _OFFICE_HOURS:
        return 2
    return 0 if time.hour in _PEAK_HOURS else 1


def _set_a_clock_wrong(made: Month, rng: Random) -> None:
    """One machine's clock is ahead for a day, and later behind. Its runs still start on time."""
    half = (made.ends_at - BEGINS_AT) / 2
    for number, sign in enumerate((1, -1)):
        begins = BEGINS_AT + half * number + rng.uniform(0, max(half - 2 * DAY_MS, 0))
        ends, offset = begins + DAY_MS, sign * rng.randint(4 * MINUTE, HOUR)
        made.incidents.append(
            Incident("clock", _ON_THE_WRONG_CLOCK, begins, ends, ("clock_wrong",), ())
        )
        for _, _, entry in made.entries:
            if entry.get("workflow") in _ON_THE_WRONG_CLOCK and begins <= entry["startedAt"] < ends:
                entry |= {
                    time: entry[time] + offset for time in ("startedAt", "endedAt") if time in entry
                }
