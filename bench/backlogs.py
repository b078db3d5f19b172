"""Commits that are costly to summarise: how long others wait, and the projector's CPU time."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench import workload
from bench.deployment import Deployment, Service
from bench.figures import Figure, Target
from tests.support import servers, storms


def _commit(deployment: Deployment, service: Service, entries: Iterable[tuple[str, bytes]]) -> None:
    for batch in workload.in_batches(entries, 256):
        deployment.cache.mset(batch)
        service.commit(list(batch))
        deployment.cache.delete(*batch)


def _projector_seconds(service: Service) -> float:
    """Its CPU time once it has caught up. That of PostgreSQL's own processes is not included."""
    service.wait_for_projector()
    [pid] = set(servers.children(service.process)) - set(servers.workers(service.process))
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def distinct_errors(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service()
    errors = [
        *(("storm", storms.sql_error(n)) for n in range(deployment.scaled(2000))),
        ("other", "boom"),
    ]
    entries = [
        workload.run_entry(f"r{n}", status="failed", workflow=workflow, error=error)
        for n, (workflow, error) in enumerate(errors)
    ]
    began = time.perf_counter()
    _commit(deployment, service, entries)
    while not service.json("/v1/errors?workflow=other")["items"]:
        time.sleep(0.05)
    shown = time.perf_counter() - began
    measure = "Time until a workflow's error shows, behind 2,000 distinct errors of 4 KB"
    yield Figure(measure, f"{shown:.1f} s", Target("at most", 10, "s"), shown)


def late_nodes(deployment: Deployment) -> Iterator[Figure]:
    service, rows, spent = deployment.service(), deployment.scaled(100_000), {}
    for order in ("first", "last"):
        record, *nodes = workload.tree(f"record-{order}", rows, rows)
        before = _projector_seconds(service)
        _commit(deployment, service, [record, *nodes] if order == "first" else [*nodes, record])
        spent[order] = _projector_seconds(service) - before
    ratio = spent["first"] / spent["last"]
    yield Figure(
        "The projector's CPU time for 100,000 nodes after their run's end, against before it",
        f"{spent['first']:.2f} s; {ratio:.2f} times",
        Target("at most", 1.5),
        ratio,
    )
