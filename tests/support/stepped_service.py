"""A worker in the test's process, beside a projector that moves only when the test says so."""

import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from queue import SimpleQueue
from types import SimpleNamespace

from domain.triggers.catalogue import read_catalogue
from infra.db.connect import open_database
from infra.tokens import Tokens
from projections.projector.fencing import FencedDatabase
from projections.projector.projector import Projector
from rp_dag.wiring import open_app
from tests.support.callers import InProcess

# A step starts one periodic task, which may find nothing to do while the next one is due.
_STEPS_TO_TRY_EVERY_TASK = 3


def ignore_real_time(monkeypatch):
    """Each look at the time finds an hour gone, so the same calls always do the same work.

    The projector then never rests and takes turns among its tasks, and no read waits for it.
    """
    hurried = SimpleNamespace(
        monotonic=count(step=3600).__next__, thread_time=time.thread_time, sleep=lambda _: None
    )
    for name, module in list(sys.modules.items()):
        if name.startswith("projections.projector.") and hasattr(module, "time"):
            monkeypatch.setattr(module, "time", hurried)


@contextmanager
def stepped_service(settings, cache, clock):
    """Gives a caller, and the projector. Leaving the block stops both wherever they are."""
    with ExitStack() as stack:
        app = stack.enter_context(open_app(settings, read_catalogue({}), Tokens({}, None), clock))
        database = stack.enter_context(closing(open_database(settings.database)))
        stepped = stack.enter_context(closing(SteppedProjector(database, settings.limits, clock)))
        yield InProcess(app, cache), stepped


class SteppedProjector:
    """It stops just before and just after each transaction that writes.

    So a commit can land between two transactions, or between one and the reads that planned it.
    """

    def __init__(self, database, limits, clock):
        self._may_go_on, self._stops = SimpleQueue(), SimpleQueue()
        self._writes = 0
        store = FencedDatabase(database)
        self._write, store.write = store.write, self._write_between_stops
        self._projector = Projector(store, limits, clock)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def advance(self):
        """Lets it run to its next stop. False if it found nothing to do."""
        self._may_go_on.put(True)
        if isinstance(is_busy := self._stops.get(), Exception):
            raise is_busy
        return is_busy

    def close(self):
        self._may_go_on.put(False)
        self._thread.join()

    def _run(self):
        try:
            self._wait()
            while True:
                writes = self._writes
                is_due = any(self._projector.step() for _ in range(_STEPS_TO_TRY_EVERY_TASK))
                if not is_due and self._writes == writes:
                    self._stop(is_busy=False)
        except _Closed:
            pass
        except Exception as error:
            self._stops.put(error)

    @contextmanager
    def _write_between_stops(self, *args, **options):
        self._stop(is_busy=True)
        with self._write(*args, **options) as transaction:
            yield transaction
        self._writes += 1
        self._stop(is_busy=True)

    def _stop(self, is_busy):
        self._stops.put(is_busy)
        self._wait()

    def _wait(self):
        if not self._may_go_on.get():
            raise _Closed


class _Closed(BaseException):
    """It is no `Exception`, which the projector would blame on the tree that it was reading."""
