"""The triggers' NATS subscriptions, kept in step with edits and renewed on each connection."""

import asyncio
import logging
import re
import secrets
from collections.abc import Callable, Iterable
from functools import partial
from hashlib import sha256
from typing import Self

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._triggers.connection import BusServers, Connection
from rp_dag_client._triggers.routes import Route, Routes
from rp_dag_client._triggers.topics import CHANGES_TOPIC

log = logging.getLogger("rp_dag_client")

_RETRY_SECONDS = 0.5
_LEAVE_SECONDS = 4
_CHANGES = Route(None, CHANGES_TOPIC)


class Subscriptions:
    """`apart` is for a member of a queue that cannot fire every trigger that the others can.

    With `beside_stream`, a lost connection counts only while a trigger depends on it.
    """

    def __init__(
        self,
        urls: list[str],
        queue: str | None,
        on_change: Callable[[], None],
        on_event: Callable[[list[Trigger], Event], None],
        *,
        apart: bool,
        beside_stream: bool = False,
    ) -> None:
        self.denied: list[str] = []
        self.left_out: list[str] = []
        self.disconnections = 0
        self._servers, self._queue = BusServers(urls), queue
        self._on_change, self._on_event = on_change, on_event
        self._routes, self._beside_stream = Routes(apart=apart), beside_stream
        self._on_answer: Callable[[bool], None] = lambda _: None
        self._connection = Connection(self._servers, self._refused)
        self._held: dict[Route, Subscription] = {}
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
        self._routes, self._on_answer = self._routes.edited(triggers), on_answer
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
            if self._held and (self._routes.triggers or not self._beside_stream):
                # The bus seldom says why, and never how many events it had yet to send.
                self.disconnections += 1
                log.warning("Lost the bus, so events may be missed: %r", fault)
                self._warned = True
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
        queue = self._queue or secrets.token_hex()  # A cache with no queue is alone in its group.
        self._routes = self._routes.without(self._routes.former)
        while not self._leaving:
            routes, on_answer = self._routes, self._on_answer
            await self._hold_exactly(routes, queue)
            is_latest = routes is self._routes
            self._routes = self._routes.without(routes.former)
            if not self._confirmed:
                self._on_change()  # Edits may have been announced while nothing listened.
            self._confirmed, self._warned = True, False
            on_answer(routes.wanted.keys() <= self._held.keys())
            if is_latest and not (self._refusals or self._leaving):
                self._due.clear()
                await self._due.wait()
        # No other member of a queue gets what the bus has already sent to this one.
        await self._drop(self._held)

    async def _hold_exactly(self, routes: Routes, queue: str) -> None:
        refusals, self._refusals = self._refusals, []
        await self._drop(route for route in self._held if _naming(route.topic, refusals))
        wanted = {_CHANGES: set[str](), **routes.wanted}
        missing = [route for route in wanted if route not in self._held]
        missing.sort(key=lambda r: r != _CHANGES and self._had_room.isdisjoint(wanted[r]))
        waiting = {trigger_id for route in missing for trigger_id in wanted[route]}

        def unneeded() -> list[Route]:
            """An old topic is kept until its triggers have their new ones."""
            old = self._held.keys() - wanted.keys()
            return [route for route in old if waiting.isdisjoint(routes.retiring.get(route, ()))]

        denied, left_out = set(), set()
        await self._drop(unneeded())
        # One at a time, since the server's errors do not say which subscription they mean.
        for route in missing:
            waiting -= wanted[route]
            if self._is_full():
                await self._drop(unneeded())
            if self._is_full():
                left_out |= wanted[route]
            elif not await self._subscribe(route, queue):
                denied.add(route.topic)
            await self._drop(unneeded())
        await self._connection.confirm()
        if new := denied.difference(self.denied):
            log.error("The bus denies subscribing to %s", sorted(new))
        if new := left_out.difference(self.left_out):
            log.error("The bus's max_subscriptions leaves out the triggers %s", sorted(new))
        self.denied, self.left_out = sorted(denied), sorted(left_out)
        self._had_room = {trigger_id for route in self._held for trigger_id in wanted[route]}

    def _is_full(self) -> bool:
        return self._limit is not None and len(self._held) >= self._limit

    async def _subscribe(self, route: Route, queue: str) -> bool:
        """False if the bus denies it."""
        group = "" if route.group is None else _group_name(queue, route.group)
        subscription = await self._connection.subscribe(
            route.topic, group, partial(self._received, route)
        )
        if refusal := _naming(route.topic, self._refusals):
            self._refusals.remove(refusal)
            await self._connection.unsubscribe([subscription])
            return False
        self._held[route] = subscription
        return True

    async def _drop(self, routes: Iterable[Route]) -> None:
        routes = list(routes)
        await self._connection.unsubscribe([self._held[route] for route in routes])
        for route in routes:
            del self._held[route]

    def _received(self, route: Route, message: Msg) -> None:
        if route == _CHANGES:
            self._on_change()
        elif triggers := self._routes.fired_by(route, message.subject, message.reply):
            self._on_event(triggers, Event(message.subject, message.data, message.headers or {}))

    def _refused(self, refusal: str) -> None:
        """It also comes unasked, when the server reloads its permissions."""
        self._refusals.append(refusal)
        self._due.set()


def _group_name(queue: str, group: str) -> str:
    """With dots, since a wildcard in a NATS permission stands only for whole parts of a name."""
    digest = sha256(f"{queue} {group}".encode()).hexdigest()[:24]
    return f"rp-dag.{re.sub(r'[^A-Za-z0-9_-]', '_', queue[:64])}.{digest}"


def _naming(topic: str, refusals: list[str]) -> str | None:
    """The first refusal that may mean this topic. Any may, if the server would escape it."""
    is_plain = topic.isprintable() and not {'"', "\\"}.intersection(topic)
    quoted = f' to "{topic.lower()}"' if is_plain else ""
    return next((refusal for refusal in refusals if quoted in refusal), None)
