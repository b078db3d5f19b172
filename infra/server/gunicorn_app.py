"""Running a WSGI application on gunicorn."""

import ctypes
import gc
import logging
import platform
import resource
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.http import message

from domain.errors import SetupError
from infra.server.master import Master
from infra.server.worker import MAX_HEADER_BYTES, MAX_URL_BYTES

# A thread for each request under way, so that a slow client holds only its own. How many of
# them work at once is bounded by the application.
_THREADS = 1000
_CONNECTIONS = 4000
_M_ARENA_MAX = -8  # From glibc's malloc.h.

# Called in each worker, because connections and threads do not survive a fork.
AppFactory = Callable[[], AbstractContextManager[Any]]


def listen(host: str, port: int) -> socket.socket:
    """Bind here, where a failure is one line; gunicorn would retry and print five."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SetupError(f"cannot listen on {host}:{port}: {cause}") from None


class Server(BaseApplication):
    def __init__(
        self,
        listener: socket.socket,
        workers: int,
        open_app: AppFactory,
        open_projector: AppFactory,
        on_exit: Callable[[], None],
    ) -> None:
        connections = _raise_file_limit(_CONNECTIONS + 100) - 100
        # gunicorn lowers any limit_request_line to this constant, which is 8,190.
        vars(message)["MAX_REQUEST_LINE"] = MAX_URL_BYTES
        self._open_app = open_app
        self._open_projector = open_projector
        self._resources = ExitStack()
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "infra.server.worker.Worker",
            "threads": min(_THREADS, connections // 2),
            "worker_connections": connections,
            # Longer than load balancers' idle timeouts, so that a request is never sent on a
            # connection that we are just closing. Some runtimes do not retry.
            "keepalive": 75,
            "graceful_timeout": 10,
            "limit_request_line": MAX_URL_BYTES,
            "limit_request_field_size": MAX_HEADER_BYTES,
            "control_socket_disable": True,
            "loglevel": "warning",
            "on_starting": _use_root_logger,
            "on_reload": _use_root_logger,
            "on_exit": lambda arbiter: on_exit(),
            "worker_exit": lambda arbiter, worker: self._resources.close(),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def run(self) -> None:
        Master(self).run()

    def load(self) -> Any:
        return self._open(self._open_app)

    def load_projector(self) -> Any:
        return self._open(self._open_projector)

    def _open(self, factory: AppFactory) -> Any:
        _share_one_heap()
        app = self._resources.enter_context(factory())
        # Requests make many objects but no reference cycles, so collect garbage rarely.
        gc.freeze()
        gc.set_threshold(100_000)
        return app


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each would keep what a large answer freed.

    One heap costs commits nothing, and a whole tree of 100,000 rows about 7% (on SQLite).
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _use_root_logger(arbiter: object) -> None:
    errors = logging.getLogger("gunicorn.error")
    errors.handlers, errors.propagate = [], True


def _raise_file_limit(wanted: int) -> int:
    """A worker that runs out of descriptors dies, so it must accept fewer than it may open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
