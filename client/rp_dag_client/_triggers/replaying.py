"""Runs a trigger's callback again for a logged run, as a new attempt of that run."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from rp_dag_client._http.client import Client
from rp_dag_client._http.transport import ApiError, Document
from rp_dag_client._shared.events import Event, Trigger, trigger_from
from rp_dag_client._triggers.firings import LoggedCallback

log = logging.getLogger("rp_dag_client")

_BUS_SECONDS = 5
_EPOCH = datetime.fromtimestamp(0, UTC)

_Result = TypeVar("_Result")


class ReplayError(Exception):
    """A run cannot be replayed, for the reason given. The callback was not called."""


def replay(
    run_id: str,
    callback: LoggedCallback | None,
    api: Client,
    bus_urls: list[str],
    can_run: Callable[[str], bool],
) -> bool:
    try:
        if callback is None:
            raise ReplayError("the cache needs a callback and a log: TriggerCache(f, log=log)")
        logged = _ended_run(api, run_id)
        trigger = _trigger_now(api, logged, can_run)
        event = _event_of(logged, bus_urls)
    except ReplayError as reason:
        raise ReplayError(f"Run {run_id!r} cannot be replayed: {reason}") from reason.__cause__
    run = callback.open(trigger, event, run_id)
    try:
        if rest := callback.call(run, trigger, event):
            _wait_for(rest)
    except Exception:
        log.exception("The replay of run %r failed", run_id)
    callback.log.flush()  # The caller may look at the run next.
    return not run.failed


def _ended_run(api: Client, run_id: str) -> Document:
    try:
        run = api.run(run_id)
    except ApiError as error:
        what = "the token may not read it" if error.status in (401, 403) else "it cannot be read"
        raise ReplayError(f"{what} ({error})") from error
    if run["status"] == "running":
        raise ReplayError("it is still running")
    return run


def _trigger_now(api: Client, run: Document, can_run: Callable[[str], bool]) -> Trigger:
    if not (fired_by := _object(run, "trigger").get("id")):
        parent = run.get("parentExecutionId")
        raise ReplayError(f"it is a child of run {parent!r}" if parent else "no trigger fired it")
    try:
        item = api.trigger(fired_by)
    except ApiError as error:
        what = "is gone" if error.status in (404, 410) else "cannot be read"
        raise ReplayError(f"its trigger {what} ({error})") from error
    if not item["enabled"]:
        raise ReplayError(f"its trigger {item['name']!r} is disabled")
    if not can_run(item["script"]):
        raise ReplayError(f"its trigger's script {item['script']!r} is not in the cache's scripts")
    return trigger_from(item)


def _event_of(run: Document, bus_urls: list[str]) -> Event:
    cause, copy = _object(run, "cause"), _object(run, "event")
    if not (copy and cause.get("topic")):
        raise ReplayError("it was logged without its event")
    no_original = "the event came through no stream"
    if cause.get("stream"):
        try:
            return _wait_for(_from_stream(bus_urls, cause, copy))
        except ReplayError as reason:
            no_original = str(reason)
    if copy.get("exact") is not True:
        raise ReplayError(f"the logged copy of its event was masked or cut, and {no_original}")
    try:
        text = copy["text" if copy["format"] == "json" else "data"]
        body = text.encode("latin-1" if copy["format"] == "binary" else "utf-8")
        place = cause.get("stream"), cause.get("sequence"), copy.get("storedAt")
        return Event(cause["topic"], body, dict(copy["headers"]), *place)
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise ReplayError("the logged copy of its event is not in the documented form") from error


async def _from_stream(
    bus_urls: list[str], cause: Mapping[str, Any], copy: Mapping[str, Any]
) -> Event:
    # The import is late, so that programs that only call the API start without nats.
    from nats.aio.client import Client as Bus
    from nats.js.errors import NotFoundError

    from rp_dag_client.bus_urls import connect_options

    async def ignore(error: Exception) -> None:
        """The call that fails says so."""

    stream, sequence, bus = cause["stream"], cause.get("sequence"), Bus()
    gone = ReplayError(f"the stream {stream} no longer holds the event")
    try:
        async with asyncio.timeout(_BUS_SECONDS):
            await bus.connect(
                **connect_options(bus_urls),
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                error_cb=ignore,
            )
            try:
                message = await bus.jsm().get_msg(stream, sequence)
            finally:
                await bus.close()
    except NotFoundError:
        raise gone from None
    except Exception as error:
        raise ReplayError(f"the stream {stream} cannot be read ({error!r})") from error
    # A stream that was made again has other events under the same numbers.
    stored_at = ((message.time or _EPOCH) - _EPOCH) // timedelta(milliseconds=1)
    body = message.data or b""
    if (stored_at, len(body)) != (copy.get("storedAt"), copy.get("size")):
        raise gone
    return Event(message.subject or "", body, message.headers or {}, stream, sequence, stored_at)


def _object(run: Document, name: str) -> Mapping[str, Any]:
    """Another runtime may use the name for a value of any shape."""
    return value if isinstance(value := run.get(name), dict) else {}


def _wait_for(awaitable: Awaitable[_Result]) -> _Result:
    """On a thread of its own, since the caller's may be running an event loop."""

    async def result() -> _Result:
        return await awaitable

    with ThreadPoolExecutor(1, "rp-dag replay") as thread:
        return thread.submit(asyncio.run, result()).result()
