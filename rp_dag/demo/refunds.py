"""A month of refunds, with cancelled work, a rare error and a leaked key."""

from asyncio import CancelledError
from contextlib import suppress
from random import Random

from domain.times import DAY_MS, now_ms
from rp_dag.demo.clock import PastClock
from rp_dag.demo.workflows import CUSTOMERS, REFUND, Simulation
from rp_dag.demo.writers import release_at, writer
from rp_dag.settings import Settings
from rp_dag_client import Client, LogWriter

_CANCELLED_DAYS_AGO = (23, 11, 3)
_RARE_ERROR_DAYS_AGO = 17


def log_past_refunds(settings: Settings, api: Client) -> None:
    clock, now = PastClock(), now_ms()
    sim = Simulation(Random(2), clock.wait, failure_rate=0)
    with writer(settings.cache_url, api.url, clock=clock.nanoseconds, exit_timeout=60) as log:
        for day in range(29, 0, -2):
            clock.ms, order = now - (day - sim.random.random() / 2) * DAY_MS, 47_900 - day
            _refund(log, sim, f"refund-{order}", order, _ending(day), clock.ms)
        clock.ms = now - DAY_MS / 12
        leak = PermissionError("the bank refused the key demo_key_51Hq8")
        _refund(log, sim, "demo-leak", 47_950, leak, clock.ms)


def _ending(days_ago: int) -> BaseException | None:
    if days_ago in _CANCELLED_DAYS_AGO:
        return CancelledError("the customer withdrew the request")
    if days_ago == _RARE_ERROR_DAYS_AGO:
        return AttributeError("'NoneType' object has no attribute 'currency'")
    return None


def _refund(
    log: LogWriter,
    sim: Simulation,
    run_id: str,
    order: int,
    ending: BaseException | None,
    now: float,
) -> None:
    params = {"order": order, "cents": sim.random.randrange(500, 30_000)}
    customer, region = sim.random.choice(CUSTOMERS), sim.random.choice(["emea", "apac"])
    labels = {"order": order, "customer": customer, "region": region, "release": release_at(now)}
    with (
        suppress(CancelledError, AttributeError, PermissionError),
        log.run(REFUND, params, id=run_id, labels=labels) as run,
    ):
        sim.step(run, "check return", 0.4, {"received": True})
        with run.node("pay back", params):
            sim.work(1.5)
            if ending:
                raise ending
