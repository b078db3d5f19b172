"""Running the projector until its process stops."""

import logging
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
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
# Far more than any step needs, since a step that is cut short starts again from its beginning.
_STUCK_AFTER_SECONDS = 60.0


@contextmanager
def running(projector: Projector) -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether the projector is stuck, and if so logs where."""
    thread = _ProjectorThread(projector)
    thread.start()
    try:
        yield thread.is_stuck
    finally:
        thread.stopping.set()
        thread.join(5)  # What it leaves unfinished, the next projector finds pending.


class _ProjectorThread(threading.Thread):
    def __init__(self, projector: Projector) -> None:
        super().__init__(name="projector", daemon=True)
        self.stopping = threading.Event()
        self._projector = projector
        self._step_began = time.monotonic()

    def run(self) -> None:
        pause, last_fault = 0.0, None
        while not self.stopping.wait(pause):
            try:
                self._step_began = began = time.monotonic()
                more, last_fault = self._projector.step(), None
                rest = min(_REST_FACTOR * (time.monotonic() - began), _LONGEST_REST_SECONDS)
                pause = 0.0 if more else max(rest, _POLL_SECONDS)
            except Exception as error:
                if type(error) is not last_fault and isinstance(error, UnavailableError):
                    log.warning("Summaries and pruning wait. %s", error)
                elif type(error) is not last_fault:
                    log.exception("The projector failed, and tries again")
                pause, last_fault = _RETRY_SECONDS, type(error)

    def is_stuck(self) -> bool:
        if self.is_alive() and time.monotonic() - self._step_began < _STUCK_AFTER_SECONDS:
            return False
        frame = sys._current_frames().get(self.ident or 0)  # noqa: SLF001
        frames = traceback.extract_stack(frame) if frame else []
        stack = [f"{each.filename}:{each.lineno} {each.name}" for each in frames]
        log.error("The projector is stuck", extra={"fields": {"stack": stack}})
        return True
