"""Commits over HTTP, against the bare baseline, and the disk and memory that they take."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench import workload
from bench.deployment import Deployment, HttpClient, Service
from bench.figures import Figure, compared, interleaved, milliseconds, rate, seconds

_DEFAULT_CAP = 5000
_ROUNDS = 5

Commit = Callable[[list[str]], None]


def rates(deployment: Deployment) -> Iterator[Figure]:
    cap, runs = deployment.scaled(_DEFAULT_CAP), deployment.scaled(256)
    service, baseline = deployment.service(max_runs=cap), deployment.baseline()
    deployment.load(workload.new_runs(cap), service, baseline)
    deployment.vacuum_and_checkpoint(service)
    yield Figure("The database with 5,000 runs of 20 nodes", f"{service.stored_megabytes()} MB")
    [empty] = interleaved(200, partial(seconds, service.commit, []))
    yield Figure("A commit of no keys", milliseconds(empty))

    for name, keys, clients in (
        ("64 to a commit", 64, 1),
        ("256 to a commit", 256, 1),
        ("256 to a commit from four clients", 256, 4),
    ):
        trial = partial(_timed_commits, deployment, service, runs, keys)
        ours, theirs = interleaved(
            _ROUNDS,
            partial(trial, [HttpClient(service.process.port).commit for _ in range(clients)]),
            partial(trial, [baseline.commit]),
        )
        entries = 2 * runs * (workload.NODES_PER_RUN + 1)
        measure = f"Entries stored, {name}, against the baseline"
        yield compared(measure, rate(entries, ours), theirs, ours)
    yield Figure("A worker's peak memory after commits", f"{service.peak_worker_megabytes()} MB")


def _timed_commits(
    deployment: Deployment, service: Service, runs: int, keys: int, clients: Sequence[Commit]
) -> float:
    """The seconds taken to commit some runs as opened, then as closed. Cache writes are untimed."""

    def work(commit: Commit, batches: list[list[str]]) -> None:
        for batch in batches:
            commit(batch)

    total = 0.0
    with ThreadPoolExecutor(len(clients)) as threads:
        for phase in workload.opens_and_closes(runs):
            deployment.cache.mset(phase)
            batches = [list(entries) for entries in workload.in_batches(phase.items(), keys)]
            shares = [batches[n :: len(clients)] for n in range(len(clients))]
            total += seconds(lambda own: list(threads.map(work, clients, own)), shares)
    deployment.cache.flushall()
    service.wait_for_projector()  # Or it would slow the next trial, which may be the baseline's.
    return total
