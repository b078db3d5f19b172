"""Running the projector until its process stops."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from domain.errors import UnavailableError
from projections.projector.projector import Projector

log = logging.getLogger(__name__)

# It polls, since the commits that it waits for may reach any replica.
_POLL_SECONDS = 0.03
_RETRY_SECONDS = 0.5


@contextmanager
def running(projector: Projector) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(
        target=_run, args=(projector, stopping), name="projector", daemon=True
    )
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(5)  # What it leaves unfinished, the next projector finds pending.


def _run(projector: Projector, stopping: threading.Event) -> None:
    pause, last_fault = 0.0, None
    while not stopping.wait(pause):
        try:
            pause, last_fault = 0.0 if projector.step() else _POLL_SECONDS, None
        except Exception as error:
            if type(error) is not last_fault and isinstance(error, UnavailableError):
                log.warning("Summaries and pruning wait. %s", error)
            elif type(error) is not last_fault:
                log.exception("The projector failed, and tries again")
            pause, last_fault = _RETRY_SECONDS, type(error)
