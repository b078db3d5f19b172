"""Tells the service what this runtime holds, from a thread of its own."""

import itertools
import logging
import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rp_dag_client._http.client import Client
from rp_dag_client._http.transport import ApiError

log = logging.getLogger("rp_dag_client")

MAX_NAME_LENGTH = 200

_CHECK_SECONDS = 1.0
_MAX_PERIOD_SECONDS = 900.0  # The service may forget a runtime that is unheard for an hour.
_MAY_NOT_REPORT = (401, 403)  # A token that only follows triggers is no mistake.
# Each total in a report, and the member that says when it last grew.
_TIMES_OF_TOTALS = {
    "heldBack": "lastHeldBackAt",
    "droppedEvents": "lastDroppedEventAt",
    "disconnections": "lastDisconnectedAt",
    "droppedEntries": "lastDroppedEntryAt",
}

_caches_by_process: defaultdict[int, "itertools.count[int]"] = defaultdict(
    lambda: itertools.count(1)
)


def default_name() -> str:
    """Host and process. Further caches of a process are numbered, so that none hides another."""
    number = next(_caches_by_process[os.getpid()])
    return f"{socket.gethostname()[:150]}:{os.getpid()}" + (f":{number}" if number > 1 else "")


class Reporter:
    """Sends `describe()` when it has changed, and every `refresh_seconds` in any case."""

    def __init__(
        self, api: Client, name: str, refresh_seconds: float, describe: Callable[[], dict[str, Any]]
    ) -> None:
        self._api, self._name, self._describe = api, name, describe
        self._period = min(refresh_seconds, _MAX_PERIOD_SECONDS)
        self._seen: dict[str, Any] = {}
        self._wake = threading.Event()
        self._looks = self._sent_look = 0
        self._leaving = self._warned = False
        self._thread = threading.Thread(target=self._work, name="rp-dag report", daemon=True)

    def start(self) -> None:
        self._seen = self._describe()
        self._thread.start()

    def check_now(self) -> None:
        self._wake.set()

    def checkpoint(self) -> Callable[[], bool]:
        """Asks for a report, and gives a function that says whether that has been sent."""
        begun = self._looks
        self.check_now()
        return lambda: self._sent_look > begun

    def leave(self) -> None:
        # SIGTERM can interrupt this very call, and must not then wait for the lock that it holds.
        if not self._leaving:
            self._leaving = True
            self._wake.set()

    def join(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(seconds)

    def _work(self) -> None:
        sent: dict[str, Any] = {}
        due, listened_until = 0.0, None
        while True:
            self._wake.wait(min(_CHECK_SECONDS, self._period))
            self._wake.clear()
            if self._leaving:
                break
            self._looks += 1
            report = self._look() | {"refreshSeconds": self._period}
            # The service is told how long the connection that it last heard of went on working.
            if reported := sent.get("listeningSince"):
                if reported != report["listeningSince"]:
                    report["listenedUntil"] = listened_until
                elif report["bus"] == "up":
                    listened_until = _now_ms()
            if (report != sent or time.monotonic() >= due) and self._send(report):
                sent, due = report, time.monotonic() + self._period
            if report == sent:
                self._sent_look = self._looks
        # This runs on the same thread, so no report under way can list the runtime again.
        with suppress(ApiError):
            self._api.forget_runtime(self._name)
        self._api.close()

    def _look(self) -> dict[str, Any]:
        described = self._describe()
        grown = (
            at for total, at in _TIMES_OF_TOTALS.items() if described[total] != self._seen[total]
        )
        times = dict.fromkeys(grown, _now_ms())
        since = None if "lastDisconnectedAt" in times else self._seen.get("listeningSince")
        if since is None and _is_listening(described):
            since = _now_ms()
        self._seen = self._seen | described | times | {"listeningSince": since}
        return self._seen

    def _send(self, report: dict[str, Any]) -> bool:
        """False if it is worth sending again soon."""
        try:
            self._api.report_runtime(self._name, report | {"sentAt": _now_ms()})
        except ApiError as error:
            if error.status is None or error.status >= 500:
                return False
            if error.status not in _MAY_NOT_REPORT and not self._warned:
                log.warning("The service refuses this runtime's report: %s", error)
                self._warned = True
        return True


def _is_listening(report: dict[str, Any]) -> bool:
    """Whether the bus has answered for the triggers, even if it refused some."""
    has_triggers = report["revision"] is not None or report["denied"] or report["leftOut"]
    return bool(report["bus"] == "up" and has_triggers)


def _now_ms() -> int:
    return int(time.time() * 1000)
