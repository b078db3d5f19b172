"""What heavy loads cost a bystander, and whether pruning keeps up with a flood."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from statistics import quantiles

from bench import workload
from bench.baseline import connect
from bench.deployment import Deployment
from bench.figures import Figure
from tests.support import storms
from tests.support.entries import run

_CAP = 5000
_FLOODERS = 4
_RUNS_A_BATCH = 500


def _p99(waits: list[float]) -> float:
    return quantiles(waits, n=100, method="inclusive")[-1]


def bystander(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service(max_runs=100_000)
    url = service.process.url
    runtime, waits = storms.Runtime(url, deployment.cache_url), {}
    storms.store_huge_tree(runtime, "huge")
    deployment.vacuum_and_checkpoint(service)

    def is_deleted() -> bool:
        time.sleep(0.2)
        with closing(connect(service.database_url)) as connection:
            return not connection.execute("SELECT 1 FROM runs WHERE id = 'huge'").fetchall()

    loads = {
        "quiet": partial(time.sleep, 20),
        "erasing a 600 MB tree": partial(storms.erase, runtime, "huge", is_deleted),
    } | {
        name: partial(f, runtime, f"storm{n}") for n, (name, f) in enumerate(storms.STORMS.items())
    }
    for name, load in loads.items():
        with storms.bystander(url, deployment.cache_url) as waits[name]:
            load()
        if None in waits[name]:
            raise RuntimeError(f"The bystander was refused during {name}")
    quiet = _p99(waits.pop("quiet"))
    for name, own in waits.items():
        value = f"{_p99(own) / quiet:.1f}; {_p99(own) * 1000:.0f} ms"
        yield Figure(f"A bystander's p99 during {name}, over quiet", "≤ 3", value)
    longest = max(map(max, waits.values()))
    yield Figure("That bystander's longest wait, in seconds", "≤ 1", f"{longest:.2f}")


def _flood(url: str, cache_url: str, name: str) -> None:
    runtime = storms.Runtime(url, cache_url)
    for first in range(0, 10**7, _RUNS_A_BATCH):
        numbers, now = range(first, first + _RUNS_A_BATCH), int(time.time() * 1000)
        runtime.commit((run(f"{name}-{n}", started=now) for n in numbers), _RUNS_A_BATCH)


def flood(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service(max_runs=_CAP)
    flooders = [
        multiprocessing.Process(
            target=_flood, args=(service.process.url, deployment.cache_url, workload.new_id())
        )
        for _ in range(_FLOODERS)
    ]
    most, seconds = 0, 30
    with closing(connect(service.database_url)) as connection:
        for flooder in flooders:
            flooder.start()
        for _ in range(seconds * 20):
            time.sleep(0.05)
            [(opened, kept)] = connection.execute("SELECT opened, kept FROM run_counts").fetchall()
            most = max(most, kept)
        for flooder in flooders:
            flooder.kill()
            flooder.join()
    allowed = _CAP * 1.2 + _RUNS_A_BATCH * _FLOODERS
    yield Figure(
        "Most runs kept in a flood from four clients, over 1.2 times the cap and a batch of each",
        "≤ 1",
        f"{most / allowed:.2f}; {most:,} at {opened / seconds:,.0f} runs/s",
    )
