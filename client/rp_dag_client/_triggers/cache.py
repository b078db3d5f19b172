"""The trigger cache: the enabled triggers in memory, and a callback when one fires."""

import asyncio
import json
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from rp_dag_client._http.client import Client
from rp_dag_client._http.transport import ApiError, Document, Token
from rp_dag_client._shared import sigterm
from rp_dag_client._shared.chains import hops_of
from rp_dag_client._shared.events import Event, Trigger, trigger_from
from rp_dag_client._shared.losses import lost_entries
from rp_dag_client._triggers.callbacks import Callbacks, Failure, OnEnd, own_copy
from rp_dag_client._triggers.firings import Log, LoggedCallback
from rp_dag_client._triggers.replaying import replay
from rp_dag_client._triggers.reporter import MAX_NAME_LENGTH, Reporter, default_name
from rp_dag_client._triggers.topics import fires

if TYPE_CHECKING:
    from rp_dag_client._triggers.stream import Stream
    from rp_dag_client._triggers.subscriptions import Subscriptions

log = logging.getLogger("rp_dag_client")

_RETRY_SECONDS = 1.0
# How long `close` waits for a bus or a service that does not answer.
_LEAVE_BUS_SECONDS = 5.0
_LEAVE_LIST_SECONDS = 2.0
_NEEDS_QUEUE = "A stream needs a queue: its name is how a runtime finds its place after a restart"


class TriggerCache:
    """Follows the enabled triggers, and calls `on_fire(trigger, event)` once for each that fires.

    A plain function runs on one of `threads` threads. A coroutine runs on the event loop that
    called `start`, if there was one. Replicas that share a `queue` name share the events.
    With `log`, each firing is a run of that writer, and is the callback's `current_run()`.
    With `stream`, the queue takes its events from that JetStream stream, and loses none.
    `bus_url`, `url` and `token` default to RP_DAG_BUS_URL, RP_DAG_URL and RP_DAG_TOKEN, and
    `stream` to RP_DAG_BUS_STREAM.
    With `scripts`, it holds and fires only the triggers that have one of them, and reports that.
    Without a bus nothing fires, and `matching` follows edits every `refresh_seconds`.

    An event is dropped while those not yet handled hold `max_bytes`, and held back when
    `max_hops` runs in a row have led to it. The service is told of both, and of callbacks
    that raise, under `name`. `leave_on_sigterm` makes SIGTERM wait until that name is off the
    service's list of runtimes, unless the program handles the signal itself.
    """

    def __init__(
        self,
        on_fire: Callable[[Trigger, Event], object] | None = None,
        *,
        log: Log | None = None,
        bus_url: str | None = None,
        url: str | None = None,
        token: Token | None = None,
        queue: str | None = None,
        stream: str | None = None,
        scripts: Iterable[str] | None = None,
        refresh_seconds: float = 30.0,
        threads: int = 8,
        name: str | None = None,
        max_hops: int | None = 16,
        max_bytes: int = 128 * 2**20,
        leave_on_sigterm: bool = True,
    ) -> None:
        if name and (len(name) > MAX_NAME_LENGTH or not name.isprintable()):
            raise ValueError(f"A runtime's name is up to {MAX_NAME_LENGTH} printable characters")
        if max_hops is not None and max_hops < 1:
            raise ValueError("max_hops is at least 1, or None for no limit")
        if stream and not queue:
            raise ValueError(_NEEDS_QUEUE)
        self._scripts = None if scripts is None else frozenset(scripts)
        if isinstance(scripts, str) or not all(isinstance(s, str) for s in self._scripts or ()):
            raise TypeError("scripts is a collection of texts, such as ['workflows/a.js']")
        self.name = name or default_name()
        self._refresh_seconds, self._max_hops = refresh_seconds, max_hops
        self._leave_on_sigterm = leave_on_sigterm
        self._queue = queue if queue and on_fire else None
        self._stream_name = os.environ.get("RP_DAG_BUS_STREAM") if stream is None else stream
        self._stream: Stream | None = None
        self._max_bytes = max_bytes
        self._triggers: list[Trigger] = []
        self._by_id: dict[str, Trigger] = {}
        self._subscribed: Document | None = None
        self._held_back: dict[str, int] = {}
        self._logged = LoggedCallback(on_fire, log, queue or self.name) if on_fire and log else None
        on_fire = self._logged.on_fire if self._logged else on_fire
        self._callbacks = Callbacks(on_fire, threads, max_bytes) if on_fire else None
        self._stale, self._answered, self._closing = asyncio.Event(), threading.Event(), False
        self._has_left_bus, self._fetching = threading.Event(), asyncio.Lock()
        self._prepare(bus_url, url, token)

    @staticmethod
    def in_memory(
        on_fire: Callable[[Trigger, Event], object] | None = None,
        triggers: Iterable[Trigger | Mapping[str, Any]] = (),
        **options: Any,
    ) -> "InMemoryTriggerCache":
        """For tests, with `publish` in place of a bus. A trigger needs a topic and a script."""
        return InMemoryTriggerCache(on_fire, triggers, **options)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        self.start(wait=0)
        await asyncio.to_thread(self._answered.wait, 5.0)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.close)

    @property
    def revision(self) -> int | None:
        """The latest revision whose enabled triggers were all subscribed."""
        return self._subscribed["revision"] if self._subscribed else None

    @property
    def denied(self) -> list[str]:
        """The topics that the bus does not let this runtime subscribe to."""
        return list(self._bus.denied)

    @property
    def left_out(self) -> list[str]:
        """The ids of the triggers for which the bus's `max_subscriptions` leaves no room."""
        return list(self._bus.left_out)

    @property
    def failed_firings(self) -> dict[str, int]:
        """How often the callback has raised for each trigger, by the trigger's id."""
        return {trigger_id: failure["count"] for trigger_id, failure in self._failures().items()}

    @property
    def held_back(self) -> dict[str, int]:
        """How often `max_hops` has kept each trigger from firing, by the trigger's id."""
        return self._held_back.copy()

    @property
    def dropped_events(self) -> int:
        """How many firings never reached the callback."""
        return self._callbacks.dropped if self._callbacks else 0

    @property
    def disconnections(self) -> int:
        """How often it has lost the bus, and with it any events that were on their way."""
        return self._bus.disconnections

    @property
    def stream_error(self) -> str | None:
        """Why it cannot take events from its `stream`, or None if it can."""
        return self._stream.error if self._stream else None

    def start(self, wait: float = 5.0) -> bool:
        """Whether it had loaded and subscribed within `wait` seconds. It keeps trying anyway."""
        if self._stream_name and self._callbacks and not self._queue:
            raise ValueError(f"RP_DAG_BUS_STREAM is set. {_NEEDS_QUEUE}")
        if self._thread.ident is None:
            if self._callbacks:
                self._callbacks.use_running_loop()
            # They are made here, so that a cache that only replays has nothing to close.
            self._loop = asyncio.new_event_loop()
            self._task = self._loop.create_task(self._follow())
            self._reporter.start()
            self._thread.start()
            if self._leave_on_sigterm:
                sigterm.register(self, self._on_sigterm)
        elif self._closing:
            raise RuntimeError("A closed TriggerCache cannot start again: make a new one")
        has_answered = self._answered.wait(wait)
        return has_answered and not (self._bus.denied or self._bus.left_out or self.stream_error)

    def close(self, timeout: float | None = None) -> bool:
        """Stop listening, and wait for the callbacks of every event received.

        After `timeout` seconds those not yet begun are dropped. Returns whether all have ended.
        Events from a stream that have not begun go back to it at once.
        """
        deadline = None if timeout is None else time.monotonic() + timeout

        def at_most(seconds: float) -> float:
            return seconds if deadline is None else min(seconds, deadline - time.monotonic())

        if self._thread.is_alive():
            self._stop_listening()
            self._has_left_bus.wait(at_most(_LEAVE_BUS_SECONDS))
        self._reporter.leave()
        ended = self._callbacks.close(deadline) if self._callbacks else True
        self._wait_for_acknowledgements(at_most(_LEAVE_BUS_SECONDS))
        self._reporter.join(at_most(_LEAVE_LIST_SECONDS))
        sigterm.unregister(self)
        return ended

    def matching(self, topic: str) -> list[Trigger]:
        return [own_copy(trigger) for trigger in self._triggers if fires(trigger.topic, topic)]

    def replay(self, run_id: str) -> bool:
        """Run the callback again here, as a new attempt of that run. Returns whether it succeeded.

        It needs `log`, and no `start`. It raises ReplayError, with the reason, if it cannot begin.
        """
        return replay(run_id, self._logged, self._api, self._bus_urls, self._can_run)

    def _stop_listening(self) -> None:
        if not self._closing:
            self._closing = True
            self._loop.call_soon_threadsafe(self._task.cancel)

    def _on_sigterm(self) -> Callable[[], None]:
        """It takes no more events while the writers flush, so its queue's other members do."""
        deadline = time.monotonic() + _LEAVE_LIST_SECONDS
        if self._thread.is_alive():
            self._stop_listening()
        self._reporter.leave()

        def wait() -> None:
            self._wait_for_acknowledgements(deadline - time.monotonic())
            self._reporter.join(deadline - time.monotonic())

        return wait

    def _wait_for_acknowledgements(self, seconds: float) -> None:
        if self._stream and self._thread.is_alive():
            self._thread.join(seconds)

    def _prepare(self, bus_url: str | None, url: str | None, token: Token | None) -> None:
        urls = bus_url or os.environ.get("RP_DAG_BUS_URL", "")
        bus_urls = [part.strip() for part in urls.split(",") if part.strip()]
        if self._callbacks and not bus_urls:
            raise ValueError("Triggers fire from the bus: give bus_url, or set RP_DAG_BUS_URL")
        self._api, self._bus_urls = Client(url, token, timeout=10, retries=0), bus_urls
        self._reporter = Reporter(self._api, self.name, self._refresh_seconds, self._report)
        if self._stream_name and self._queue and self._callbacks:
            self._stream = self._new_stream(self._stream_name, self._queue, self._callbacks.at_once)
        self._bus = self._subscriptions(bus_urls)
        self._thread = threading.Thread(target=self._work, name="rp-dag triggers", daemon=True)

    def _subscriptions(self, bus_urls: list[str]) -> "Subscriptions":
        # The import is late, so that programs that only call the API start without nats.
        from rp_dag_client._triggers.subscriptions import Subscriptions

        apart = self._queue is not None and self._scripts is not None
        return Subscriptions(
            bus_urls,
            self._queue,
            self._stale.set,
            self._fire_from_core,
            apart=apart,
            beside_stream=self._stream is not None,
        )

    def _new_stream(self, name: str, queue: str, at_once: int) -> "Stream":
        from rp_dag_client._triggers.deliveries import Deliveries
        from rp_dag_client._triggers.stream import Stream
        from rp_dag_client._triggers.stream_consumers import StreamConsumers

        if re.search(r"[\s.*>/\\]", name) or not name.isprintable():
            raise ValueError(f"{name!r} is not a stream's name, such as SHOP")
        checkpoint = self._logged.log.checkpoint if self._logged else None
        return Stream(
            name,
            queue,
            self._bus_urls,
            StreamConsumers(queue, partial(self._fetch, None, periods=True), self._can_run),
            Deliveries(at_once, self._max_bytes, checkpoint),
            triggers=lambda: self._by_id,
            fire=self._fire_one,
            on_change=self._stale.set,
            report_now=self._reporter.checkpoint,
        )

    def _work(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)
        self._has_left_bus.set()
        self._loop.close()

    async def _follow(self) -> None:
        async with self._stream or nullcontext():
            async with self._bus:
                try:
                    await self._keep_refreshing()
                finally:
                    if self._stream and self._callbacks:
                        self._stream.stop_pulling()
                        self._callbacks.hand_back()
            self._has_left_bus.set()

    async def _keep_refreshing(self) -> None:
        answer, failing = None, False
        while True:
            self._stale.clear()
            try:
                answer, failing = await self._fetch(answer), False
            except ApiError as error:
                if not failing:
                    log.warning("Keeping the triggers that are known: %s", error)
                failing = True
            if answer:
                triggers = self._triggers if self._callbacks else []
                if self._stream:
                    await self._stream.catch_up()
                    triggers = self._stream.not_durable()
                self._bus.listen_to(triggers, partial(self._bus_answered, answer))
            pause = min(_RETRY_SECONDS, self._refresh_seconds)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause if failing else self._refresh_seconds):
                    await self._stale.wait()

    async def _fetch(self, held: Document | None, **query: object) -> Document:
        async with self._fetching:  # One at a time, so that an older answer never comes last.
            answer = await asyncio.to_thread(self._api.triggers, held, enabled=True, **query)
        if answer is not held:
            items = [item for item in answer["items"] if self._can_run(item["script"])]
            if hidden := [item["name"] for item in items if item.get("paramsHidden")]:
                log.warning("Not firing %r: the token does not see their params", hidden)
            self._triggers = [trigger_from(item) for item in items if not item.get("paramsHidden")]
            self._by_id = {trigger.id: trigger for trigger in self._triggers}
        return answer

    def _can_run(self, script: str) -> bool:
        # Others are not subscribed to at all: in a queue group that would take their events.
        return self._scripts is None or script in self._scripts

    def _bus_answered(self, answer: Document, took_all: bool) -> None:
        if took_all and (not self._stream or self._stream.is_ready):
            self._subscribed = answer
        self._answered.set()
        self._reporter.check_now()

    def _fire_from_core(self, triggers: list[Trigger], event: Event) -> None:
        if not (self._stream and self._stream.holds(event.topic)):
            for trigger in triggers:
                self._fire_one(trigger, event)

    def _fire_one(self, trigger: Trigger, event: Event, on_end: OnEnd = None) -> None:
        if self._max_hops is not None and hops_of(event.headers) >= self._max_hops:
            self._hold_back(trigger)
            if on_end:
                on_end(True)
        elif self._callbacks:
            self._callbacks.submit(trigger, event, on_end)

    def _failures(self) -> dict[str, Failure]:
        return self._callbacks.failures.copy() if self._callbacks else {}

    def _hold_back(self, trigger: Trigger) -> None:
        if trigger.id not in self._held_back:
            log.warning(
                "Held back trigger %r (%s): %s runs in a row led to its event, which may be a loop",
                *(trigger.name, trigger.id, self._max_hops),
            )
        self._held_back[trigger.id] = self._held_back.get(trigger.id, 0) + 1

    def _report(self) -> dict[str, Any]:
        subscribed = self._subscribed
        return {
            "revision": subscribed["revision"] if subscribed else None,
            "hash": subscribed["hash"] if subscribed else None,
            "bus": self._bus.state,
            "queue": self._queue,
            "scripts": None if self._scripts is None else sorted(self._scripts),
            "denied": self.denied,
            "leftOut": self.left_out,
            "failedFirings": self._failures(),
            "heldBack": self.held_back,
            "droppedEvents": self.dropped_events,
            "disconnections": self.disconnections,
            "droppedEntries": lost_entries(),
            **(self._stream.report() if self._stream else {}),
        }


class InMemoryTriggerCache(TriggerCache):
    """What `TriggerCache.in_memory` gives."""

    def __init__(
        self,
        on_fire: Callable[[Trigger, Event], object] | None,
        triggers: Iterable[Trigger | Mapping[str, Any]],
        **options: Any,
    ) -> None:
        super().__init__(on_fire, **options)
        for number, given in enumerate(triggers, 1):
            defaults = {"id": f"trigger-{number}", "name": f"Trigger {number}", "revision": 1}
            item = {**defaults, **(vars(given) if isinstance(given, Trigger) else given)}
            if item.get("enabled", True) and self._can_run(item["script"]):
                self._triggers.append(trigger_from(item))

    def publish(
        self, topic: str, data: object = b"", headers: Mapping[str, str] | None = None
    ) -> list[Trigger]:
        """Fire the triggers that match, wait for their callbacks, and give those triggers.

        `data` is bytes, or a value to send as JSON. On the callbacks' loop it cannot wait.
        """
        body = data if isinstance(data, bytes) else json.dumps(data).encode()
        matched = self.matching(topic)
        self._fire_from_core(matched, Event(topic, body, dict(headers or {})))
        if self._callbacks:
            self._callbacks.wait()
        return matched

    def start(self, wait: float = 5.0) -> bool:
        if self._callbacks and not self._answered.is_set():
            self._callbacks.use_running_loop()
        self._answered.set()
        return True

    def close(self, timeout: float | None = None) -> bool:
        deadline = None if timeout is None else time.monotonic() + timeout
        return self._callbacks.close(deadline) if self._callbacks else True

    def replay(self, run_id: str) -> bool:
        raise NotImplementedError("An in-memory cache has no log to read: call publish again")

    def _prepare(self, *addresses: object) -> None:
        self._bus = self._subscriptions([])
