"""Commits that are costly to summarise: how long others wait, and the projector's CPU time."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench import workload
from bench.deployment import Deployment, Service
from bench.figures import Figure
from tests.support import servers, storms

_NODES = 100_000


def _commit(deployment: Deployment, service: Service, entries: Iterable[tuple[str, bytes]]) -> None:
    for batch in workload.in_batches(entries, 256):
        deployment.cache.mset(batch)
        service.commit(list(batch))
        deployment.cache.delete(*batch)


def _catch_up(service: Service) -> None:
    while "behind" in service.json("/v1/errors?limit=1"):
        time.sleep(0.2)


def _projector_seconds(service: Service) -> float:
    """Its CPU time once it has caught up. That of PostgreSQL's own processes is not included."""
    _catch_up(service)
    [pid] = set(servers.children(service.process)) - set(servers.workers(service.process))
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def distinct_errors(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service()
    errors = [*(("storm", storms.sql_error(n)) for n in range(2000)), ("other", "boom")]
    entries = [
        workload.run_entry(f"r{n}", status="failed", workflow=workflow, error=error)
        for n, (workflow, error) in enumerate(errors)
    ]
    before, began = _projector_seconds(service), time.perf_counter()
    _commit(deployment, service, entries)
    while not service.json("/v1/errors?workflow=other")["items"]:
        time.sleep(0.05)
    shown = time.perf_counter() - began
    spent = _projector_seconds(service) - before
    storm = "2,000 distinct 4 KB errors"
    yield Figure(
        f"Seconds until another workflow's error shows after {storm}", "≤ 10", f"{shown:.1f}"
    )
    yield Figure(f"The projector's CPU seconds for {storm}", "", f"{spent:.1f}")


def late_nodes(deployment: Deployment) -> Iterator[Figure]:
    service, spent = deployment.service(), {}
    for order in ("first", "last"):
        record, *nodes = workload.tree(f"record-{order}", _NODES, _NODES)
        before = _projector_seconds(service)
        _commit(deployment, service, [record, *nodes] if order == "first" else [*nodes, record])
        spent[order] = _projector_seconds(service) - before
    yield Figure(
        "The projector's CPU for 100,000 nodes after their run's closed record, over before it",
        "≤ 1.5",
        f"{spent['first'] / spent['last']:.2f}; {spent['first']:.2f} s",
    )
