"""Incidents missed and false alarms in a simulated month: python -m bench.alarms SEED...

docs/performance.md gives the method.
"""

import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

import click
import falcon.testing
import msgspec
import pytest

from bench.alarm_month import (
    BEGINS_AT,
    INSTALLED_AT,
    MINUTE,
    SECOND,
    WORKFLOWS,
    ZONE,
    Incident,
    Month,
    month,
)
from domain.log.commit import Committer
from domain.log.ports import Cached
from domain.times import DAY_MS, duration_text, from_ms
from domain.triggers.catalogue import read_catalogue
from infra.db.connect import migrate, open_database
from infra.db.log_store import SqlLogStore
from infra.tokens import Tokens
from projections.projector.fencing import FencedDatabase
from projections.projector.lag import Lag
from projections.projector.projector import Projector
from rp_dag.settings import Settings
from rp_dag.wiring import open_app
from tests.support.databases import scratch_folder
from tests.support.stepped_service import ignore_real_time

_QUIET_STEP = 30 * MINUTE
_SHORTEST_STEP = 10 * SECOND
_LOOKS_IN_AN_INCIDENT = 6
_AFTERMATH = 10 * MINUTE  # The last runs of an incident end, and wait for their retries.
_KINDS = {
    "busy outage": "Every run of a busy workflow fails",
    "old error": "Every run of a slower workflow fails, with an old error",
    "new error": "Every run of a slower workflow fails, with a new error",
    "raised rate": "The failure rate rises",
    "failed run": "An hourly, nightly or weekly run fails",
    "skipped": "A scheduled run is skipped",
    "hung": "A run hangs",
    "clock": "A clock is wrong",
}


class Alarm(NamedTuple):
    at: float
    kind: str
    workflow: str | None
    message: str


@dataclass
class Score:
    """It is told each list of problems in turn."""

    incidents: Sequence[Incident]
    listed_after: dict[Incident, float] = field(default_factory=dict)
    false_alarms: list[Alarm] = field(default_factory=list)
    _standing: set[tuple[str, str | None, str | None]] = field(default_factory=set)
    _raised: set[tuple[Incident, str, str | None]] = field(default_factory=set)

    def see(self, now: float, problems: list[dict[str, Any]]) -> None:
        before, self._standing = self._standing, set()
        for problem in problems:
            kind, workflow = problem["kind"], problem["workflow"]
            error = None if kind == "failing" else problem.get("errorGroup")
            self._standing.add((kind, workflow, error))
            causes = [
                incident
                for incident in self.incidents
                if incident.begins <= now <= incident.ends + _AFTERMATH
                and workflow in incident.workflows
                and kind in incident.listed_as + incident.may_also_cause
            ]
            for incident in causes:
                if kind in incident.listed_as and now <= incident.ends:
                    self.listed_after.setdefault(incident, now - incident.begins)
            raised = {(incident, kind, error) for incident in causes}
            if (kind, workflow, error) not in before and raised <= self._raised:
                self.false_alarms.append(Alarm(now, kind, workflow, problem["message"]))
            self._raised |= raised


class _Cache(dict[str, bytes]):
    def read(self, keys: list[str]) -> Generator[dict[str, Cached], None, None]:
        yield {key: self[key] for key in keys}


class _Service:
    """The real store, projector and API on one thread, with a clock that the caller sets."""

    def __init__(self, stack: ExitStack) -> None:
        self.now: float = INSTALLED_AT
        folder = stack.enter_context(scratch_folder())
        url = f"sqlite:///{folder}/alarms.db"
        migrate(url)
        # Commits read `_Cache`, so nothing connects to this cache.
        settings = Settings(database_url=url, cache_url=f"unix://{folder}/unused")
        app = open_app(settings, read_catalogue({}), Tokens({}, None), self._clock)
        self._api = falcon.testing.TestClient(stack.enter_context(app), {"Host": "localhost"})
        database = stack.enter_context(closing(open_database(url)))
        self._cache, self._lag = _Cache(), Lag(database, self._clock)
        self._committer = Committer(
            self._cache, SqlLogStore(database), settings.limits, self._clock
        )
        self._projector = Projector(FencedDatabase(database), settings.limits, self._clock)

    def _clock(self) -> int:
        return int(self.now)

    def create_triggers(self) -> None:
        for own in WORKFLOWS:
            expect = {"schedule": own.schedule, "timezone": ZONE.key, "within": own.within}
            trigger = {"name": own.name, "topic": own.name, "script": own.name}
            answer = self._api.post(
                "/v1/triggers", json=trigger | {"expect": own.within and expect}
            )
            if answer.status_code >= 300:
                raise RuntimeError(answer.text)

    def commit(self, entries: dict[str, dict[str, Any]]) -> None:
        self._cache.clear()
        self._cache.update({key: msgspec.json.encode(entry) for key, entry in entries.items()})
        result, _ = self._committer.commit(list(entries))
        if result.reasons:
            raise RuntimeError(result.reasons)

    def problems(self) -> list[dict[str, Any]]:
        while self._projector.step() or self._lag.behind()["commits"]:
            pass
        return list(self._api.get("/v1/problems").json["items"])


@contextmanager
def _open_service() -> Iterator[_Service]:
    with ExitStack() as stack:
        ignore_real_time(stack.enter_context(pytest.MonkeyPatch.context()))
        yield _Service(stack)


def replay(made: Month) -> Score:
    score, entries = Score(made.incidents), made.entries[::-1]
    with _open_service() as service:
        service.create_triggers()
        for look in _looks(made, score):
            while entries and entries[-1][0] <= look:
                service.now, batch = min(entries[-1][0] + MINUTE, look), {}
                while entries and entries[-1][0] <= service.now:
                    _, key, entry = entries[-1]
                    if key in batch and batch[key]["startedAt"] != entry["startedAt"]:
                        service.commit(batch)  # A retry must not overwrite the try before it.
                        batch = {}
                    batch[key] = entries.pop()[2]
                service.commit(batch)
            service.now = look
            score.see(look, service.problems())
    return score


def _looks(made: Month, score: Score) -> Iterator[float]:
    """When the list is read. It is read more often while an incident waits to be listed."""
    fixed = [at + SECOND for at in made.retries_awaited_at]
    for incident in made.incidents:
        step = (incident.ends - incident.begins) / _LOOKS_IN_AN_INCIDENT
        fixed += [incident.begins + SECOND + n * step for n in range(_LOOKS_IN_AN_INCIDENT + 1)]
    fixed.sort(reverse=True)
    now: float = INSTALLED_AT
    while now < made.ends_at:
        while fixed and fixed[-1] <= now:
            fixed.pop()
        waits = [
            max(
                (now - incident.begins) / (12 if incident.kind == "busy outage" else 3),
                _SHORTEST_STEP,
            )
            for incident in made.incidents
            if incident.begins <= now < incident.ends and incident not in score.listed_after
        ]
        # The odd minute keeps the looks from falling in step with any schedule.
        now = min([now + min([_QUIET_STEP - MINUTE, *waits]), *fixed[-1:]])
        yield now


def _report(scores: Sequence[Score], days: int) -> Iterator[str]:
    yield "| Incident | Number | Missed | Listed after: median, worst |\n|---|---|---|---|"
    by_kind = defaultdict(list)
    for score in scores:
        for incident in score.incidents:
            by_kind[incident.kind].append(score.listed_after.get(incident))
    for kind, name in _KINDS.items():
        waits = [wait for wait in by_kind[kind] if wait is not None]
        times = [duration_text(round(pick(waits), -3)) for pick in (median, max) if waits]
        missed = len(by_kind[kind]) - len(waits)
        yield f"| {name} | {len(by_kind[kind])} | {missed} | {', '.join(times)} |"
    alarms = [alarm for score in scores for alarm in score.false_alarms]
    later = sum(alarm.at >= BEGINS_AT for alarm in alarms)
    yield f"\nFalse alarms: {later}, or {later / len(scores) / days * 7:.2f} a week."
    yield f"In the two days after installing: {len(alarms) - later} more."


def _details(score: Score) -> Iterator[str]:
    for incident in score.incidents:
        wait = score.listed_after.get(incident)
        if wait is None or (incident.kind == "busy outage" and wait > 2 * MINUTE):
            verdict = "missed" if wait is None else f"late ({duration_text(wait)})"
            yield f"{_when(incident.begins)} {verdict}: {incident.kind}, {incident.workflows[0]}"
    for alarm in score.false_alarms:
        yield f"{_when(alarm.at)} false {alarm.kind}: {alarm.message}"


def _when(at: float) -> str:
    return f"day {(at - BEGINS_AT) // DAY_MS + 1:2.0f} {from_ms(at):%a %H:%M:%S}"


@click.command()
@click.argument("seeds", nargs=-1, type=int, required=True)
@click.option("--days", type=click.IntRange(3), default=30, help="Fewer, to check that it runs.")
def main(seeds: tuple[int, ...], days: int) -> None:
    """Replay a month for each of the SEEDS, and score the list of problems."""
    scores = []
    for seed in seeds:
        began = time.process_time()
        scores.append(replay(month(seed, days)))
        click.echo(f"Seed {seed} took {time.process_time() - began:.0f} s of CPU", err=True)
        click.echo("\n".join(_details(scores[-1])), err=True)
    click.echo("\n".join(_report(scores, days)))


if __name__ == "__main__":
    main()
