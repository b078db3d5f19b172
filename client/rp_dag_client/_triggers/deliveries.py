"""The events that a runtime has taken from a stream, from their delivery to their answer."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from nats.aio.msg import Msg

from rp_dag_client._shared.events import Event
from rp_dag_client._triggers import consumers
from rp_dag_client._triggers.connection import Connection

ACK, HAND_BACK, GIVE_UP, _KEEP_ALIVE = b"+ACK", b"-NAK", b"+TERM", b"+WPI"

# It gives a function that says whether all that is recorded by now would survive a kill.
Checkpoint = Callable[[], Callable[[], bool]]

_POSTPONE_SECONDS = 30.0
_TICK_SECONDS = 0.05
_AHEAD_SECONDS = 0.25
_MOST_AHEAD = 1000
_REMEMBERED = 50_000


@dataclass(slots=True)
class Delivery:
    key: tuple[str, int, int]  # The consumer, the sequence, and when the stream stored the event.
    reply: str
    event: Event
    count: int  # 1 for the event's first delivery.
    pending: int  # How many events wait behind it.

    @property
    def stored_at(self) -> int:
        return self.key[2]


class Deliveries:
    """Keeps each delivery alive until it is answered. It outlives a connection, as callbacks do.

    Only `ended` may be called from another thread than the bus's.
    """

    def __init__(self, at_once: int, max_bytes: int, checkpoint: Checkpoint | None) -> None:
        self._at_once, self._max_bytes, self._checkpoint = at_once, max_bytes, checkpoint
        self._held: dict[tuple[str, int, int], Delivery] = {}
        # A bus that crashes forgets its last acknowledgements, and delivers those events again.
        self._answered: OrderedDict[tuple[str, int, int], None] = OrderedDict()
        self._outbox: list[tuple[str, bytes]] = []
        self._ended: deque[tuple[Delivery, bool]] = deque()
        self._postponed: deque[tuple[list[Delivery], bytes, Callable[[], bool], float]] = deque()
        self._recent_ends: deque[float] = deque(maxlen=_MOST_AHEAD)
        self._firing = self._bytes = 0
        self._has_news, self._has_room = asyncio.Event(), asyncio.Event()
        self._is_woken = False
        self._to_hand_back: list[Delivery] | None = None  # A list while hand-backs must wait.
        self._loop: asyncio.AbstractEventLoop | None = None

    def __len__(self) -> int:
        return len(self._held) + len(self._outbox)

    def __contains__(self, delivery: Delivery) -> bool:
        return delivery.key in self._held

    def receive(self, message: Msg) -> Delivery | None:
        """None for an event that this runtime is already firing, or has fired."""
        # The subject is $JS.ACK, perhaps a domain and an account, and then these fields.
        parts = message.reply.split(".")
        fields = parts[2:] if len(parts) == 9 else parts[4:11]
        stream, consumer, count, sequence, _, stored_at, pending = fields
        key = consumer, int(sequence), int(stored_at)
        if key in self._answered:
            self._send(message.reply, ACK)
        elif key in self._held:
            self._held[key].reply = message.reply
        else:
            headers = message.headers or {}
            event = Event(message.subject, message.data, headers, stream, key[1], key[2] // 10**6)
            self._held[key] = Delivery(key, message.reply, event, int(count), int(pending))
            return self._held[key]
        return None

    def answer(self, delivery: Delivery, answer: bytes) -> None:
        if answer == HAND_BACK and self._to_hand_back is not None:
            self._to_hand_back.append(delivery)
            return
        del self._held[delivery.key]
        self._send(delivery.reply, answer)
        if answer != HAND_BACK:
            self._answered[delivery.key] = None
            if len(self._answered) > _REMEMBERED:
                self._answered.popitem(last=False)

    def delay_hand_backs(self) -> None:
        """While this runtime still has a pull open, the bus would send them straight back to it."""
        self._to_hand_back = self._to_hand_back or []

    def resume_hand_backs(self) -> None:
        delayed, self._to_hand_back = self._to_hand_back or [], None
        for delivery in delayed:
            self.answer(delivery, HAND_BACK)

    def answer_once_recorded(
        self, deliveries: list[Delivery], answer: bytes, checkpoint: Checkpoint | None
    ) -> None:
        is_safe = checkpoint() if checkpoint else lambda: True
        self._postponed.append((deliveries, answer, is_safe, time.monotonic() + _POSTPONE_SECONDS))
        self._has_news.set()

    def began(self, delivery: Delivery) -> None:
        self._loop = asyncio.get_running_loop()
        self._firing += 1
        self._bytes += len(delivery.event.data)

    def ended(self, delivery: Delivery, has_run: bool) -> None:
        self._ended.append((delivery, has_run))
        if self._loop and not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # The cache has closed, so the bus will deliver it again.
                self._loop.call_soon_threadsafe(self._collect)

    async def room(self, largest_event: int) -> int:
        """Waits until the runtime is not full, and says how many more events it can take.

        Beyond those that can run at once, it takes as many as it has just shown that it will
        soon reach. So slow callbacks leave the events to the other members of the queue.
        """
        while True:
            ends, long_ago = self._recent_ends, time.monotonic() - _AHEAD_SECONDS
            while ends and ends[0] < long_ago:
                ends.popleft()
            free = self._at_once + len(ends) - self._firing
            if free > 0 and self._bytes < self._max_bytes:
                return min(free, max(1, (self._max_bytes - self._bytes) // largest_event))
            self._has_room.clear()
            await self._has_room.wait()

    async def keep_answering(self, connection: Connection) -> None:
        keep_alive_at = 0.0
        while True:
            self._has_news.clear()
            self._answer_postponed()
            if time.monotonic() >= keep_alive_at:
                keep_alive_at = time.monotonic() + consumers.ACK_WAIT_SECONDS / 6
                self._outbox += [(each.reply, _KEEP_ALIVE) for each in self._held.values()]
            sending = self._outbox.copy()
            for reply, answer in sending:
                await connection.publish(reply, answer)
            del self._outbox[: len(sending)]
            pause = _TICK_SECONDS if self._postponed else keep_alive_at - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._has_news.wait()

    def _collect(self) -> None:
        self._is_woken, finished, now = False, [], time.monotonic()
        for _ in range(len(self._ended)):
            delivery, has_run = self._ended.popleft()
            self._firing -= 1
            self._bytes -= len(delivery.event.data)
            if has_run:
                finished.append(delivery)
                self._recent_ends.append(now)
            else:
                self.answer(delivery, HAND_BACK)
        for delivery in finished:
            delivery.event = Event(delivery.event.topic, b"")  # Its body no longer counts as held.
        self.answer_once_recorded(finished, ACK, self._checkpoint)
        self._has_room.set()

    def _answer_postponed(self) -> None:
        """In a long outage, a lost record is better than work that is done twice."""
        while self._postponed:
            finished, answer, is_safe, deadline = self._postponed[0]
            if not is_safe() and time.monotonic() < deadline:
                return
            self._postponed.popleft()
            for delivery in finished:
                self.answer(delivery, answer)

    def _send(self, reply: str, answer: bytes) -> None:
        self._outbox.append((reply, answer))
        self._has_news.set()
