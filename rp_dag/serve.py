"""`rp-dag serve`: check every setting, migrate, then hand over to gunicorn."""

import logging
import os
from functools import partial

from domain.catalogue import read_catalogue
from domain.errors import SetupError
from infra import databases
from infra.cache import Cache
from infra.server import Server, listen
from rp_dag.settings import Settings, blaming
from rp_dag.wiring import open_app

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    catalogue = read_catalogue(os.environ)
    with blaming("cache_url"):
        if not settings.cache_url:
            raise SetupError("serve needs a Valkey or Redis; `rp-dag dev` starts its own")
        Cache(settings.cache_url).close()
    with blaming("bus_url"):
        announces = bool(settings.bus_urls)
    with blaming("bind"):
        if not settings.on_loopback:
            raise SetupError("there is no access control yet, so rp-dag listens on loopback only")
        listener = listen(*settings.address)
    with blaming("database_url" if settings.database_url else "data_dir"):
        databases.migrate(settings.database)

    workers = settings.workers or _suitable_workers(settings)
    log.info(
        "Listening on http://%s with %d workers, bus %s",
        settings.bind,
        workers,
        "on" if announces else "off",
    )
    Server(listener, workers, partial(open_app, settings, catalogue)).run()


def _suitable_workers(settings: Settings) -> int:
    # SQLite has one writer at a time; a second worker keeps large reads out of its way.
    if not databases.is_postgres(settings.database):
        return 2
    return max(2, min(os.cpu_count() or 1, 4))
