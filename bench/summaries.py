"""What search, error groups and counts cost: to commits, and to reads of 500,000 runs."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from statistics import median

from bench import workload
from bench.baseline import connect
from bench.deployment import Deployment, Service
from bench.figures import Figure, interleaved, milliseconds, ratio, seconds

_RUNS_A_ROUND = 500
_WEEK_MS = 7 * 86_400_000
_FAULTS = ("card {} was declined", "no stock of item {}", "request {} timed out", "disk {} is full")


def _failure(number: int) -> dict[str, str]:
    return {"error": _FAULTS[number // 20 % len(_FAULTS)].format(number)}


def _phase(run_ids: list[str], closed: bool) -> workload.Entries:
    """Whole runs, of which one in twenty fails in its last node."""
    entries = dict(workload.whole_runs(run_ids, closed))
    for number in range(0, len(run_ids), 20) if closed else ():
        run_id, failure = run_ids[number], _failure(number)
        started = json.loads(entries[f"dag:log:{run_id}:exec"])["startedAt"]
        entries.update(
            [
                workload.run_entry(run_id, status="failed", startedAt=started, **failure),
                workload.node_entry(run_id, workload.NODES_PER_RUN, state="failed", **failure),
            ]
        )
    return entries


def _timed_round(deployment: Deployment, service: Service) -> float:
    run_ids, total = [workload.new_id() for _ in range(_RUNS_A_ROUND)], 0.0
    # A hundred runs at a time are opened and then closed, as a runtime would.
    for start in range(0, _RUNS_A_ROUND, 100):
        for closed in (False, True):
            deployment.cache.mset(phase := _phase(run_ids[start : start + 100], closed))
            for batch in workload.in_batches(phase.items(), 256):
                total += seconds(service.commit, list(batch))
    deployment.cache.flushall()
    return total


def commits_against_revision(deployment: Deployment, revision: str) -> Iterator[Figure]:
    services = deployment.service(max_runs=5000), deployment.service_at(revision, max_runs=5000)
    deployment.load(_phase([workload.new_id() for _ in range(5000)], True).items(), *services)
    deployment.vacuum_and_checkpoint(*services)
    ours, theirs = interleaved(21, *(partial(_timed_round, deployment, s) for s in services))
    rate = 2 * _RUNS_A_ROUND * (workload.NODES_PER_RUN + 1) / median(ours)
    yield Figure(
        f"Commits with pruning and one run in twenty failing, over the rate at {revision}",
        "≥ 0.95",
        ratio(theirs, ours, f"{rate:,.0f} keys/s"),
    )


def _labelled_runs(count: int, now: float) -> Iterator[tuple[str, bytes]]:
    """A week of runs. Each store has 60 of the rare label, so that its page is always full."""
    for n in range(count):
        started = int(now - _WEEK_MS + n * _WEEK_MS / count)
        fields = {"status": "failed", **_failure(n)} if n % 20 == 0 else {}
        labels = {"order": str(n), "tier": "gold" if n % (count // 60) == 0 else "basic"}
        yield workload.run_entry(
            workload.new_id(),
            startedAt=started,
            endedAt=started + 900,
            workflow=f"workflows/wf-{n % 7}.js" if n % 20 else "workflows/wf-0.js",
            labels=labels,
            **fields,
        )


def reads(deployment: Deployment) -> Iterator[Figure]:
    small, large = deployment.service(), deployment.service()
    for service, count in (small, 5000), (large, 500_000):
        deployment.load(_labelled_runs(count, time.time() * 1000), service)
    deployment.vacuum_and_checkpoint(small, large)
    group = small.json("/v1/errors")["items"][0]["id"]
    paths = {
        "A page by label": "/v1/executions?label=tier=gold",
        "A page by error group": f"/v1/executions?errorGroup={group}",
        "A week's activity": "/v1/stats/activity?since=7d",
        "Workflow stats": "/v1/stats/workflows",
        "A day's workflow stats": "/v1/stats/workflows?since=24h",
        "A day's errors": "/v1/errors?since=24h",
        "The list of problems": "/v1/problems",
    }
    for name, path in paths.items():
        times = interleaved(31, *(partial(seconds, s.send, path) for s in (large, small)))
        measure = f"{name} with 500,000 runs kept, over 5,000"
        yield Figure(measure, "≤ 2", ratio(*times, milliseconds(times[0])))

    find = "strpos" if deployment.postgres else "instr"
    with closing(connect(large.database_url)) as connection:
        if deployment.postgres:  # One core, as the service uses.
            connection.execute("SET max_parallel_workers_per_gather = 0")
        scan = f"SELECT count(*) FROM summaries WHERE {find}(text, 'nowhere') > 0"
        times = interleaved(
            9,
            partial(seconds, large.send, "/v1/executions?q=nowhere"),
            partial(seconds, lambda: connection.execute(scan).fetchall()),
        )
    measure = "A `q` that finds nothing in 500,000 runs, over a plain scan of their text"
    yield Figure(measure, "≤ 2", ratio(*times, milliseconds(times[0])))
