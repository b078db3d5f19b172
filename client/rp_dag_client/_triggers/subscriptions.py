"""A NATS subscription for each trigger, kept in step with edits and renewed on each connection.

Each trigger has a queue group of its own. NATS gives a message to one subscription of a group,
even across topics. So while a topic is edited, the old and the new can both be subscribed, here
or in other replicas, and an event that matches both still comes once.
"""

import asyncio
import logging
import re
import secrets
from collections.abc import Callable, Iterable
from functools import partial
from hashlib import sha256
from typing import NamedTuple, Self

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._triggers.bus_urls import BusServers
from rp_dag_client._triggers.connection import Connection
from rp_dag_client._triggers.topics import CHANGES_TOPIC, fires

log = logging.getLogger("rp_dag_client")

_RETRY_SECONDS = 0.5
_LEAVE_SECONDS = 4


class _Key(NamedTuple):
    trigger_id: str
    topic: str


_CHANGES = _Key("", CHANGES_TOPIC)


class Subscriptions:
    def __init__(
        self,
        urls: list[str],
        queue: str | None,
        on_change: Callable[[], None],
        on_event: Callable[[Trigger, Event], None],
    ) -> None:
        self.denied: list[str] = []
        self.left_out: list[str] = []
        self._servers, self._queue = BusServers(urls), queue
        self._on_change, self._on_event = on_change, on_event
        self._wanted: dict[_Key, Trigger] = {}
        self._firing: dict[_Key, Trigger] = {}  # Also those whose old topic is still subscribed.
        self._on_answer: Callable[[bool], None] = lambda _: None
        self._connection = Connection(self._servers, self._refused)
        self._held: dict[_Key, Subscription] = {}
        self._limit: int | None = None  # The server's max_subscriptions, once it was reached.
        self._had_room: set[str] = set()  # At the limit, no new trigger takes their place.
        self._refusals: list[str] = []  # The server's, not yet traced to a subscription.
        self._due = asyncio.Event()
        self._confirmed = self._warned = self._leaving = False

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._stay_connected())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._leaving = True
        self._due.set()
        if self._held:
            await asyncio.wait([self._task], timeout=_LEAVE_SECONDS)
        self._task.cancel()
        await asyncio.wait([self._task])

    @property
    def state(self) -> str:
        if not self._servers:
            return "off"
        return "up" if self._confirmed and self._connection.is_up else "down"

    def listen_to(self, triggers: Iterable[Trigger], on_answer: Callable[[bool], None]) -> None:
        """Subscribes for exactly these. `on_answer` is told whether the bus took them all."""
        self._wanted = {_Key(trigger.id, trigger.topic): trigger for trigger in triggers}
        ids = {key.trigger_id for key in self._wanted}
        moving = {key: trigger for key, trigger in self._firing.items() if trigger.id in ids}
        self._firing, self._on_answer = moving | self._wanted, on_answer
        self._due.set()
        if not self._servers:
            on_answer(True)

    async def _stay_connected(self) -> None:
        clock = asyncio.get_running_loop().time
        while self._servers and not self._leaving:
            began = clock()
            self._connection = Connection(self._servers, self._refused)
            if (fault := await self._connection.run(self._keep_in_step)) is None:
                return
            if "maximum subscriptions exceeded" in str(fault):
                # nats-py hangs up at this error, so asking again would cost the others events.
                self._limit = len(self._held)
            else:
                self._limit = None
                self._servers.move_on()
                if not self._warned:
                    log.warning("Trouble with the bus; will keep trying: %r", fault)
                self._warned = True
            self._held, self._refusals, self._confirmed = {}, [], False
            await asyncio.sleep(began + _RETRY_SECONDS / len(self._servers) - clock())

    async def _keep_in_step(self) -> None:
        queue = self._queue or secrets.token_hex()  # Without one, a group of this cache alone.
        while not self._leaving:
            wanted, on_answer = self._wanted, self._on_answer
            await self._hold_exactly([_CHANGES, *wanted], queue)
            if not self._confirmed:
                self._on_change()  # Edits may have been announced while nothing listened.
            self._confirmed, self._warned = True, False
            on_answer(wanted.keys() <= self._held.keys())
            if not (self._refusals or self._leaving) and wanted is self._wanted:
                self._firing = wanted
                self._due.clear()
                await self._due.wait()
        # No other member of a queue gets what the bus has already sent to this one.
        await self._drop(self._held)

    async def _hold_exactly(self, keys: list[_Key], queue: str) -> None:
        refusals, self._refusals = self._refusals, []
        ids, wanted = {key.trigger_id for key in keys}, set(keys)
        await self._drop(
            key for key in self._held if key.trigger_id not in ids or _naming(key.topic, refusals)
        )
        old_keys = {key.trigger_id: key for key in self._held if key not in wanted}
        missing = [key for key in keys if key not in self._held]
        denied, left_out = set(), []
        # One at a time, since the server's errors do not say which subscription they mean.
        for key in sorted(missing, key=lambda key: key.trigger_id not in self._had_room):
            old = old_keys.get(key.trigger_id)
            if old and self._is_full():
                await self._drop([old])
            if self._is_full():
                left_out.append(key.trigger_id)
            elif not await self._subscribe(key, queue):
                denied.add(key.topic)
            if old in self._held:
                await self._drop([old])
        await self._connection.confirm()
        if new := denied.difference(self.denied):
            log.error("The bus denies subscribing to %s", sorted(new))
        if new := set(left_out).difference(self.left_out):
            log.error("The bus's max_subscriptions leaves out the triggers %s", sorted(new))
        self.denied, self.left_out = sorted(denied), sorted(filter(None, left_out))
        self._had_room = {key.trigger_id for key in self._held}

    def _is_full(self) -> bool:
        return self._limit is not None and len(self._held) >= self._limit

    async def _subscribe(self, key: _Key, queue: str) -> bool:
        """False if the bus denies it."""
        group = "" if key == _CHANGES else _group(queue, key.trigger_id)
        subscription = await self._connection.subscribe(
            key.topic, group, partial(self._received, key)
        )
        if refusal := _naming(key.topic, self._refusals):
            self._refusals.remove(refusal)
            await self._connection.unsubscribe([subscription])
            return False
        self._held[key] = subscription
        return True

    async def _drop(self, keys: Iterable[_Key]) -> None:
        keys = list(keys)
        await self._connection.unsubscribe([self._held[key] for key in keys])
        for key in keys:
            del self._held[key]

    def _received(self, key: _Key, message: Msg) -> None:
        if key == _CHANGES:
            self._on_change()
        elif (trigger := self._firing.get(key)) and fires(
            key.topic, message.subject, message.reply
        ):
            self._on_event(trigger, Event(message.subject, message.data, message.headers or {}))

    def _refused(self, refusal: str) -> None:
        """It also comes unasked, when the server reloads its permissions."""
        self._refusals.append(refusal)
        self._due.set()


def _group(queue: str, trigger_id: str) -> str:
    """With dots, since a wildcard in a NATS permission stands only for whole parts of a name."""
    digest = sha256(f"{queue} {trigger_id}".encode()).hexdigest()[:24]
    return f"rp-dag.{re.sub(r'[^A-Za-z0-9_-]', '_', queue[:64])}.{digest}"


def _naming(topic: str, refusals: list[str]) -> str | None:
    """The first refusal that may mean this topic. Any may, if the server would escape it."""
    is_plain = topic.isprintable() and not {'"', "\\"}.intersection(topic)
    quoted = f' to "{topic.lower()}"' if is_plain else ""
    return next((refusal for refusal in refusals if quoted in refusal), None)
