"""Reading trees: whole, by the page, while they change, and for their critical path."""

from collections.abc import Callable, Iterator
from functools import partial

from bench import workload
from bench.baseline import Baseline
from bench.deployment import Deployment, Service
from bench.figures import Figure, Target, compared, interleaved, milliseconds, seconds


def reads(deployment: Deployment) -> Iterator[Figure]:
    service, baseline = deployment.service(), deployment.baseline()
    huge = deployment.scaled(100_000)
    shapes = {"medium": (huge // 10, 10), "flat": (huge, huge), "nested": (huge, 10)}
    for root, shape in shapes.items():
        deployment.load(workload.tree(root, *shape), service, baseline)
    deployment.vacuum_and_checkpoint(service)

    whole = partial(_after_a_commit, deployment, service, "medium", service.whole_tree, "medium")
    [times] = interleaved(9, whole)
    yield Figure("Reading 10,000 rows in 1,000 runs whole, after a commit", milliseconds(times))
    for root, name in ("flat", "one run"), ("nested", "10,000 runs"):
        yield from _huge_tree(deployment, service, baseline, root, f"100,000 rows in {name}")
    peak = service.peak_worker_megabytes()
    measure = "A worker's peak memory after those reads"
    yield Figure(measure, f"{peak} MB", Target("at most", 400, "MB"), peak)


def _huge_tree(
    deployment: Deployment, service: Service, baseline: Baseline, root: str, name: str
) -> Iterator[Figure]:
    first_page = service.send, f"/v1/executions/{root}/tree?payloads=false"
    page, poll, whole, path, select = interleaved(
        3,
        partial(seconds, *first_page),
        partial(_after_a_commit, deployment, service, root, *first_page),
        partial(seconds, service.whole_tree, root),
        partial(seconds, service.send, f"/v1/executions/{root}/time"),
        partial(seconds, baseline.select, root),
    )
    for measure, ours, other, most in (
        (f"A page of {name}, against the baseline's read of them all", page, select, 0.1),
        (f"A page of {name} after a commit, against reading them whole", poll, whole, 0.5),
        (f"The critical path of {name}, against reading them whole", path, whole, 1.0),
    ):
        yield compared(measure, milliseconds(ours), ours, other, Target("at most", most))


def _after_a_commit(
    deployment: Deployment, service: Service, root: str, read: Callable[[str], bytes], what: str
) -> float:
    """Time a read that finds the worker's copy of the tree out of date."""
    key, entry = f"dag:log:{root}:n:000001", service.send(f"/v1/executions/{root}/nodes/1")
    deployment.load([(key, entry)], service)
    elapsed = seconds(read, what)
    service.wait_for_projector()
    return elapsed
