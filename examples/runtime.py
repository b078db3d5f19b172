"""A whole runtime: it follows the triggers, runs workflows and logs them.

Start `rp-dag dev`, paste the `export` line that it prints, and run this file. Then, with the same
variables (`nats` is NATS's own command line, which is installed separately):

    rp-dag triggers create Greet --topic 'user.>' --script workflows/welcome.py
    nats --server "$RP_DAG_BUS_URL" pub user.joined '{"name": "Ada"}'
    rp-dag runs list
"""

import logging
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rp_dag_client import Event, LogWriter, Run, Trigger, TriggerCache, current_run

logger = logging.getLogger("welcome")


def welcome(run: Run, user: dict[str, Any]) -> None:
    with run.node("write greeting", input=user) as node:
        node.result = text = f"Welcome, {user['name']}!"

    with run.sub("deliver", "workflows/send-mail.py", params={"text": text}) as child:
        child.result = send_mail(child, {"text": text})


def send_mail(run: Run, mail: dict[str, Any]) -> int:
    with run.node("render", input=mail) as node:
        node.result = body = f"<p>{mail['text']}</p>"

    with run.node("send") as node:
        with run.node("connect"):  # Nested, since it opens inside another.
            logger.info("Connected to the mail server")
        logger.info("Sent %d bytes", len(body))
        node.result = {"bytes": len(body)}
    return len(body)


WORKFLOWS: dict[str, Callable[[Run, dict[str, Any]], object]] = {
    "workflows/welcome.py": welcome,
    "workflows/send-mail.py": send_mail,
}


def execute(trigger: Trigger, event: Event) -> None:
    """The cache calls this inside a run. An exception, as from a bad body, makes that run fail."""
    run = current_run()
    assert run is not None
    WORKFLOWS[trigger.script](run, trigger.params | event.json())


def log_spans() -> None:
    """With the `otel` extra, whatever is instrumented shows in the tree too."""
    with suppress(ImportError):
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider

        from rp_dag_client.otel import SpanProcessor

        provider = TracerProvider()
        provider.add_span_processor(SpanProcessor())
        trace.set_tracer_provider(provider)


def main() -> None:
    log = LogWriter(
        labels={"release": os.environ.get("RELEASE", "dev"), "host": socket.gethostname()}
    )
    logging.basicConfig(level=logging.INFO)
    logging.getLogger().addHandler(log.handler())
    log_spans()

    # Replicas that share a queue name share the events.
    with log, TriggerCache(execute, log=log, queue="example"), suppress(KeyboardInterrupt):
        print("Waiting for events. Ctrl-C stops.", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
