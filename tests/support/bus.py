"""NATS for tests that are not async: a client, publishers, and a link that can be slow."""

import asyncio
import json
import queue
import select
import socket
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress

import nats

from infra.local_servers import LOOPBACK


class BusClient:
    def __init__(self, url, **options):
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.connection = self.run(
            nats.connect(
                url,
                reconnect_time_wait=0.02,
                max_reconnect_attempts=-1,
                error_cb=_ignore,
                **options,
            )
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.run(self.connection.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def listen(self, topic="dag.triggers.changed"):
        """A queue that receives each message's JSON."""
        received = queue.Queue()

        async def receive(message):
            received.put(json.loads(message.data))

        self.run(self.connection.subscribe(topic, cb=receive))
        self.flush()
        return received

    def publish(self, topic, payload, headers=None):
        self.run(self.connection.publish(topic, json.dumps(payload).encode(), headers=headers))
        self.flush()

    def flush(self):
        for _ in range(2):  # The first ping may overtake what is buffered.
            self.run(self.connection.flush())


class RawPublisher:
    """Publishes in the protocol's own bytes: fast, and free of a client library's checks."""

    def __init__(self, server):
        self._socket = socket.create_connection((LOOPBACK, server.port), timeout=15)
        self._lines = self._socket.makefile("rb")
        self._socket.sendall(b'CONNECT {"verbose":false,"headers":true}\r\n')

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._lines.close()
        self._socket.close()

    def publish(self, subject, *payloads, headers=b""):
        """Returns once the server has taken them. `subject` may be followed by a reply subject."""
        start = b"HPUB %s %d" % (subject, len(headers)) if headers else b"PUB " + subject
        bodies = (headers + payload for payload in payloads)
        messages = (b"%s %d\r\n%s\r\n" % (start, len(body), body) for body in bodies)
        self._socket.sendall(b"".join(messages) + b"PING\r\n")
        while (line := self._lines.readline()) != b"PONG\r\n":
            assert line.startswith((b"INFO", b"PING")), line


def bytes_sent(monitoring_port):
    """The bytes of all the payloads that a server, started with `-m`, has sent to clients."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{LOOPBACK}:{monitoring_port}/varz", timeout=15) as answer:
        return json.load(answer)["out_bytes"]


@contextmanager
def numbered_events(bus, topic):
    """Publishes all through the block, and gives the list of what was published."""
    sent, stop = [], threading.Event()

    def publish():
        while not stop.is_set():
            batch = [b"%d" % n for n in range(len(sent), len(sent) + 10)]
            bus.publish(topic, *batch)
            sent.extend(batch)
            time.sleep(0.001)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield sent
    finally:
        stop.set()
        thread.join()


class SlowLink:
    """A way to the server, on which all that it sends waits `delay` seconds.

    `most_open` is the most connections that clients have held through it at once.
    """

    def __init__(self, server):
        self.delay, self.most_open = 0, 0
        self._port, self._clients = server.port, []
        self._listener = socket.create_server((LOOPBACK, 0))
        self.url = f"nats://{LOOPBACK}:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._listener.close()

    @property
    def open(self):
        return sum(map(_is_open, self._clients))

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._clients = [*filter(_is_open, self._clients), client]
                self.most_open = max(self.most_open, len(self._clients))
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection((LOOPBACK, self._port)) as server:
            threading.Thread(target=_pass_on, args=[client, server, lambda: 0], daemon=True).start()
            _pass_on(server, client, lambda: self.delay)


def _pass_on(source, target, delay):
    with suppress(OSError):
        while data := source.recv(2**20):
            time.sleep(delay())
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _is_open(connection):
    """False once the other end has hung up, even if what it sent before is unread."""
    poll = select.poll()
    with suppress(ValueError):  # This end is closed.
        poll.register(connection, getattr(select, "POLLRDHUP", select.POLLHUP))
        return not poll.poll(0)
    return False


async def _ignore(error):
    """Tests stop the server on purpose."""
