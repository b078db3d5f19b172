"""An HTTP GET with a deadline for the whole answer.

The timeouts of urllib and urllib3 are for each read, so an answer that trickles in never ends.
"""

import socket
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.request import AbstractHTTPHandler, OpenerDirector, ProxyHandler, Request


def download(url: str, seconds: float, max_bytes: int) -> bytes:
    """Fetch the URL through the environment's proxy, if any. Redirects are not followed."""
    deadline = time.monotonic() + seconds
    request = Request(url, headers={"User-Agent": "rp-dag"})  # Some firewalls refuse urllib's own.
    try:
        with ExitStack() as stack:
            opener = OpenerDirector()
            opener.add_handler(ProxyHandler())
            opener.add_handler(_DeadlineHandler(deadline, stack))
            response = stack.enter_context(opener.open(request, timeout=seconds))
            body: bytes = response.read(max_bytes + 1)
    finally:
        # An answer that was cut off may raise any error, or none.
        if time.monotonic() >= deadline:
            raise TimeoutError(f"it gave no whole answer in {seconds:g} seconds")
    if response.status != 200:
        raise OSError(f"it answered {response.status}")
    if len(body) > max_bytes:
        raise OSError(f"its answer is over {max_bytes:,} bytes")
    return body


class _DeadlineHandler(AbstractHTTPHandler):
    """Shuts the socket down at the deadline, unless `stack` has closed by then."""

    http_request = https_request = AbstractHTTPHandler.do_request_

    def __init__(self, deadline: float, stack: ExitStack) -> None:
        super().__init__()
        self._deadline, self._stack = deadline, stack

    def http_open(self, request: Request) -> HTTPResponse:
        def connection(host: str, **options: Any) -> HTTPConnection:
            made = (HTTPSConnection if request.type == "https" else HTTPConnection)(host, **options)
            vars(made)["response_class"] = self._response
            return made

        return self.do_open(connection, request)

    https_open = http_open

    def _response(self, sock: socket.socket, *arguments: Any, **options: Any) -> HTTPResponse:
        # The socket is duplicated, since TLS takes over a proxy's and urllib closes its own early.
        duplicate = self._stack.enter_context(socket.fromfd(sock.fileno(), sock.family, sock.type))
        timer = threading.Timer(self._deadline - time.monotonic(), _shut_down, [duplicate])
        timer.start()
        self._stack.callback(timer.cancel)
        return HTTPResponse(sock, *arguments, **options)


def _shut_down(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
