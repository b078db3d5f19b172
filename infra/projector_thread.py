"""Running the projector until its process stops."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from domain.errors import UnavailableError
from projections.projector.projector import Projector

log = logging.getLogger(__name__)

# It polls, since the commits that it waits for may reach any replica.
_POLL_SECONDS = 0.03
# While commits keep coming, it lets them gather: much of a step's cost is the same for any number.
_REST_FACTOR = 4
_LONGEST_REST_SECONDS = 0.2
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
            began = time.monotonic()
            more, last_fault = projector.step(), None
            rest = min(_REST_FACTOR * (time.monotonic() - began), _LONGEST_REST_SECONDS)
            pause = 0.0 if more else max(rest, _POLL_SECONDS)
        except Exception as error:
            if type(error) is not last_fault and isinstance(error, UnavailableError):
                log.warning("Summaries and pruning wait. %s", error)
            elif type(error) is not last_fault:
                log.exception("The projector failed, and tries again")
            pause, last_fault = _RETRY_SECONDS, type(error)
