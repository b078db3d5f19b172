"""Fires triggers from a JetStream stream, on a connection of its own."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypedDict

from nats.aio.msg import Msg

from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._triggers import consumers
from rp_dag_client._triggers.connection import BusServers, Connection
from rp_dag_client._triggers.deliveries import (
    ACK,
    GIVE_UP,
    HAND_BACK,
    Checkpoint,
    Deliveries,
    Delivery,
)
from rp_dag_client._triggers.jetstream import JetStream, NoStreamError, StreamError
from rp_dag_client._triggers.stream_consumers import StreamConsumers
from rp_dag_client._triggers.topics import covers, is_stream_copy, matches

log = logging.getLogger("rp_dag_client")

MAX_DELIVERIES = 5
# From this delivery on, an event may be what kills runtimes, so it is not fired beside others.
_SUSPECT_DELIVERY = 3
_LIST_SECONDS = 3.0
_IDLE_PULL_SECONDS = 2.0
_BATCH_PULL_SECONDS = 0.1
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.02
_CATCH_UP_SECONDS = 4.0
# A denied acknowledgement shows only at each redelivery, so a denial stands for this long.
_DENIAL_SECONDS = 60.0

# It starts a firing, and later tells the function whether the callback has run.
Fire = Callable[[Trigger, Event, Callable[[bool], None]], None]


class GivenUp(TypedDict):
    count: int
    lastAt: int
    sequence: int


class Stream:
    """`on_change` is called when the stream's subjects, its fault or its connection change."""

    def __init__(
        self,
        name: str,
        queue: str,
        urls: list[str],
        stream_consumers: StreamConsumers,
        deliveries: Deliveries,
        *,
        triggers: Callable[[], dict[str, Trigger]],
        fire: Fire,
        on_change: Callable[[], None],
        report_now: Checkpoint,
    ) -> None:
        self.name = name
        self.error: str | None = None
        self.is_ready = False  # Each trigger has its consumer, or there is no stream to have it on.
        self.given_up: dict[str, GivenUp] = {}
        self._queue, self._servers = queue, BusServers(urls)
        self._consumers, self._deliveries = stream_consumers, deliveries
        self._triggers, self._fire, self._on_change = triggers, fire, on_change
        self._report_now = report_now
        self._is_due, self._turn = asyncio.Event(), asyncio.Lock()
        self._next_update = asyncio.Event()  # It is set when an update that has yet to begin ends.
        self._denial, self._denied_at = "", float("-inf")
        self._is_inbox_denied = False
        self._is_leaving = False

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._stay_connected())
        return self

    async def __aexit__(self, *exception: object) -> None:
        """Waits until every event that it took has been answered, unless the bus is gone."""
        self.stop_pulling()
        await self._task

    def stop_pulling(self) -> None:
        if not self._is_leaving:
            self._is_leaving = True
            self._deliveries.delay_hand_backs()
            self._is_due.set()

    async def catch_up(self) -> None:
        """Brings the consumers in step with the service, or gives up after a few seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await self._updated()

    def holds(self, topic: str) -> bool:
        return any(matches(subject, topic) for subject in self._consumers.subjects or ())

    def not_durable(self) -> list[Trigger]:
        """The triggers that also need core NATS, since the stream lacks some of their events."""
        if (subjects := self._consumers.subjects) is None:
            return []
        triggers = self._triggers().values()
        return [t for t in triggers if not any(covers(subject, t.topic) for subject in subjects)]

    def report(self) -> dict[str, Any]:
        """Its part of the runtime's report."""
        chains, ours = self._consumers.chains.items(), self._triggers()
        backlog = {id: sum(each.waiting for each in chain) for id, chain in chains if id in ours}
        return {
            "stream": self.name,
            "streamError": self.error,
            "notDurable": sorted(trigger.id for trigger in self.not_durable()),
            "backlog": backlog,
            "givenUp": self.given_up.copy(),
        }

    async def _updated(self) -> None:
        self._is_due.set()
        await self._next_update.wait()

    async def _stay_connected(self) -> None:
        while not self._is_leaving:
            connection = Connection(self._servers, self._denied, buffered=True)
            fault = await connection.run(partial(self._work, connection))
            self.is_ready = self._is_inbox_denied = False
            if not self._is_leaving:
                self._note("the bus cannot be reached")
                log.debug("The stream's connection ended: %r", fault)
                self._servers.move_on()
                await asyncio.sleep(_RETRY_SECONDS / len(self._servers))

    async def _work(self, connection: Connection) -> None:
        jetstream = JetStream(connection, self.name, self._queue)
        pullers: dict[str, asyncio.Task[None]] = {}
        try:
            async with asyncio.TaskGroup() as tasks:
                answering = tasks.create_task(self._deliveries.keep_answering(connection))
                self._is_due.set()
                while not self._is_leaving:
                    await self._update(jetstream)
                    if self._is_inbox_denied:  # Only a new connection subscribes again.
                        raise StreamError(self._denial)
                    wanted = self._pullers(connection, jetstream)
                    for name in pullers.keys() - wanted.keys():
                        pullers.pop(name).cancel()
                    for name in wanted.keys() - pullers.keys():
                        pullers[name] = tasks.create_task(wanted[name]())
                    await asyncio.sleep(_POLL_SECONDS)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_LIST_SECONDS):
                            await self._is_due.wait()
                for puller in pullers.values():
                    puller.cancel()
                await asyncio.gather(*pullers.values(), return_exceptions=True)
                if self._deliveries:
                    # A listing makes NATS 2.9 forget the abandoned pulls. Otherwise it spends
                    # the first hand-back on one, and that event waits as if its runtime had died.
                    with suppress(StreamError):
                        await jetstream.consumers()
                self._deliveries.resume_hand_backs()
                while self._deliveries:
                    await asyncio.sleep(_POLL_SECONDS)
                answering.cancel()
        except ExceptionGroup as faults:
            raise faults.exceptions[0] from None
        await connection.confirm()

    async def _update(self, jetstream: JetStream) -> None:
        must_fetch, before = self._is_due.is_set(), (self._consumers.subjects, self.is_ready)
        done, self._next_update = self._next_update, asyncio.Event()
        self._is_due.clear()
        try:
            await self._consumers.update(jetstream, must_fetch)
        except NoStreamError as error:
            self.is_ready = True
            self._note(f"{error}; triggers fire from core NATS, which stores nothing")
        except StreamError as error:
            self.is_ready = False
            self._note(str(error))
        else:
            self.is_ready = self._consumers.is_in_step and not self._is_denied()
            self._note(None)
        finally:
            done.set()
        if before != (self._consumers.subjects, self.is_ready):
            self._on_change()

    def _note(self, error: str | None) -> None:
        error = self._denial if self._is_denied() else error
        if error and error != self.error:
            log.warning("Cannot take events from the stream %s: %s", self.name, error)
        self.error = error

    def _denied(self, words: str) -> None:
        if not self._is_denied():
            self._denial = f"the bus denies it: {words.removeprefix('nats: ')}"
        self._denied_at = time.monotonic()
        self._is_inbox_denied |= "for subscription" in words
        self._note(self._denial)

    def _is_denied(self) -> bool:
        return time.monotonic() < self._denied_at + _DENIAL_SECONDS

    def _pullers(
        self, connection: Connection, jetstream: JetStream
    ) -> dict[str, Callable[[], Coroutine[None, None, None]]]:
        return {
            consumer.name: partial(self._pull, connection, jetstream, consumer.name, trigger_id)
            for trigger_id in self._triggers()
            for consumer in self._consumers.chains.get(trigger_id, ())
        }

    async def _pull(
        self, connection: Connection, jetstream: JetStream, name: str, trigger_id: str
    ) -> None:
        inbox = _Inbox(self._deliveries)
        subscription = await connection.subscribe(inbox.subject, "", inbox.receive)
        try:
            while True:
                chain = self._consumers.chains.get(trigger_id, ())
                has_repeats = any(each.redelivered for each in chain if each.name == name)
                if inbox.pending and not has_repeats:
                    # Consumers take turns, so that they do not all count on the same room.
                    async with self._turn:
                        room = await self._deliveries.room(connection.max_payload)
                        await inbox.fill(jetstream, name, room, _BATCH_PULL_SECONDS)
                        await self._start(inbox.deliveries, name, trigger_id)
                else:
                    async with self._turn:
                        await self._deliveries.room(connection.max_payload)
                    await inbox.fill(jetstream, name, 1, _IDLE_PULL_SECONDS)
                    suspects = [d for d in inbox.deliveries if d.count >= _SUSPECT_DELIVERY]
                    await self._start(inbox.deliveries, name, trigger_id)
                    while any(suspect in self._deliveries for suspect in suspects):
                        await asyncio.sleep(_POLL_SECONDS)
        finally:
            try:
                if connection.is_open:
                    await connection.unsubscribe([subscription])
            finally:
                inbox.close()

    async def _start(self, received: list[Delivery], name: str, trigger_id: str) -> None:
        """Fires or answers each of these, and takes it off the list."""
        if not (batch := received.copy()):
            return
        received_at = time.monotonic()
        chain = self._consumers.chains.get(trigger_id, ())
        if len(chain) > 1 and any(
            consumers.depends_on_later_edits(name, chain, each.event.topic, each.stored_at)
            for each in batch
        ):
            await self._updated()
        while self._consumers.listed_at < received_at - consumers.HANDOVER_SECONDS:
            await self._updated()
        trigger = self._triggers().get(trigger_id)
        exists = any(each.name == name for each in self._consumers.chains.get(trigger_id, ()))
        del received[: len(batch)]
        for delivery in batch:
            if not (trigger and exists) or self._is_leaving:
                self._deliveries.answer(delivery, HAND_BACK)
            elif not self._is_due_to_fire(delivery, name, trigger_id):
                self._deliveries.answer(delivery, ACK)
            elif delivery.count > MAX_DELIVERIES:
                self._give_up(trigger, delivery)
            else:
                self._deliveries.began(delivery)
                self._fire(trigger, delivery.event, partial(self._deliveries.ended, delivery))
        if batch and not (trigger and exists):
            await asyncio.sleep(_LIST_SECONDS)  # Pulling again at once would use up deliveries.

    def _is_due_to_fire(self, delivery: Delivery, name: str, trigger_id: str) -> bool:
        topic, chain = delivery.event.topic, self._consumers.chains[trigger_id]
        # What a stream copies from another is not on its subjects, and fires from core NATS.
        return self.holds(topic) and consumers.is_fired_by(name, chain, topic, delivery.stored_at)

    def _give_up(self, trigger: Trigger, delivery: Delivery) -> None:
        sequence, earlier = delivery.key[1], self.given_up.get(trigger.id)
        log.error(
            "Gave up event %d of the stream %s for trigger %r (%s): %d deliveries never ended",
            *(sequence, self.name, trigger.name, trigger.id, MAX_DELIVERIES),
        )
        count, now = earlier["count"] + 1 if earlier else 1, int(time.time() * 1000)
        self.given_up[trigger.id] = GivenUp(count=count, lastAt=now, sequence=sequence)
        # The next event may kill this runtime too, so the service hears of this one first.
        self._deliveries.answer_once_recorded([delivery], GIVE_UP, self._report_now)


class _Inbox:
    """Where one consumer's events arrive."""

    def __init__(self, deliveries: Deliveries) -> None:
        self.subject = f"_INBOX.{secrets.token_hex(11)}"
        self.deliveries: list[Delivery] = []
        self.pending = 0  # How many more the consumer had, at its last delivery.
        self._all, self._is_closed = deliveries, False
        self._expected, self._is_complete = 0, asyncio.Event()

    def receive(self, message: Msg) -> None:
        if is_event := is_stream_copy(message.reply):
            self._expected -= 1
            if delivery := self._all.receive(message):
                self.deliveries.append(delivery)
                self.pending = delivery.pending
            if self._is_closed:
                self.close()
        if self._expected <= 0 or not is_event:  # Anything else is the status that ends a pull.
            self._is_complete.set()

    def close(self) -> None:
        """Hands back the events that it has, and any that still arrive."""
        self._is_closed = True
        while self.deliveries:
            self._all.answer(self.deliveries.pop(0), HAND_BACK)

    async def fill(self, jetstream: JetStream, consumer: str, most: int, seconds: float) -> None:
        self._expected = batch = max(1, min(most, self.pending))
        self.pending = 0
        self._is_complete.clear()
        began = time.monotonic()
        await jetstream.pull(consumer, self.subject, batch, seconds)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds + _RETRY_SECONDS):
                await self._is_complete.wait()
        if self._expected == batch:  # A pull that is refused at once must not be repeated at once.
            await asyncio.sleep(began + min(seconds, _RETRY_SECONDS) - time.monotonic())
