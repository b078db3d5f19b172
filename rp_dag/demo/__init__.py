"""`dev --demo`: a small made-up platform, logged through the real cache and commitLog."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rp_dag.demo.live import live_runs
from rp_dag.demo.refunds import log_past_refunds
from rp_dag.demo.runtime import SHOWCASE_ID, log_past_runs
from rp_dag.demo.triggers import edit_past_triggers
from rp_dag.demo.workflows import CATALOGUE
from rp_dag.settings import DEFAULT_SILENT_AFTER, Settings
from rp_dag_client import Client

__all__ = ["ENVIRONMENT", "SHOWCASE_ID", "running", "settings_for"]

ENVIRONMENT = {
    "WORKFLOWS": json.dumps(CATALOGUE),
    "ACCESS_JWT_SECRET": "",
    "ACCESS_JWT_PUBLIC_JWKS": "",
    "ACCESS_JWT_JWKS_URL": "",
}


def settings_for(given: Settings) -> Settings:
    """A store and servers of its own, so that made-up data never reaches real ones."""
    return replace(
        given,
        database_url=f"sqlite:///{given.data_dir / 'demo.db'}",
        cache_url=None,
        bus_url=None,
        silent_after="1m" if given.silent_after == DEFAULT_SILENT_AFTER else given.silent_after,
    )


@contextmanager
def running(settings: Settings) -> Iterator[None]:
    with Client(f"http://{settings.bind}") as api:
        if api.triggers()["revision"] == 0:
            edit_past_triggers(settings)
        if not api.runs(limit=1)["items"]:
            log_past_runs(settings, api)
            log_past_refunds(settings, api)
        with live_runs(settings, api):
            yield
