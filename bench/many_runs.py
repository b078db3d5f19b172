"""Lists and summaries with 500,000 runs kept, against the same with 5,000, and with a scope."""

import time
from collections.abc import Iterator
from functools import partial

from bench import workload
from bench.deployment import Deployment, HttpClient, Service, token_for
from bench.figures import Figure, Target, compared, interleaved, milliseconds, seconds

_WEEK_MS = 7 * 86_400_000
_FAULTS = ("card {} was declined", "no stock of item {}", "request {} timed out", "disk {} is full")
_READS = {
    "A page of failed runs": "/v1/executions?status=failed",
    "A week's activity": "/v1/stats/activity?since=7d",
    "The list of problems": "/v1/problems",
}
_SCOPED_READS = {
    "A page of runs": "/v1/executions",
    "A page of failed runs": "/v1/executions?status=failed",
    "A count of runs": "/v1/executions?count=true&limit=1",
    "A count of failed runs": "/v1/executions?status=failed&count=true&limit=1",
}
_TEAMS = {"most of": "wf-*", "few of": "rare/*"}


def reads(deployment: Deployment) -> Iterator[Figure]:
    large, small = services = [deployment.service(secured=True) for _ in range(2)]
    deployment.load(_week_of_runs(deployment.scaled(500_000)), large)
    deployment.load(_week_of_runs(deployment.scaled(5000)), small)
    deployment.vacuum_and_checkpoint(*services)
    for name, path in _READS.items():
        many, few = interleaved(21, *(partial(seconds, s.send, path) for s in services))
        measure = f"{name} with 500,000 runs kept, against 5,000"
        yield compared(measure, milliseconds(many), many, few, Target("at most", 2))
    yield from _scoped_reads(large)


def _scoped_reads(service: Service) -> Iterator[Figure]:
    for share, pattern in _TEAMS.items():
        team = HttpClient(service.process.port, token_for(pattern))
        for name, path in _SCOPED_READS.items():
            own, whole = interleaved(21, *(partial(seconds, c.send, path) for c in (team, service)))
            measure = f"{name} for a team with {share} 500,000 runs, against an unscoped token"
            yield compared(measure, milliseconds(own), own, whole, Target("at most", 2))


def _week_of_runs(count: int) -> Iterator[tuple[str, bytes]]:
    """The runs have no nodes, and one in twenty fails. A small team has one in a thousand."""
    now = time.time() * 1000
    for n in range(count):
        started = int(now - _WEEK_MS + n * _WEEK_MS / count)
        fields = {"startedAt": started, "endedAt": started + 900, "workflow": f"wf-{n % 7}.js"}
        if n % 20 == 0:
            error = _FAULTS[n // 20 % len(_FAULTS)].format(n)
            fields |= {"workflow": "wf-0.js", "status": "failed", "error": error}
        if n % 1001 == 0:
            fields["workflow"] = f"rare/{n % 3}.js"
        yield workload.run_entry(workload.new_id(), True, **fields)
