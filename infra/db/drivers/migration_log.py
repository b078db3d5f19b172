"""Saying in the log what a migration is applying, and whom it waits for."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from infra.db.database import pending_migrations

log = logging.getLogger(__name__)

_FIRST_REPORT_SECONDS = 1.0
_REPORT_EVERY_SECONDS = 10.0


def announced_migrations(dialect: str, applied: int) -> Iterator[tuple[int, str]]:
    """Each pending migration, logged as its turn comes. A newer schema is refused at once."""
    pending = pending_migrations(dialect, applied)

    def announce(migration: tuple[int, str]) -> tuple[int, str]:
        log.info("Applying migration %d of %d", migration[0], pending[-1][0])
        return migration

    return map(announce, pending)


@contextmanager
def reporting_waits(lock_holders: Callable[[], list[str]]) -> Iterator[None]:
    """While the block runs long, log whoever `lock_holders` finds in its way."""
    began, done = time.monotonic(), threading.Event()

    def report() -> None:
        pause = _FIRST_REPORT_SECONDS
        while not done.wait(pause):
            extra = {"fields": {"seconds": round(time.monotonic() - began)}}
            if holders := ", ".join(lock_holders()):
                log.warning("The migration waits for a lock held by %s", holders, extra=extra)
            else:
                log.info("The migration is not finished yet", extra=extra)
            pause = _REPORT_EVERY_SECONDS

    thread = threading.Thread(target=report, name="migration-log")
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
