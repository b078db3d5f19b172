"""NATS subscriptions, one for each pattern, kept in step with the triggers."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Self

from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from rp_dag_client._triggers.bus_urls import connect_options
from rp_dag_client._triggers.connection import Connection
from rp_dag_client._triggers.messages import Message
from rp_dag_client._triggers.topics import CHANGES_TOPIC

log = logging.getLogger("rp_dag_client")

_RETRY_SECONDS = 0.5
_CHANGES = ""  # Stands for the subscription to edits, whose topic a trigger may have too.


class Subscriptions:
    def __init__(
        self,
        urls: list[str],
        queue: str | None,
        on_change: Callable[[], None],
        on_message: Callable[[str, Message], None],
    ) -> None:
        self.denied: list[str] = []
        self._urls, self._queue = urls, queue
        self._on_change, self._on_message = on_change, on_message
        self._client = Connection()
        self._by_pattern: dict[str, Subscription] = {}
        self._refusals: list[str] = []  # The server's, not yet traced to a subscription.
        self._confirmed = self._checking = self._warned = False

    async def __aenter__(self) -> Self:
        self._connecting = asyncio.create_task(self._stay_connected())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._connecting.cancel()
        # No other member of a queue gets what the bus has already sent to this one.
        await self.listen_to(())
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), 1)

    @property
    def state(self) -> str:
        if not self._urls:
            return "off"
        return "up" if self._confirmed and self._client.is_connected else "down"

    async def listen_to(self, patterns: Collection[str]) -> bool:
        """Subscribe to exactly these. On False it could not, and on_change is called later.

        On True the bus has answered for each, and `denied` lists those that it refused.
        """
        client, held, wanted = self._client, self._by_pattern, {_CHANGES, *patterns}
        if not client.is_connected:
            return not self._urls
        try:
            for pattern in wanted:
                await self._subscribe(client, held, pattern)
            await asyncio.gather(*(_unsubscribe(held.pop(p)) for p in held.keys() - wanted))
            await client.confirm()
            if self._refusals or self.denied:
                await self._find_denied(client, held)
        except (NatsError, OSError) as error:
            self._confirmed = False
            await self._failed(error)
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._on_change)
            return False
        self._confirmed = True
        return True

    async def _subscribe(
        self, client: Connection, held: dict[str, Subscription], pattern: str
    ) -> None:
        if pattern in held:
            return
        if pattern == _CHANGES:
            held[pattern] = await client.listen(CHANGES_TOPIC, "", lambda _: self._on_change())
        else:
            on_message = partial(self._on_message, pattern)
            held[pattern] = await client.listen(pattern, self._group(pattern), on_message)

    async def _find_denied(self, client: Connection, held: dict[str, Subscription]) -> None:
        """Asks again for each subscription that was denied, or that a refusal may mean."""
        denied, refusals, self._checking = set(), self._refusals, True
        earlier = refusals.copy()
        try:
            # One at a time, since nats-py lower-cases the topic in the server's refusal.
            for pattern, old in list(held.items()):
                if old.subject in self.denied or _naming(old.subject, earlier):
                    before = len(refusals)
                    # The old one goes first, so that no event comes twice.
                    await asyncio.gather(
                        _unsubscribe(held.pop(pattern)), self._subscribe(client, held, pattern)
                    )
                    await client.confirm()
                    if refusal := _naming(old.subject, refusals[before:]):
                        del refusals[refusals.index(refusal, before)]
                        denied.add(old.subject)
        finally:
            self._checking = False
        del refusals[: len(earlier)]
        if refusals:
            self._on_change()
        if new := denied.difference(self.denied):
            log.error("The bus denies subscribing to %s", sorted(new))
        self.denied = sorted(denied)

    def _group(self, pattern: str) -> str:
        # NATS gives a message to one member of a group even across patterns, so with one name
        # for all, overlapping patterns would steal from each other.
        if not self._queue:
            return ""
        return "rp-dag-" + sha256(f"{self._queue} {pattern}".encode()).hexdigest()[:24]

    async def _stay_connected(self) -> None:
        while self._urls:
            self._client, self._by_pattern = Connection(), {}
            self._confirmed = False
            try:
                await self._client.connect(
                    **connect_options(self._urls),
                    name="rp-dag-client",
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=_RETRY_SECONDS,  # type: ignore[arg-type]
                    ping_interval=10,
                    error_cb=self._failed,
                    reconnected_cb=self._connected,
                )
                await self._subscribe(self._client, self._by_pattern, _CHANGES)
                await self._client.confirm()
                await self._connected()
            except (NatsError, OSError) as error:
                await self._failed(error)
            # nats-py reconnects by itself, but stays closed after an error from the server.
            await asyncio.sleep(_RETRY_SECONDS)
            while self._client.is_connected or self._client.is_reconnecting:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _connected(self) -> None:
        self._warned = False
        self._on_change()

    async def _failed(self, error: Exception) -> None:
        if "permissions violation for subscription" in str(error):
            # It also comes unasked, when the server reloads its permissions.
            self._refusals.append(str(error))
            if not self._checking:
                self._on_change()
        elif not self._warned:
            log.warning("Trouble with the bus; will keep trying: %r", error)
            self._warned = True


async def _unsubscribe(subscription: Subscription) -> None:
    """What the server had sent by then is still delivered."""
    await subscription.drain()  # type: ignore[no-untyped-call]


def _naming(subject: str, refusals: list[str]) -> str | None:
    """The first refusal that may mean this subject. Any may, if the server would escape it."""
    is_plain = subject.isprintable() and not {'"', "\\"}.intersection(subject)
    quoted = f' to "{subject.lower()}"' if is_plain else ""
    return next((refusal for refusal in refusals if quoted in refusal), None)
