"""Running a WSGI application on gunicorn."""

import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from gunicorn.app.base import BaseApplication

from domain.errors import SetupError

THREADS = 8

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
    def __init__(self, listener: socket.socket, workers: int, open_app: AppFactory) -> None:
        self._open_app = open_app
        self._resources = ExitStack()
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "gthread",
            "threads": THREADS,
            # Longer than load balancers keep theirs: a runtime that never retries must not
            # meet a connection that is just being closed.
            "keepalive": 75,
            "graceful_timeout": 10,
            "limit_request_line": 8190,
            "control_socket_disable": True,
            "loglevel": "warning",
            "worker_exit": lambda arbiter, worker: self._resources.close(),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self._resources.enter_context(self._open_app())
