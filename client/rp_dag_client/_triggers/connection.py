"""One connection to one NATS server. It never reconnects: whatever ends it, its socket is closed.

When nats-py reconnects, it renews subscriptions that were being dropped, and its attempts can
overlap. Either way, events come twice.
"""

import asyncio
import ipaddress
import itertools
import random
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import ConnectionClosedError, NoRespondersError

from rp_dag_client.bus_urls import connect_options

_SLOW_SECONDS = 2
# A slow server is waited for, since leaving it loses the events that are on their way.
_DEAD_SECONDS = 30
_PING_SECONDS = 10
_REQUEST_SECONDS = 3
_STATUS_LINE = re.compile(rb"NATS/1\.0 \d{3}(?: [!-~][ -~]*)?")


class BusServers:
    """The servers of a cluster, taken in turn: those given, and those that a member named."""

    def __init__(self, urls: list[str]) -> None:
        self._urls = urls
        self._given: list[str] = connect_options(urls)["servers"]
        # Each URL with the name that its certificate must have, if not its own. The first is next.
        self._turns: dict[str, str | None] = dict.fromkeys(random.sample(self._given, len(urls)))

    def __len__(self) -> int:
        return len(self._turns)

    def options(self) -> dict[str, Any]:
        url, tls_hostname = next(iter(self._turns.items()))
        return connect_options(self._urls) | {"servers": url, "tls_hostname": tls_hostname}

    def move_on(self) -> None:
        url = next(iter(self._turns))
        self._turns[url] = self._turns.pop(url)

    def discover(self, urls: list[str]) -> None:
        """Takes the current server's word for the other members, and forgets those that left."""
        if not urls:
            return
        current, name = next(iter(self._turns.items()))
        name = name or _host(current)
        kept = {current, *self._given, *urls}
        self._turns = {url: known for url, known in self._turns.items() if url in kept}
        for url in urls:
            # Members name each other by address, which a certificate seldom lists.
            self._turns.setdefault(url, name if _is_address(_host(url)) else None)


@dataclass
class _NumberedMsg(Msg):
    number: int = field(default_factory=itertools.count().__next__)


class _Client(Client):
    msg_class = _NumberedMsg

    async def _process_msg(
        self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes | None
    ) -> None:
        # The one private name of nats-py in use. It stops reading at a subject that is not UTF-8
        # or a malformed first line of headers, and no public hook comes earlier. Reconnecting
        # instead would let any publisher cost every trigger the events behind its own.
        # A subject with a form feed or a vertical tab can fail before this, in nats-py's parser.
        # That ends the connection, and is counted like any other disconnection.
        first, _, lines = (headers or b"").partition(b"\r\n")
        if data or not _STATUS_LINE.fullmatch(first):
            first = b"NATS/1.0"
        elif not subject.startswith(b"_INBOX."):
            return  # The server's word to another client, such as an idle heartbeat, is no event.
        headers = lines and first + b"\r\n" + _utf8(lines)
        await super()._process_msg(sid, _utf8(subject), _utf8(reply), data, headers)


class _BufferedClient(_Client):
    async def flush(self, timeout: int = _DEAD_SECONDS) -> None:
        for _ in range(2):  # The first ping overtakes what is in the buffer.
            await super().flush(timeout)


class Connection:
    """`on_refusal` gets the server's words, in lower case, when it denies something.

    `buffered` is for a connection that publishes much: many messages then share one write.
    """

    def __init__(
        self, servers: BusServers, on_refusal: Callable[[str], None], *, buffered: bool = False
    ) -> None:
        self._servers, self._on_refusal = servers, on_refusal
        self._client = _BufferedClient() if buffered else _Client()
        # Without a buffer, the ping of a flush cannot overtake what it should confirm.
        self._buffer_bytes = 2**20 if buffered else 1
        self._ended = asyncio.Event()
        self._received: list[tuple[Any, Callable[[Msg], None]]] = []
        self._asked_at: float | None = None

    @property
    def is_up(self) -> bool:
        asked_at = self._asked_at
        is_slow = asked_at is not None and time.monotonic() - asked_at > _SLOW_SECONDS
        return self._client.is_connected and not is_slow

    @property
    def is_open(self) -> bool:
        return self._client.is_connected

    @property
    def max_payload(self) -> int:
        return self._client.max_payload

    async def run(self, work: Callable[[], Coroutine[None, None, None]]) -> BaseException | None:
        """Connects and does `work`, until that ends or the connection does. Returns the fault."""
        task = asyncio.create_task(self._connect_and(work))
        task.add_done_callback(lambda _: self._ended.set())
        try:
            # nats-py does not call back if its last write fails.
            while not (self._ended.is_set() or self._client.is_closed):
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await self._ended.wait()
        finally:
            was_lost = self._client.is_closed
            while task.cancel():  # nats-py can swallow a cancellation.
                await asyncio.wait([task], timeout=0.05)
            fault = None if task.cancelled() else task.exception()
            with suppress(Exception):
                await asyncio.wait_for(self._client.close(), _SLOW_SECONDS)
            self._deliver()
        if was_lost or fault:
            return self._client.last_error or fault or ConnectionClosedError()
        return None

    async def subscribe(
        self, subject: str, queue: str, on_message: Callable[[Msg], None]
    ) -> Subscription:
        """Returns once the server has taken or refused it."""

        async def receive(message: Msg) -> None:
            if not self._received:
                asyncio.get_running_loop().call_soon(self._deliver)
            self._received.append((message, on_message))

        subscription = await self._client.subscribe(subject, queue, receive)
        await self.confirm()
        return subscription

    async def unsubscribe(self, subscriptions: Iterable[Subscription]) -> None:
        """What the server had sent by then is still delivered."""
        drains = (each.drain() for each in subscriptions)  # type: ignore[no-untyped-call]
        faults = await self._answer(asyncio.gather(*drains, return_exceptions=True))
        if fault := next(filter(None, faults), None):
            raise fault

    async def publish(self, subject: str, data: bytes, reply: str = "") -> None:
        await self._client.publish(subject, data, reply)
        _raise_if_cancelled()

    async def request(self, subject: str, data: bytes) -> bytes:
        """The answer, which is empty if nothing listens. It may raise TimeoutError."""
        try:
            return (await self._client.request(subject, data, _REQUEST_SECONDS)).data
        except NoRespondersError:
            return b""
        finally:
            _raise_if_cancelled()

    async def confirm(self) -> None:
        """Returns once the server has acted on all that was sent, and its answers are read."""
        await self._answer(self._client.flush(_DEAD_SECONDS))

    async def _answer(self, question: Awaitable[Any]) -> Any:
        self._asked_at = time.monotonic()
        answer = await question
        self._asked_at = None
        if not self._client.is_connected:
            raise ConnectionClosedError
        self._deliver()
        return answer

    async def _connect_and(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        await self._client.connect(
            **self._servers.options(),
            name="rp-dag-client",
            allow_reconnect=False,
            max_reconnect_attempts=1,  # The fewest: 0 means no limit.
            reconnect_time_wait=0,
            connect_timeout=_SLOW_SECONDS,
            ping_interval=_PING_SECONDS,
            pending_size=self._buffer_bytes,
            flush_timeout=_DEAD_SECONDS,
            error_cb=self._on_error,
            closed_cb=self._on_closed,
            discovered_server_cb=self._on_discovered,
        )
        await self._on_discovered()
        await work()

    def _deliver(self) -> None:
        # nats-py queues each subscription's messages apart, which loses their order.
        received, self._received = self._received, []
        for message, on_message in sorted(received, key=lambda pair: pair[0].number):
            on_message(message)

    async def _on_error(self, error: Exception) -> None:
        """Any other error that matters also ends the connection."""
        if "permissions violation" in str(error):
            self._on_refusal(str(error))

    async def _on_closed(self) -> None:
        self._ended.set()

    async def _on_discovered(self) -> None:
        self._servers.discover([url.geturl() for url in self._client.discovered_servers])


def _raise_if_cancelled() -> None:
    """nats-py swallows a cancellation that comes while it writes."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


def _utf8(text: bytes) -> bytes:
    return text.decode(errors="replace").encode()


def _host(url: str) -> str:
    return urlsplit(url if "://" in url else f"//{url}").hostname or ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
