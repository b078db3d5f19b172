"""Runs a trigger's callback again for a logged run, as a new attempt of that run."""

from collections.abc import Callable

from rp_dag_client._http.client import Client
from rp_dag_client._triggers.firings import LoggedCallback


def replay(
    run_id: str,
    callback: LoggedCallback | None,
    api: Client,
    bus_urls: list[str],
    can_run: Callable[[str], bool],
) -> bool:
    raise NotImplementedError
