"""What a run's critical path costs, and the figures of a workflow's steps."""

import random
import time
from collections.abc import Iterator
from functools import partial

from bench import workload
from bench.deployment import Deployment
from bench.figures import Figure, interleaved, milliseconds, ratio, seconds

_ROWS = 100_000
_WEEK_MS = 7 * 86_400_000


def _in_series(root: str, rows_per_run: int) -> Iterator[tuple[str, bytes]]:
    """The worst case: every node is on the path."""

    def times(first: int, count: int) -> dict[str, int]:
        start = workload.START_MS + first * 7
        return {"startedAt": start, "endedAt": start + count * 7}

    yield workload.run_entry(root, True, **times(0, _ROWS))
    for seq, first in enumerate(range(0, _ROWS, rows_per_run), 1):
        child = f"{root}-{seq}" if rows_per_run > 1 else None
        whole = times(first, rows_per_run)
        yield workload.node_entry(root, seq, True, childExecutionId=child, **whole)
        if child:
            yield workload.run_entry(child, True, parentExecutionId=root, workflow="c.js", **whole)
            for own in range(1, rows_per_run):
                yield workload.node_entry(child, own, True, **times(first + own, 1))


def paths(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service()
    shapes = {"flat": ("one run", 1), "wide": ("10,000 runs", 10)}
    for root, (_, rows_per_run) in shapes.items():
        deployment.load(_in_series(root, rows_per_run), service)
    deployment.vacuum_and_checkpoint(service)
    for root, (name, _) in shapes.items():
        path, export, whole = interleaved(
            5,
            partial(seconds, service.send, f"/v1/executions/{root}/time"),
            partial(seconds, service.send, f"/v1/executions/{root}/export"),
            partial(seconds, service.whole_tree, root),
        )
        measure = f"The path through all 100,000 rows of {name}, over"
        yield Figure(f"{measure} the whole tree", "≤ 1", ratio(path, whole, milliseconds(path)))
        yield Figure(f"{measure} its export", "≤ 1", ratio(path, export))


def _week_of_runs(count: int) -> Iterator[tuple[str, bytes]]:
    rng, now = random.Random(count), int(time.time() * 1000)
    for n in range(count):
        run_id, start = workload.new_id(), now - _WEEK_MS + n * _WEEK_MS // count
        yield workload.run_entry(run_id, workflow="w.js", startedAt=start, endedAt=start + 900)
        for seq, name in enumerate(("load", "price", "charge", "mail"), 1):
            end = start + round(200 * rng.lognormvariate(0, 0.3))
            yield workload.node_entry(run_id, seq, node=name, startedAt=start, endedAt=end)


def steps(deployment: Deployment) -> Iterator[Figure]:
    small, large = deployment.service(), deployment.service()
    deployment.load(_week_of_runs(3000), small)
    deployment.load(_week_of_runs(30_000), large)
    deployment.vacuum_and_checkpoint(small, large)
    path = "/v1/stats/steps?workflow=w.js&since=7d"
    times = interleaved(21, *(partial(seconds, s.send, path) for s in (large, small)))
    measure = "A week's step stats after 30,000 runs, over 3,000"
    yield Figure(measure, "about 1", ratio(*times, milliseconds(times[0])))
