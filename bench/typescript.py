"""What a node costs a workflow on Node, and how fast the TypeScript client gets steps stored."""

import subprocess
from collections.abc import Iterator
from functools import partial

from bench.deployment import Deployment
from bench.figures import Figure, Target, compared, interleaved, microseconds_each, rate
from bench.workload import NODES_PER_RUN
from tests.support.paths import ROOT
from tests.support.servers import clean_environment

_TRIALS = ROOT / "client-ts" / "bench" / "trials.mjs"
_STEPS = 500
_WARM_UP_ROUNDS = 20  # V8 optimises a function only after thousands of calls.


def costs(deployment: Deployment) -> Iterator[Figure]:
    service = deployment.service()
    variables = {"RP_DAG_URL": service.process.url, "RP_DAG_CACHE_URL": deployment.cache_url}
    with subprocess.Popen(
        ["node", _TRIALS],
        env=clean_environment(**variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as node:

        def trial(name: str, *numbers: int) -> float:
            service.wait_for_projector()
            print(name, *numbers, file=node.stdin, flush=True)
            return float(node.stdout.readline())

        sides = partial(trial, "nodes", _STEPS), partial(trial, "spans", _STEPS)
        interleaved(_WARM_UP_ROUNDS, *sides)
        ours, theirs = interleaved(31, *sides)
        measure = "A node's cost in TypeScript, against an OpenTelemetry JavaScript span's"
        yield compared(measure, microseconds_each(_STEPS, ours), ours, theirs, Target("at most", 1))

        runs = deployment.scaled(1000)
        [times] = interleaved(5, partial(trial, "stored", runs, NODES_PER_RUN))
        yield Figure(
            "Steps stored through the TypeScript client", rate(runs * NODES_PER_RUN, times)
        )
