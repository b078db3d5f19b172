"""The demo's past: a month of runs, logged at once."""

from contextlib import suppress
from random import Random
from typing import Any

from domain.times import DAY_MS, from_ms, now_ms
from rp_dag.demo import workflows
from rp_dag.demo.clock import PastClock
from rp_dag.demo.workflows import FIRED_BY_TRIGGERS, Simulation
from rp_dag.demo.writers import logger, release_at, writer
from rp_dag.settings import Settings
from rp_dag_client import Client, LogWriter

SHOWCASE_ID = "demo-unpack"

Trigger = dict[str, Any]

_HOUR_MS = 3_600_000
_NAMED_ORDER = 48_213  # Above the numbers of past orders, and below those of live ones.


def log_past_runs(settings: Settings, api: Client) -> None:
    clock, now = PastClock(), now_ms()
    sim = Simulation(Random(1), clock.wait)
    with writer(settings.cache_url, api.url, clock=clock.nanoseconds, exit_timeout=60) as log:
        for start, script in _schedule(sim.random, now):
            clock.ms = start
            if trigger := _runnable_triggers(api, at=int(start)).get(script):
                _fire(log, trigger, sim, start)
        sim.failure_rate = 0
        _log_named_runs(log, _runnable_triggers(api), sim, clock, now)


def _schedule(random: Random, now: float) -> list[tuple[float, str]]:
    """When each workflow's trigger fires: a quiet month, then a busy half day of orders."""
    starts = []
    for day in range(29, 0, -1):
        start = now - day * DAY_MS
        starts.append((start - start % DAY_MS + 2 * _HOUR_MS, workflows.REPORT))
        scripts = random.choices(
            [workflows.FULFIL, workflows.UNPACK], [2, 1], k=random.randint(2, 6)
        )
        starts += [(start + random.random() * 0.9 * DAY_MS, script) for script in scripts]
    starts += [(now - n * _HOUR_MS / 3 - 60_000, workflows.FULFIL) for n in range(1, 37)]
    return sorted(starts)


def _log_named_runs(
    log: LogWriter, triggers: dict[str, Trigger], sim: Simulation, clock: PastClock, now: float
) -> None:
    """The runs that the docs open by id."""
    fulfil, unpack = triggers.get(workflows.FULFIL), triggers.get(workflows.UNPACK)
    if not (fulfil and unpack):
        return
    clock.ms = now - 25 * 60_000
    params = {"order": _NAMED_ORDER, "customer": "Müller GmbH", "country": "CH"}
    params |= fulfil.get("params") or {}
    with (
        suppress(ValueError),
        log.run(workflows.FULFIL, params, trigger=fulfil, id="demo-order") as run,
    ):
        workflows.fulfil(run, sim, params)

    # One order among many quick ones, which waited for a lock.
    clock.ms = now - 40 * 60_000
    params = {"order": _NAMED_ORDER + 1, "customer": "Northwind", "country": "DE"}
    params |= fulfil.get("params") or {}
    with log.run(workflows.FULFIL, params, trigger=fulfil, id="demo-slow") as run:
        workflows.fulfil(run, sim, params, lock_seconds=45)

    # Work that is handed to a queue, and fails there after its parent has ended.
    clock.ms = now - 30 * 60_000
    with log.run(workflows.UNPACK, sim.upload(), trigger=unpack, id="demo-handoff") as run:
        sim.step(run, "download", 1.2, {"bytes": 48_000_000})
        with run.delegate("index:later", {"queue": "large-files"}) as job:
            clock.wait(0.002)
    clock.wait(4)
    worker = log.run(workflows.INDEX, parent=job.context, labels={"host": "worker-2"})
    with suppress(PermissionError), worker:
        workflows.index(worker, sim, "ledger.pdf", encrypted=True)

    # A run whose runtime died: it and its last node are opened and never closed.
    clock.ms = now - 20 * 60_000
    dead = log.run(workflows.FULFIL, sim.order(), trigger=fulfil, id="demo-silent").__enter__()
    with dead.node("reserve stock") as node:
        sim.work(0.4)
        node.result = {"reserved": True}
    dead.node("print label").__enter__()
    logger.warning("The label printer does not answer; waiting")
    log.flush(60)  # So that the line is sent while its node is still this thread's.

    clock.ms = now - 60_000
    params = sim.upload() | (unpack.get("params") or {})
    showcase = log.run(workflows.UNPACK, params, trigger=unpack, id=SHOWCASE_ID)
    with suppress(PermissionError), showcase as run:
        workflows.unpack(run, sim, params, files=4, bad_file=3)


def _runnable_triggers(api: Client, at: int | None = None) -> dict[str, Trigger]:
    """By script."""
    triggers = api.triggers(enabled=True, at=at)["items"]
    return {each["script"]: each for each in triggers if each["script"] in FIRED_BY_TRIGGERS}


def _fire(log: LogWriter, trigger: Trigger, sim: Simulation, now: float) -> None:
    script = trigger["script"]
    if script == workflows.REPORT:
        event = {"day": f"{from_ms(now - DAY_MS):%Y-%m-%d}"}
    else:
        event = sim.order() if script == workflows.FULFIL else sim.upload()
    params = event | (trigger.get("params") or {})
    run = log.run(script, params, trigger=trigger, labels={"release": release_at(now)})
    with suppress(OSError, ValueError, LookupError), run:
        FIRED_BY_TRIGGERS[script](run, sim, params)
