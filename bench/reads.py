"""Reading trees and lists."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from bench import workload
from bench.deployment import Deployment, Service
from bench.figures import Figure, interleaved, milliseconds, ratio, seconds

_SHAPES = {  # (rows, rows in each run)
    "1,000 rows in one run": (1000, 1000),
    "1,000 rows in 100 runs": (1000, 10),
    "100,000 rows in one run": (100_000, 100_000),
    "100,000 rows in 10,000 runs": (100_000, 10),
}
_FILTERS = [
    "",
    "status=failed",
    "status=silent",
    "workflow=rare",
    "trigger=T1",
    "minDuration=1h",
    "minDuration=500",
    "roots=true",
    "workflow=workflows/wf-1.js&status=failed",
    f"until={workload.START_MS + 4000}",
]


def _after_a_commit(
    deployment: Deployment, service: Service, root: str, read: Callable[[], object]
) -> float:
    """Time `read` with the worker's tree cache out of date, as any commit to the tree leaves it."""
    # With the same start, since another would make every row an earlier attempt's.
    deployment.load([workload.run_entry(root, startedAt=workload.START_MS)], service)
    return seconds(read)


def _read_every_page(service: Service, root: str) -> None:
    cursor = ""
    while True:
        page = service.send(
            f"/v1/executions/{root}/tree?payloads=false&limit=10000&cursor={cursor}"
        )
        found = re.match(rb'"nextCursor":"([^"]+)"', page[page.rindex(b'"nextCursor"') :])
        if not found:
            return
        cursor = found[1].decode()


def trees(deployment: Deployment, size: int = 300) -> Iterator[Figure]:
    service, baseline = deployment.service(), deployment.baseline()
    deployment.load(workload.whole_runs(workload.new_id() for _ in range(5000)), service, baseline)
    shapes = _SHAPES if size == 300 else {f"50,000 rows of {size // 1000} KB": (50_000, 50_000)}
    roots = {name: f"tree{number}" for number, name in enumerate(shapes)}
    for name, root in roots.items():
        deployment.load(workload.tree(root, *shapes[name], size), service, baseline)
    deployment.vacuum_and_checkpoint(service)

    def compare(root: str, rounds: int, read: Callable[[], object]) -> tuple[str, str]:
        fresh = partial(_after_a_commit, deployment, service, root, read)
        cold, warm, plain = interleaved(
            rounds, fresh, partial(seconds, read), partial(seconds, baseline.select, root)
        )
        return ratio(warm, plain, milliseconds(warm)), ratio(cold, plain, milliseconds(cold))

    for name, root in roots.items():
        if shapes[name][0] > 1000:
            warm, cold = compare(
                root, 7, partial(service.send, f"/v1/executions/{root}/tree?payloads=false")
            )
            yield Figure(f"First page of {name}, over a SELECT of all", "≤ 0.1", warm)
            yield Figure(f"First page of {name}, just after a commit to it", "≤ 0.1", cold)
            _, cold = compare(root, 5, partial(_read_every_page, service, root))
            yield Figure(f"Every page of {name}, just after a commit to it", "≤ 4", cold)
    yield Figure(
        f"Peak worker memory after paging, entries of {size:,} bytes",
        "≤ 300",
        f"{service.peak_worker_megabytes()} MB",
    )
    for name, root in roots.items():
        warm, cold = compare(
            root, 41 if shapes[name][0] <= 1000 else 7, partial(service.whole_tree, root)
        )
        yield Figure(f"Whole tree of {name}, over a SELECT", "≤ 2.0 / 1.5", warm)
        if shapes[name][1] == 10:
            yield Figure(f"Whole tree of {name}, just after a commit to it", "≤ 2.0 / 1.5", cold)
    yield Figure(
        f"Peak worker memory after whole trees, entries of {size:,} bytes",
        "",
        f"{service.peak_worker_megabytes()} MB",
    )


def large_entries(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service()
    for root in ("plain", "large"):
        deployment.load(workload.tree(root, 20_000, 20_000), service)
    deployment.load([workload.node_entry("large", 10_000, size=1_000_000)], service)
    deployment.load([workload.run_entry("failed", startedAt=workload.START_MS)], service)
    failed = (
        workload.node_entry("failed", n + 1, state="failed", error="No") for n in range(50_000)
    )
    deployment.load(failed, service)
    deployment.load([workload.node_entry("failed", 50_001, size=1_000_000)], service)
    deployment.vacuum_and_checkpoint(service)
    reads: dict[str, Callable[[str], object]] = {
        "Whole tree": service.whole_tree,
        "Every page": partial(_read_every_page, service),
        "Export": lambda root: service.send(f"/v1/executions/{root}/export"),
    }
    for name, read in reads.items():
        large, plain = interleaved(15, *(partial(seconds, read, r) for r in ("large", "plain")))
        yield Figure(
            f"{name} of 20,000 rows with one 1 MB entry, over the same without",
            "about 1",
            ratio(large, plain, milliseconds(large)),
        )
    why = partial(service.send, "/v1/executions/failed/why")
    times = [_after_a_commit(deployment, service, "failed", why) for _ in range(3)]
    yield Figure("`why` of 50,000 failed nodes and one 1 MB entry", "", milliseconds(times))


def chains(deployment: Deployment) -> Iterator[Figure]:
    service, trials = deployment.service(), []
    for root, depth in (("long", 5000), ("short", 500)):
        deployment.load(workload.chain(root, depth), service)
        trials.append(
            partial(
                _after_a_commit, deployment, service, root, partial(_read_every_page, service, root)
            )
        )
    long, short = interleaved(9, *trials)
    per_run = [time / 10 for time in long]
    yield Figure(
        "Time a run in a chain 5,000 deep, over one 500 deep",
        "about 1",
        ratio(per_run, short, milliseconds(long)),
    )


def lists(deployment: Deployment) -> Iterator[Figure]:
    def varied(count: int) -> Iterator[tuple[str, bytes]]:
        """Each rare filter matches 60 runs in either store, so that its page is always full."""
        for n in range(count):
            rare = n % (count // 60)
            fields = {
                "startedAt": workload.START_MS + n,
                "endedAt": workload.START_MS + n + (10**7 if rare == 1 else n % 1000),
            }
            fields |= (
                {"status": "failed" if n % 8 == 0 else "done"}
                if rare
                else {"status": "running", "endedAt": None}
            )
            fields |= (
                {"workflow": "rare", "trigger": {"id": "T1", "revision": 1}} if rare == 2 else {}
            )
            yield workload.run_entry(
                workload.new_id(), parentExecutionId=f"p{n // 4}" if n % 4 else None, **fields
            )

    small, large = deployment.service(), deployment.service()
    deployment.load(varied(5000), small)
    deployment.load(varied(500_000), large)
    deployment.vacuum_and_checkpoint(small, large)
    results = {
        query: interleaved(
            31, *(partial(seconds, s.send, f"/v1/executions?{query}") for s in (large, small))
        )
        for query in _FILTERS
    }
    worst = max(results, key=lambda query: median(results[query][0]) / median(results[query][1]))
    measure = "A page of runs with 500,000 kept, over 5,000"
    yield Figure(f"{measure}: no filter", "≤ 2", ratio(*results[""], milliseconds(results[""][0])))
    yield Figure(
        f"{measure}: the worst of nine filters", "≤ 2", ratio(*results[worst], f"`{worst}`")
    )
