"""Makes each firing a run: opens it around the program's callback, under an id of its own."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from contextvars import copy_context
from hashlib import sha256
from typing import Protocol

from rp_dag_client._shared.events import Event, Trigger
from rp_dag_client._triggers.callbacks import is_async


class Run(Protocol):
    """What a firing needs of the writer's `Run`. The cache does not import the writer."""

    @property
    def failed(self) -> bool: ...

    def __enter__(self) -> object: ...

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None: ...

    def wrap(self, function: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]: ...


class Log(Protocol):
    """What a firing needs of a `LogWriter`."""

    def run(
        self, workflow: str, params: object, *, trigger: Trigger, event: Event, id: str | None
    ) -> Run: ...

    def flush(self) -> bool: ...

    def checkpoint(self) -> Callable[[], bool]: ...


def run_id_for(event: Event, trigger_id: str, queue: str) -> str | None:
    """The same id at each delivery of a stream's event, and None for any other event.

    The time tells apart two streams that had one name. docs/runtimes.md has this rule too.
    """
    if event.stream is None or event.sequence is None:
        return None
    parts = event.stream, event.sequence, event.stored_at or 0, trigger_id, queue
    return "evt-" + sha256("\n".join(map(str, parts)).encode()).hexdigest()[:24]


class LoggedCallback:
    """`on_fire` is the program's callback inside a run. It is a coroutine function if that is."""

    def __init__(self, callback: Callable[[Trigger, Event], object], log: Log, queue: str) -> None:
        if not callable(getattr(log, "run", None)):
            raise TypeError("log is a LogWriter")
        self.log, self._callback, self._queue = log, callback, queue
        self.on_fire = self._fire_on_loop if is_async(callback) else self._fire

    def open(self, trigger: Trigger, event: Event, run_id: str | None) -> Run:
        return self.log.run(trigger.script, trigger.params, trigger=trigger, event=event, id=run_id)

    def call(self, run: Run, trigger: Trigger, event: Event) -> Awaitable[None] | None:
        """Calls back inside the run. If that gives an awaitable, the run lasts until it is done."""
        # In a context of its own, a run that outlasts this call is not current on this thread.
        return copy_context().run(self._call, run, trigger, event)

    def _fire(self, trigger: Trigger, event: Event) -> Awaitable[None] | None:
        run = self.open(trigger, event, run_id_for(event, trigger.id, self._queue))
        return self.call(run, trigger, event)

    async def _fire_on_loop(self, trigger: Trigger, event: Event) -> None:
        if rest := self._fire(trigger, event):
            await rest

    def _call(self, run: Run, trigger: Trigger, event: Event) -> Awaitable[None] | None:
        with ExitStack() as open_run:
            open_run.enter_context(run)
            if inspect.isawaitable(result := self._callback(trigger, event)):
                return run.wrap(_finish)(result, open_run.pop_all())
        return None


async def _finish(result: Awaitable[object], open_run: ExitStack) -> None:
    with open_run:
        await result
