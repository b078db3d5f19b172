"""Runs the program's callback on threads or an event loop, with a bound on what waits."""

import asyncio
import inspect
import logging
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._shared.losses import ENDED_A_RUN

log = logging.getLogger("rp_dag_client")

# About what Python needs beside the message's own bytes, so that empty events are bounded too.
_BYTES_PER_CALL = 2500
_BYTES_PER_TASK = 2500
_BYTES_PER_HEADER = 150
_WARN_EVERY_SECONDS = 60
_COROUTINES_AT_ONCE = 100

# For an event that a stream keeps. It is told at the firing's end whether the callback has run.
OnEnd = Callable[[bool], None] | None


class Failure(TypedDict):
    """A trigger's failed firings, as they are reported."""

    count: int
    error: str  # Only the last exception's type, since its text may quote a payload.
    lastAt: int


class Callbacks:
    def __init__(
        self, on_fire: Callable[[Trigger, Event], object], threads: int, max_bytes: int
    ) -> None:
        self.dropped = 0
        self.failures: dict[str, Failure] = {}
        self._on_fire, self._max_bytes = on_fire, max_bytes
        self._is_async = is_async(on_fire)
        self.at_once = _COROUTINES_AT_ONCE if self._is_async else threads
        self._this_thread = threading.local()
        self._threads = ThreadPoolExecutor(
            threads, "rp-dag trigger", lambda: setattr(self._this_thread, "is_worker", True)
        )
        self._loop: asyncio.AbstractEventLoop | None = None
        self._owns_loop = self._closed = False
        self._changed = threading.Condition()
        self._bytes = self._on_threads = self._on_loop = 0
        self._firings: Counter[int] = Counter()  # Those not yet ended, by the id() of their event.
        self._bytes_per_firing = _BYTES_PER_CALL + (_BYTES_PER_TASK if self._is_async else 0)
        self._warn_at = 0.0
        self._from_stream: dict[Future[bool], None] = {}  # Those on threads, oldest first.

    def use_running_loop(self) -> None:
        self._loop = _running_loop()

    def submit(self, trigger: Trigger, event: Event, on_end: OnEnd = None) -> None:
        """A firing with `on_end` is never dropped: its stream takes only what there is room for."""
        with self._changed:
            if not on_end and self._bytes and self._bytes + self._cost(event) > self._max_bytes:
                self._drop("the callbacks are too far behind")
            elif self._is_async:
                self._start_on_loop(trigger, event, on_end, partial(self._call, trigger, event))
            else:
                self._start_on_thread(trigger, event, on_end)

    def hand_back(self) -> None:
        """Cancels the firings from a stream that have not begun."""
        with self._changed:
            for outcome in list(self._from_stream):
                outcome.cancel()

    def wait(self, deadline: float | None = None) -> None:
        """Until every callback has ended, unless that takes the caller's thread or loop."""
        with self._changed:
            while not self._is_in_callback() and (self._on_threads or self._can_wait_for_loop()):
                if deadline is not None and time.monotonic() >= deadline:
                    break
                self._changed.wait(0.05)  # Nothing signals that the program's loop has stopped.

    def close(self, deadline: float | None) -> bool:
        """Whether every callback has ended. Those still waiting at the deadline are dropped."""
        with self._changed:
            self.wait(deadline)
            self._closed, before = True, self.dropped
            self._stop_own_loop_if_idle()
        self._threads.shutdown(wait=False, cancel_futures=not self._is_in_callback())
        if self.dropped > before:
            log.warning("Closed with %d events not handled", self.dropped - before)
        return not (self._on_threads or self._on_loop or self.dropped > before)

    def _is_in_callback(self) -> bool:
        return hasattr(self._this_thread, "is_worker")

    def _can_wait_for_loop(self) -> bool:
        if not (self._on_loop and self._loop) or self._loop is _running_loop():
            return False
        return self._owns_loop or self._loop.is_running()

    def _cost(self, event: Event) -> int:
        """What one more firing adds. The firings of one event share its bytes."""
        return self._bytes_per_firing + (0 if id(event) in self._firings else _size(event))

    def _hold(self, event: Event) -> None:
        self._bytes += self._cost(event)
        self._firings[id(event)] += 1

    def _release(self, event: Event) -> None:
        self._firings[id(event)] -= 1
        if not self._firings[id(event)]:
            del self._firings[id(event)]
        self._bytes -= self._cost(event)

    def _call(self, trigger: Trigger, event: Event) -> Any:
        return self._on_fire(own_copy(trigger), replace(event, headers={**event.headers}))

    def _call_on_thread(self, trigger: Trigger, event: Event, on_end: OnEnd) -> bool:
        """True if the firing goes on, on the loop."""
        if not inspect.isawaitable(result := self._call(trigger, event)):
            return False
        with self._changed:
            self._start_on_loop(trigger, event, on_end, lambda: result)
        return True

    def _start_on_thread(self, trigger: Trigger, event: Event, on_end: OnEnd) -> None:
        try:
            outcome = self._threads.submit(self._call_on_thread, trigger, event, on_end)
        except RuntimeError:
            self._drop("the cache is closed, or the program is ending", on_end)
        else:
            self._hold(event)
            self._on_threads += 1
            if on_end:
                self._from_stream[outcome] = None
            outcome.add_done_callback(partial(self._ended, trigger, event, on_end, False))

    def _start_on_loop(
        self, trigger: Trigger, event: Event, on_end: OnEnd, call: Callable[[], Awaitable[object]]
    ) -> None:
        if self._loop is None:
            # It has its own loop: on the bus's, a coroutine that blocks would hold up edits.
            self._loop, self._owns_loop = asyncio.new_event_loop(), True
            name = "rp-dag trigger loop"
            threading.Thread(target=_run, args=[self._loop], name=name, daemon=True).start()
        coroutine = _await(call)
        try:
            outcome = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        except RuntimeError:
            coroutine.close()
            self._drop("the event loop that started the cache is closed", on_end)
        else:
            self._hold(event)
            self._on_loop += 1
            outcome.add_done_callback(partial(self._ended, trigger, event, on_end, True))

    def _ended(
        self, trigger: Trigger, event: Event, on_end: OnEnd, on_loop: bool, outcome: Future[Any]
    ) -> None:
        has_run = not outcome.cancelled()
        if error := outcome.exception() if has_run else None:
            self._failed(trigger, error)
        goes_on = has_run and not error and outcome.result()
        if on_end and not goes_on:
            on_end(has_run)
        with self._changed:
            self._from_stream.pop(outcome, None)
            self._release(event)
            if on_loop:
                self._on_loop -= 1
            else:
                self._on_threads -= 1
                self.dropped += not (has_run or on_end)
            if not (self._on_threads or self._on_loop):
                self._changed.notify_all()
            self._stop_own_loop_if_idle()

    def _failed(self, trigger: Trigger, error: BaseException) -> None:
        log.error("A trigger's callback failed: %r (%s)", trigger.name, trigger.id, exc_info=error)
        if vars(error).pop(ENDED_A_RUN, False):
            return
        with self._changed:
            earlier = self.failures.get(trigger.id)
            self.failures[trigger.id] = Failure(
                count=earlier["count"] + 1 if earlier else 1,
                error=type(error).__name__,
                lastAt=int(time.time() * 1000),
            )

    def _stop_own_loop_if_idle(self) -> None:
        idle = not (self._on_threads or self._on_loop)
        if self._closed and idle and self._owns_loop and self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._owns_loop = False

    def _drop(self, reason: str, on_end: OnEnd = None) -> None:
        if on_end:
            on_end(False)
            return
        self.dropped += 1
        if time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + _WARN_EVERY_SECONDS
            log.warning("Dropping events, %d so far: %s", self.dropped, reason)


def is_async(function: Callable[..., object]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def own_copy(trigger: Trigger) -> Trigger:
    """A trigger whose params the program may change."""
    return replace(trigger, params=deepcopy(trigger.params))


def _size(event: Event) -> int:
    headers = sum(len(k) + len(v) + _BYTES_PER_HEADER for k, v in event.headers.items())
    return len(event.topic) + len(event.data) + headers


async def _await(call: Callable[[], Awaitable[object]]) -> None:
    await call()


def _run(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
