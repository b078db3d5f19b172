"""The race with Jaeger: once with each side's Python SDK, and once with neither."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click
import msgspec
import requests
from opentelemetry.exporter.zipkin.json import ZipkinExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from bench import workload
from bench.deployment import Deployment, HttpClient, Service
from bench.figures import Figure, Target, compared, interleaved, rate, seconds
from bench.workload import NODES_PER_RUN
from infra.local_servers import LocalServer, find_program
from rp_dag_client import LogWriter
from tests.support.servers import free_port, wait_for

_ROUNDS = 5
# Both sides get the batch size, the queue and the delay that LogWriter has by default.
_BATCH, _QUEUE, _DELAY_MS = 2000, 100_000, 100
_TEXT = os.urandom(70).hex()
_SPANS_PATH = "/api/v2/spans"
# Every listener gets a free loopback port. Only the first three are used.
_LISTENERS = (
    "collector.zipkin.",
    "admin.http.",
    "query.http-server.",
    "query.grpc-server.",
    "collector.grpc-server.",
    "collector.http-server.",
    "http-server.",
    "processor.jaeger-binary.server-",
    "processor.jaeger-compact.server-",
    "processor.zipkin-compact.server-",
)


def program() -> str:
    if not (found := find_program("jaeger-all-in-one")):
        raise click.ClickException("The jaeger part needs jaeger-all-in-one (1.x) on the PATH")
    return str(found)


def race(deployment: Deployment) -> Iterator[Figure]:
    ours, theirs = _RpDag(deployment), _Jaeger(deployment)
    runs = deployment.scaled(1000)
    for name, least, *trials in (
        ("through the Python SDK", 2.25, ours.with_sdk, theirs.with_sdk),
        ("from ready-made entries", 1.3, ours.ready_made, theirs.ready_made),
    ):
        own, other = interleaved(_ROUNDS, *(partial(trial, runs) for trial in trials))
        measure, steps = f"Steps stored {name}, against Jaeger", runs * NODES_PER_RUN
        yield compared(measure, rate(steps, own), other, own, Target("at least", least))


class _RpDag:
    """Each trial stores some runs, and gives the seconds until the last step was stored."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._service: Service = deployment.service()

    def with_sdk(self, runs: int) -> float:
        def work() -> None:
            for _ in range(runs):
                with log.run("workflows/a.js") as run:
                    for number in range(NODES_PER_RUN):
                        with run.node("unpack", {"text": _TEXT}) as node:
                            node.result = {"ok": True, "value": number}
            if not log.flush(60) or log.counts.dropped or log.counts.rejected:
                raise RuntimeError("Steps were lost")

        with LogWriter(self._deployment.cache_url, url=self._service.process.url) as log:
            return self._timed(work)

    def ready_made(self, runs: int) -> float:
        batches = list(workload.in_batches(workload.new_runs(runs), _BATCH))

        def work() -> None:
            for batch in batches:
                self._deployment.cache.mset(batch)
                self._service.commit(list(batch))
                self._deployment.cache.delete(*batch)

        return self._timed(work)

    def _timed(self, work: Callable[[], None]) -> float:
        elapsed = seconds(work)
        self._service.wait_for_projector()  # Or it would take the cores from Jaeger's trial.
        return elapsed


class _Jaeger:
    """The same trials on Jaeger, which takes Zipkin JSON and writes to Badger without syncing."""

    def __init__(self, deployment: Deployment) -> None:
        ports, folder = [free_port() for _ in _LISTENERS], deployment.folder / "badger"
        command = [
            program(),
            "--log-level=error",
            f"--collector.queue-size={_QUEUE}",
            "--badger.ephemeral=false",
            "--badger.consistency=false",
            f"--badger.directory-key={folder}",
            f"--badger.directory-value={folder}",
            *(f"--{n}host-port=127.0.0.1:{p}" for n, p in zip(_LISTENERS, ports, strict=True)),
        ]
        environment = os.environ | {"SPAN_STORAGE_TYPE": "badger", "JAEGER_DISABLED": "true"}
        deployment.stack.enter_context(
            LocalServer(command, ports[2], deployment.folder / "jaeger.log", env=environment)
        )
        self._port, self._admin = ports[0], HttpClient(ports[1])

    def with_sdk(self, runs: int) -> float:
        session = requests.Session()
        session.trust_env = False  # Never through a proxy.
        exporter = ZipkinExporter(
            endpoint=f"http://127.0.0.1:{self._port}{_SPANS_PATH}", session=session
        )
        provider = TracerProvider(resource=Resource({"service.name": "bench"}))
        provider.add_span_processor(BatchSpanProcessor(exporter, _QUEUE, _DELAY_MS, _BATCH))
        span = provider.get_tracer("bench").start_as_current_span

        def work() -> None:
            for _ in range(runs):
                with span("workflows/a.js"):
                    for number in range(NODES_PER_RUN):
                        with span("unpack", attributes={"text": _TEXT}) as step:
                            step.set_attributes({"ok": True, "value": number})
            provider.force_flush()

        elapsed = self._timed(work, runs)
        provider.shutdown()
        return elapsed

    def ready_made(self, runs: int) -> float:
        spans = [span for _ in range(runs) for span in _spans_of_a_run()]
        bodies = [msgspec.json.encode(spans[n : n + _BATCH]) for n in range(0, len(spans), _BATCH)]
        collector = HttpClient(self._port)

        def work() -> None:
            for body in bodies:
                collector.send(_SPANS_PATH, msgspec.Raw(body))

        return self._timed(work, runs)

    def _timed(self, work: Callable[[], None], runs: int) -> float:
        """Jaeger answers before it stores, so the clock runs until its metrics count every span."""
        expected = self._saved() + runs * (NODES_PER_RUN + 1)
        return seconds(work) + seconds(wait_for, lambda: self._saved() >= expected, 60)

    def _saved(self) -> int:
        lines = self._admin.send("/metrics").decode().splitlines()
        saved = (line for line in lines if "spans_saved_by_svc" in line and 'result="ok"' in line)
        return int(sum(float(line.split()[-1]) for line in saved if 'svc="bench"' in line))


def _spans_of_a_run() -> Iterator[dict[str, Any]]:
    common = {
        "traceId": os.urandom(16).hex(),
        "timestamp": time.time_ns() // 1000,
        "duration": 7000,
        "localEndpoint": {"serviceName": "bench"},
    }
    run_id = os.urandom(8).hex()
    yield common | {"id": run_id, "name": "workflows/a.js"}
    for number in range(NODES_PER_RUN):
        tags = {"input": os.urandom(70).hex(), "result": f'{{"ok":true,"value":{number}}}'}
        span = {"id": os.urandom(8).hex(), "parentId": run_id, "name": "unpack", "tags": tags}
        yield common | span
