"""Warnings about how a program uses the client. Each would otherwise repeat at every call."""

import logging

NO_RUN = "no run"

log = logging.getLogger("rp_dag_client")

warned: set[str] = set()  # The topics that this process need not hear of again.


def warn_once(topic: str, message: str) -> None:
    if topic not in warned:
        warned.add(topic)
        log.warning("%s. This is said only once", message)
