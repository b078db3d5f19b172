"""Each scenario as a Python runtime plays it. runtime.mjs does the same in JavaScript."""

import logging
import sys
from contextlib import suppress

from rp_dag_client import LogWriter, TriggerCache, current_run

log = LogWriter(exit_timeout=30)
logger = logging.Logger("shop")
logger.addHandler(log.handler())


class DeclinedError(Exception):
    pass


def pause():
    """Tells the test that this point is reached, and waits until it says to go on."""
    print("paused", flush=True)
    sys.stdin.readline()


def step(run, name, result, input=None):
    with run.node(name, input=input) as node:
        node.result = result


def nested(run_id):
    params = {"order": 17, "password": "correct-horse-battery"}
    with suppress(DeclinedError), log.run("order.js", params, id=run_id) as run:
        run.label(customer="acme", items=2)
        with run.node("fetch", input={"from": "inbox"}) as node:
            logger.info("Logged in with correct-horse-battery", extra={"tries": 1})
            step(run, "parse", ["é", 1.5, None])
            node.result = {"bytes": 1024}
        with suppress(DeclinedError), run.node("reserve"):
            raise DeclinedError("try again")
        step(run, "reserve", True)
        with run.sub("pay", "pay.js", {"cents": 250}) as child, child.node("charge"):
            raise DeclinedError("no funds")


def outage(run_id):
    with log.run("order.js", id=run_id) as run, run.node("wait"):
        assert log.flush(30)
        pause()
        step(run, "during", 1)
    assert not log.flush(0.5)
    pause()


def large(run_id):
    with log.run("order.js", id=run_id) as run:
        for n in range(1500):
            step(run, "copy", n, "x" * 1000)


def killed(run_id):
    with log.run("order.js", id=run_id) as run:
        step(run, "first", 1)
        with run.node("second"):
            pause()


def recover():
    pause()


def delegate(run_id):
    with log.run("order.js", id=run_id) as run, run.delegate("résumé", {"width": 300}) as node:
        print(node.context)


def take_up(context):
    with log.run("resize.js", parent=context) as run:
        step(run, "scale", 300)


def follow(queue, behaviour):
    def hang(trigger, event):
        step(current_run(), "first", 1)
        with current_run().node("second"):
            log.flush(30)
            pause()

    def finish(trigger, event):
        step(current_run(), "first", event.json())

    callback = {"hang": hang, "finish": finish}[behaviour]
    with TriggerCache(callback, log=log, queue=queue, stream="SHOP"):
        pause()


def relay(script):
    """Prints the headers that its run would send with the next event."""

    def execute(trigger, event):
        print(*(f"{name}={value}" for name, value in current_run().headers().items()), flush=True)

    cache = TriggerCache(execute, log=log, scripts=[script])
    assert cache.start(30)
    pause()
    cache.close()


globals()[sys.argv[1]](*sys.argv[2:])
log.close()
