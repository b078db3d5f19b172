"""The demo in real time: the shop publishes events, and its runtime fires the triggers."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from random import Random

from rp_dag.demo import bus
from rp_dag.demo.workflows import FIRED_BY_TRIGGERS, Simulation
from rp_dag.demo.writers import writer
from rp_dag.settings import Settings
from rp_dag_client import Client, Event, LogWriter, Trigger, TriggerCache, current_run

_SLOWDOWN = 4
_SECONDS_BETWEEN_EVENTS = 8


@contextmanager
def live_runs(settings: Settings, api: Client) -> Iterator[None]:
    stopping = threading.Event()

    def wait(seconds: float) -> None:
        if stopping.wait(seconds * _SLOWDOWN):
            raise InterruptedError("the demo was stopped")

    random = Random()
    sim = Simulation(random, wait, last_order=random.randrange(500_000, 900_000))
    runtime = partial(TriggerCache, url=api.url, name="demo", refresh_seconds=2)
    # Its workflows fail on purpose, and their tracebacks are in their runs.
    logging.getLogger("rp_dag_client").addFilter(lambda record: not record.exc_info)
    with ExitStack() as stack:
        log = stack.enter_context(writer(settings.cache_url, api.url))
        if url := settings.bus_url:
            bus.create_stream(url)
            execute = partial(_execute, sim)
            stack.enter_context(
                runtime(execute, bus_url=url, queue="shop", stream=bus.STREAM, log=log)
            )
            events = partial(_next_event, sim)
            work = partial(bus.keep_publishing, url, events, _SECONDS_BETWEEN_EVENTS, stopping)
        else:
            # An empty bus_url would mean RP_DAG_BUS_URL, which may be a real bus; "," names none.
            follower = stack.enter_context(runtime(bus_url=","))
            work = partial(_fire_without_bus, follower, log, sim, stopping)
        thread = threading.Thread(target=work)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stopping.set)
        time.sleep(0.3)  # So that the first look finds a run in flight.
        yield


def _next_event(sim: Simulation) -> Event:
    if sim.random.random() < 0.6:
        return Event("order.paid", json.dumps(sim.order()).encode())
    return Event("file.uploaded.inbox", json.dumps(sim.upload()).encode())


def _execute(sim: Simulation, trigger: Trigger, event: Event) -> None:
    run, workflow = current_run(), FIRED_BY_TRIGGERS.get(trigger.script)
    if not (run and workflow):
        raise LookupError(f"the demo has no workflow {trigger.script}")
    workflow(run, sim, event.json() | trigger.params)


def _fire_without_bus(
    triggers: TriggerCache, log: LogWriter, sim: Simulation, stopping: threading.Event
) -> None:
    while not stopping.is_set():
        event = _next_event(sim)
        for trigger in triggers.matching(event.topic):
            run = log.run(trigger.script, trigger.params, trigger=trigger, event=event)
            with suppress(OSError, ValueError, LookupError), run:
                _execute(sim, trigger, event)
        stopping.wait(1)
