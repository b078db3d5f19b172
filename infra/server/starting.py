"""Answering callers while a long migration keeps the workers from starting."""

import select
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http import HTTPStatus

from gunicorn import util

from infra.server.raw_answers import answer, problem

# For this long, callers wait in the port's backlog. So a quick start fails no request, which
# matters because some runtimes never retry.
_PATIENCE_SECONDS = 3.0
_ALIVE = answer(HTTPStatus.OK, "application/json", {"status": "starting"})
_MIGRATING = problem(
    HTTPStatus.SERVICE_UNAVAILABLE,
    "UNAVAILABLE",
    "rp-dag is migrating its database; its log says what it is applying or waiting for",
    "Retry-After: 5",
)


@contextmanager
def answering_meanwhile(listener: socket.socket) -> Iterator[None]:
    """Answer 503 to all but `/healthz`, so that a liveness probe does not end the migration."""
    done = threading.Event()
    thread = threading.Thread(target=_accept, args=(listener, done), name="starting")
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()  # No thread may be left when gunicorn forks.


def _accept(listener: socket.socket, done: threading.Event) -> None:
    done.wait(_PATIENCE_SECONDS)
    listener.setblocking(False)
    with ThreadPoolExecutor(64) as threads:
        while not done.is_set():
            if select.select([listener], [], [], 0.1)[0] and not done.is_set():
                with suppress(OSError):
                    threads.submit(_answer, listener.accept()[0])


def _answer(client: socket.socket) -> None:
    with client, suppress(OSError):
        client.settimeout(1)
        asks_health = client.recv(4096).startswith((b"GET /healthz ", b"GET /healthz?"))
        client.sendall(_ALIVE if asks_health else _MIGRATING)
        # Many clients send a whole body before they read. Closing on them would lose our answer.
        util.close_graceful(client, max_drain=2**26)
