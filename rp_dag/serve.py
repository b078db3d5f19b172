"""`rp-dag serve`: check every setting, migrate, then hand over to gunicorn."""

import logging
import os
import shutil
import tempfile
from functools import partial

from domain.errors import SetupError
from domain.triggers.catalogue import read_catalogue
from infra.bus import check_bus_urls
from infra.cache import Cache
from infra.db import connect
from infra.json_log import log_as_json
from infra.server.gunicorn_app import Server, listen
from infra.server.starting import answering_meanwhile
from infra.tokens import Tokens
from rp_dag.settings import Settings, naming_setting

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    log_as_json(settings.log_level or "info")
    catalogue, tokens = read_catalogue(os.environ), Tokens(os.environ, settings.scope)
    check_settings(settings, tokens)
    with naming_setting("cache_url"):
        if not settings.cache_url:
            raise SetupError("serve needs a Valkey or Redis; `rp-dag dev` starts its own")
        Cache(settings.cache_url).close()
    with naming_setting("bind"):
        listener = listen(*settings.address)
    with answering_meanwhile(listener):
        prepare_database(settings)

    # prometheus_client reads this when it is imported.
    counters = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="rp-dag-metrics-")
    from rp_dag.wiring import open_app, open_projector

    workers = settings.workers or _suitable_workers(settings)
    state = {"workers": workers, "bus": bool(settings.bus_urls), "accessControl": tokens.required}
    log.info("Listening on http://%s", settings.bind, extra={"fields": state})
    open_worker = partial(open_app, settings, catalogue, tokens)
    clean_up = partial(shutil.rmtree, counters, True)
    Server(listener, workers, open_worker, partial(open_projector, settings), clean_up).run()


def check_settings(settings: Settings, tokens: Tokens) -> None:
    settings.check()
    with naming_setting("bus_url"):
        check_bus_urls(settings.bus_urls)
    keys = "ACCESS_JWT_SECRET, ACCESS_JWT_PUBLIC_JWKS or ACCESS_JWT_JWKS_URL"
    with naming_setting("no_auth"):
        if tokens.required and settings.no_auth:
            raise SetupError(f"it contradicts {keys}; unset one")
    with naming_setting("bind"):
        if not (tokens.required or settings.no_auth or settings.on_loopback):
            raise SetupError(f"to listen beyond loopback, set {keys}, or pass --no-auth")


def prepare_database(settings: Settings) -> None:
    with naming_setting("database_url" if settings.database_url else "data_dir"):
        if not settings.database_pooler:
            connect.check_session_state(settings.database)
        connect.migrate(settings.database)


def _suitable_workers(settings: Settings) -> int:
    # SQLite has one writer at a time; a second worker only keeps large reads from delaying it.
    if not connect.is_postgres(settings.database):
        return 2
    return max(2, min(os.cpu_count() or 1, 4))
