"""NATS subscriptions, one for each pattern, kept in step with the triggers."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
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
        self._client = Connection(self._received)
        self._changes: Subscription | None = None
        self._by_pattern: dict[str, Subscription] = {}
        self._confirmed = self._saw_denial = self._checking = self._warned = False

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
        client, held = self._client, self._by_pattern
        if not client.is_connected:
            return not self._urls
        try:
            self._changes = self._changes or await client.subscribe(CHANGES_TOPIC)
            for pattern in [wanted for wanted in patterns if wanted not in held]:
                held[pattern] = await client.subscribe(pattern, self._group(pattern))
            unwanted = [held.pop(known) for known in list(held) if known not in patterns]
            subscriptions = [self._changes, *held.values()]
            await client.unsubscribe_all(unwanted)
            if self._saw_denial or self.denied:
                await self._find_denied(client, subscriptions)
        except (NatsError, OSError) as error:
            self._confirmed = False
            await self._failed(error)
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._on_change)
            return False
        self._confirmed = True
        return True

    async def _find_denied(self, client: Connection, subscriptions: list[Subscription]) -> None:
        # One at a time, since nats-py lower-cases the topic in the server's refusal.
        denied, self._checking = set(), True
        try:
            for subscription in subscriptions:
                self._saw_denial = False
                await client.subscribe_again(subscription)
                await client.confirm()
                if self._saw_denial:
                    denied.add(subscription.subject)
        except BaseException:
            self._saw_denial = True  # The next call starts over.
            raise
        finally:
            self._checking = False
        if new := denied.difference(self.denied):
            log.error("The bus denies subscribing to %s", sorted(new))
        self.denied, self._saw_denial = sorted(denied), False

    def _group(self, pattern: str) -> str:
        # NATS gives a message to one member of a group even across patterns, so with one name
        # for all, overlapping patterns would steal from each other.
        if not self._queue:
            return ""
        return "rp-dag-" + sha256(f"{self._queue} {pattern}".encode()).hexdigest()[:24]

    async def _stay_connected(self) -> None:
        while self._urls:
            self._client, self._by_pattern = Connection(self._received), {}
            self._changes, self._confirmed = None, False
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
                self._changes = self._changes or await self._client.subscribe(CHANGES_TOPIC)
                await self._client.confirm()
                await self._connected()
            except (NatsError, OSError) as error:
                await self._failed(error)
            # nats-py reconnects by itself, but stays closed after an error from the server.
            await asyncio.sleep(_RETRY_SECONDS)
            while self._client.is_connected or self._client.is_reconnecting:
                await asyncio.sleep(_RETRY_SECONDS)

    def _received(self, subscription: Subscription, message: Message) -> None:
        if subscription is self._changes:
            self._on_change()
        else:
            self._on_message(subscription.subject, message)

    async def _connected(self) -> None:
        self._warned = False
        self._on_change()

    async def _failed(self, error: Exception) -> None:
        if "permissions violation for subscription" in str(error):
            # It also comes unasked, when the server reloads its permissions.
            self._saw_denial = True
            if not self._checking:
                self._on_change()
        elif not self._warned:
            log.warning("Trouble with the bus; will keep trying: %r", error)
            self._warned = True
