"""gunicorn's threaded worker, changed so that slow and idle clients do not delay others.

Only `_LINGER_MS` is there for speed. With it, the stock worker measured about 10% more CPU time
for a small read or commit than this one.
"""

import errno
import select
import selectors
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

from gunicorn import util
from gunicorn.http.errors import ParseException
from gunicorn.workers.gthread import TConn, ThreadWorker

from infra.server.raw_answers import problem

# A reason travels in the URL, and its 1,000 characters take up to 12,000 bytes there.
MAX_URL_BYTES = 16_384
# A token that lists 200 groups takes 11,000 bytes with ids, and three times that with long names.
MAX_HEADER_BYTES = 32_768

_REQUEST_SECONDS = 30
_MOST_DISCARDED_BYTES = 64 * 1024 * 1024
_DISCARD_CHUNK_BYTES = 64 * 1024
_LINGER_MS = 50
_SLOWEST_READER_BYTES_A_SECOND = 100_000
_UNREADABLE = (
    f"The request is not valid HTTP, or its URL is longer than {MAX_URL_BYTES:,} bytes, "
    f"or a header is longer than {MAX_HEADER_BYTES:,}"
)


class _DeadlineSocket(socket.socket):
    """A whole request has a deadline, so that a trickle of bytes cannot hold a thread for ever."""

    deadline = 0.0

    def readable_within(self, milliseconds: int) -> bool:
        poller = select.poll()
        poller.register(self, select.POLLIN)
        return bool(poller.poll(milliseconds))

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        self.settimeout(max(self.deadline - time.monotonic(), 0.001))
        try:
            return super().recv(size, flags)
        except TimeoutError:
            raise ConnectionResetError(errno.ECONNRESET, "The client is too slow") from None

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        self.settimeout(_REQUEST_SECONDS + len(data) / _SLOWEST_READER_BYTES_A_SECOND)
        try:
            super().sendall(data, flags)
        except TimeoutError:
            raise ConnectionResetError(errno.ECONNRESET, "The client is too slow") from None


def _discard_body(req: Any, sock: _DeadlineSocket) -> bool:
    """Read the rest of a refused request, and say whether its end was reached.

    Many clients send a whole body before they read. Closing on them would lose our answer.
    """
    deadline = sock.deadline
    with suppress(Exception):  # gunicorn raises its own exception types for broken chunks.
        for _ in range(_MOST_DISCARDED_BYTES // _DISCARD_CHUNK_BYTES):
            sock.deadline = min(deadline, time.monotonic() + 2)
            if not req.body.read(_DISCARD_CHUNK_BYTES):
                return True
    return False


class Worker(ThreadWorker):
    def enqueue_req(self, conn: TConn) -> None:
        if isinstance(conn.sock, _DeadlineSocket):
            super().enqueue_req(conn)
            return
        # A new connection waits in the poller, not on a thread, until it sends data.
        conn.sock = _DeadlineSocket(fileno=conn.sock.detach())
        conn.set_timeout()
        self.pending_conns.append(conn)
        on_readable = partial(self.on_pending_socket_readable, conn)
        self.poller.register(conn.sock, selectors.EVENT_READ, on_readable)

    def handle(self, conn: Any) -> Any:
        while True:
            conn.sock.deadline = time.monotonic() + _REQUEST_SECONDS
            keep_open = super().handle(conn)
            # A busy connection keeps its thread: a trip through the poller costs two wake-ups.
            # Without this, a small read measured 34% more CPU time, and a small commit 14% more.
            if not (keep_open and self.alive and conn.sock.readable_within(_LINGER_MS)):
                break
        if not keep_open:
            # Closing waits for the client, so do it on this thread and not in gunicorn's main loop.
            conn.sock.deadline = time.monotonic() + 2
            util.close_graceful(conn.sock)
        return keep_open

    def handle_request(self, req: Any, conn: Any) -> bool:
        keep_open = super().handle_request(req, conn)
        return _discard_body(req, conn.sock) and keep_open

    def finish_request(self, conn: TConn, fs: Future[bool]) -> None:
        if conn.sock.fileno() < 0:
            self.nr_conns -= 1
        else:
            super().finish_request(conn, fs)

    def murder_pending(self) -> None:
        for conn in () if self.alive else self.pending_conns:
            conn.timeout = min(conn.timeout or 0, time.monotonic() + 0.5)
        super().murder_pending()

    def handle_error(self, req: Any, client: Any, addr: Any, exc: BaseException) -> None:
        if not isinstance(exc, ParseException):
            super().handle_error(req, client, addr, exc)
            return
        # gunicorn would answer in HTML, and log the broken header, which may hold a token.
        with suppress(OSError):
            client.sendall(problem(HTTPStatus.BAD_REQUEST, "BAD_REQUEST", _UNREADABLE))
