"""The demo's log writers, which label runs with a release and capture the workflows' lines."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from domain.times import DAY_MS, now_ms
from rp_dag_client import LogWriter

# Each release, by how many days ago it went out.
_RELEASES = {0.5: "2.4.0", 9: "2.3.1", 20: "2.3.0"}
_FIRST_RELEASE = "2.2.4"

logger = logging.Logger("shop")  # Outside the tree of loggers, so that the terminal shows none.


def release_at(ms: float) -> str:
    days_ago = (now_ms() - ms) / DAY_MS
    return next((name for days, name in _RELEASES.items() if days_ago < days), _FIRST_RELEASE)


@contextmanager
def writer(cache_url: str | None, url: str, **options: Any) -> Iterator[LogWriter]:
    labels = {"release": release_at(now_ms()), "host": "worker-1"}
    with LogWriter(cache_url, url=url, labels=labels, **options) as log:
        logger.addHandler(handler := log.handler())
        try:
            yield log
        finally:
            logger.removeHandler(handler)
