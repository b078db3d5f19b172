"""Keeps a queue's consumers on the bus in step with the triggers that the service has."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from rp_dag_client._http.transport import ApiError, Document
from rp_dag_client._triggers import consumers
from rp_dag_client._triggers.consumers import Consumer, Period, nanoseconds
from rp_dag_client._triggers.jetstream import JetStream, NoStreamError, StreamError

log = logging.getLogger("rp_dag_client")

# Events wait once the list of consumers is old, so a silent service must not hold up the next.
_FETCH_SECONDS = 3.0


class StreamConsumers:
    """`fetch` gives all the enabled triggers with their periods, whatever their scripts.

    It changes the bus only by an answer that it fetched after it listed the consumers. That
    answer is at least as new as any by which another member made one of them.
    """

    def __init__(
        self, queue: str, fetch: Callable[[], Awaitable[Document]], can_run: Callable[[str], bool]
    ) -> None:
        self.subjects: list[str] | None = None  # None until the bus has answered.
        self.chains: dict[str, list[Consumer]] = {}
        self.listed_at = float("-inf")
        self._queue, self._fetch, self._can_run = queue, fetch, can_run
        self._in_step: object = None  # The subjects and names when nothing was last left to do.
        self._had_no_stream = False
        self._superseded_at: dict[str, float] = {}
        self._handed_over_by: dict[str, int] = {}  # A sequence that is past each one's handover.

    @property
    def is_in_step(self) -> bool:
        return self._in_step is not None

    async def update(self, jetstream: JetStream, must_fetch: bool) -> None:
        if must_fetch:
            self._in_step = None
        while True:
            began = time.monotonic()
            try:
                self.subjects, last_sequence = await jetstream.describe()
            except NoStreamError:
                self.subjects, self.chains, self._had_no_stream = [], {}, True
                raise
            listed = await jetstream.consumers()
            found = self.subjects, {consumer.name for consumer in listed}
            try:
                if found != self._in_step:
                    if await self._change(jetstream, listed, self.subjects):
                        continue
                    self._in_step, self._had_no_stream = found, False
            except (ApiError, TimeoutError):
                pass  # The consumers that exist go on firing while the service is down.
            except StreamError:
                self.chains, self.listed_at = consumers.by_trigger(listed), began
                raise
            self.chains, self.listed_at = consumers.by_trigger(listed), began
            await self._retire(jetstream, began, last_sequence)
            return

    async def _change(
        self, jetstream: JetStream, listed: list[Consumer], subjects: list[str]
    ) -> bool:
        """Deletes the consumers that no trigger needs and makes the missing. True if it did any."""
        asked_at = time.monotonic_ns()
        async with asyncio.timeout(_FETCH_SECONDS if listed else None):
            answer = await self._fetch()
        periods = {
            trigger_id: [
                Period(trigger_id, each["revision"], each["topic"], nanoseconds(each["since"]))
                for each in own
            ]
            for trigger_id, own in answer["periods"].items()
        }
        wanted = {consumers.name_of(self._queue, each) for own in periods.values() for each in own}
        chains = consumers.by_trigger(consumer for consumer in listed if consumer.name in wanted)
        unwanted = [consumer for consumer in listed if consumer.name not in wanted]
        for consumer in unwanted:
            await jetstream.delete(consumer.name)
        ours = (item["id"] for item in answer["items"] if self._can_run(item["script"]))
        lacking = [consumers.missing(periods[id], chains.get(id, ()), subjects) for id in ours]
        if not any(lacking):
            return bool(unwanted)

        now = await jetstream.read_clock()
        elapsed = time.monotonic_ns() - asked_at
        ahead = consumers.clock_difference(nanoseconds(answer["now"]), now, elapsed)
        queue_began_at = min((consumer.created for consumer in listed), default=now)
        for own in filter(None, lacking):
            chain = chains.get(own[0].trigger_id)
            start = chain[-1].start if chain else 0
            if not chain and self._has_fired_before(own[0], ahead, queue_began_at):
                log.info("Trigger %s takes events from the stream from now on", own[0].trigger_id)
                own, start = own[-1:], now
            for period in own:
                start = max(start, min(period.since + ahead, now))
                await jetstream.create(consumers.config_of(self._queue, period, start, subjects))
        return True

    def _has_fired_before(self, first: Period, ahead: int, queue_began_at: int) -> bool:
        """From core NATS, or by a consumer that someone has deleted. Its past must not repeat."""
        name = consumers.name_of(self._queue, first)
        known = self.chains.get(first.trigger_id, ())
        return (
            self._had_no_stream
            or any(each.name == name or each.revision > first.revision for each in known)
            or consumers.predates_queue(first.since + ahead, queue_began_at)
        )

    async def _retire(self, jetstream: JetStream, listed_at: float, last_sequence: int) -> None:
        """Deletes a former topic's consumer once none of its trigger's has an event left for it."""
        now = time.monotonic()
        former = [consumer.name for chain in self.chains.values() for consumer in chain[:-1]]
        self._superseded_at = {name: self._superseded_at.get(name, now) for name in former}
        self._handed_over_by = {
            name: self._handed_over_by.get(name, last_sequence)
            for name, since in self._superseded_at.items()
            if listed_at > since + consumers.HANDOVER_SECONDS + 1
        }
        for chain in self.chains.values():
            for consumer in chain[:-1]:
                sequence = self._handed_over_by.get(consumer.name)
                if sequence is None or not all(each.has_finished(sequence) for each in chain):
                    break
                await jetstream.delete(consumer.name)
