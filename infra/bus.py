"""Announcing trigger edits on NATS, from a thread of its own so that no edit waits for it."""

import asyncio
import logging
import threading
from contextlib import suppress

from nats.aio.client import Client
from nats.errors import Error as NatsError

from domain.errors import SetupError, UnavailableError
from domain.triggers.topics import CHANGES_TOPIC
from infra.db.trigger_store import TriggerStore
from projections.triggers.announcements import Announcement, RewindWatch, missed_announcement

# The service and the client must read a bus URL alike. The client cannot import the service,
# since it installs alone, so the one reader lives there.
from rp_dag_client.bus_urls import BusUrlError, connect_options

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 2
_RETRY_SECONDS = 0.5
_IDLE_CHECK_SECONDS = 1.0


def check_bus_urls(urls: list[str]) -> None:
    try:
        connect_options(urls)
    except BusUrlError as error:
        raise SetupError(str(error)) from None


class Bus:
    """The bus reconnects by itself, since nats-py would report buffered messages as sent."""

    def __init__(self, urls: list[str], events: TriggerStore) -> None:
        self.connected = False
        self._urls = urls
        self._events = events
        self._rewinds = RewindWatch(events)
        self._outbox: asyncio.Queue[Announcement] = asyncio.Queue()
        self._last_fault: str | None = None
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._keep_announcing())
        self._thread = threading.Thread(target=self._run, name="bus", daemon=True)
        self._thread.start()

    def announce(self, revision: int, trigger_ids: list[str]) -> None:
        self._loop.call_soon_threadsafe(
            self._outbox.put_nowait, Announcement(revision, trigger_ids)
        )

    def check(self) -> None:
        if not self.connected:
            raise UnavailableError("bus", self._last_fault or "not connected yet")

    def close(self) -> None:
        if self.connected:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self._outbox.join(), self._loop).result(1)
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(1)

    def _run(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _keep_announcing(self) -> None:
        while True:
            client = Client()
            try:
                await self._connect(client)
                await self._announce_on(client)
            except (NatsError, OSError, UnavailableError, BusUrlError) as error:
                fault = str(error) or type(error).__name__
                if fault != self._last_fault:
                    log.warning("Announcements wait for the bus: %s", fault)
                self._last_fault = fault
            except Exception:
                log.exception("Announcing failed")
            finally:
                self.connected = False
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), 0.5)
            self._discard_outbox()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _connect(self, client: Client) -> None:
        async def ignore(_: Exception) -> None:
            """Errors that matter are also raised to us. The default callback prints a traceback."""

        await client.connect(
            **connect_options(self._urls),
            name="rp-dag",
            error_cb=ignore,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=_TIMEOUT_SECONDS,
        )

    async def _announce_on(self, client: Client) -> None:
        self._discard_outbox()
        covered = 0  # Edits up to this revision need no announcement of their own.
        if missed := await asyncio.to_thread(missed_announcement, self._events):
            await self._publish(client, missed)
            covered = missed.revision
        if await self._announce_rewind(client, covered):
            covered = 0
        if self._last_fault:
            log.info("The bus is back")
        self.connected, self._last_fault = True, None
        while True:
            revision = 0
            try:
                announcement = await asyncio.wait_for(self._outbox.get(), _IDLE_CHECK_SECONDS)
            except TimeoutError:
                await client.flush(_TIMEOUT_SECONDS)
            else:
                try:
                    if (revision := announcement.revision) > covered:
                        await self._publish(client, announcement)
                finally:
                    self._outbox.task_done()
            if self._outbox.empty() and await self._announce_rewind(client, revision):
                covered = 0

    async def _announce_rewind(self, client: Client, announced: int) -> bool:
        try:
            rewind = await asyncio.to_thread(self._rewinds.check, announced)
        except UnavailableError:
            return False  # The bus itself is well, and the next check comes soon.
        if rewind:
            log.warning("The trigger history lost events; it is at revision %d", rewind.revision)
            await self._publish(client, rewind)
        return rewind is not None

    async def _publish(self, client: Client, announcement: Announcement) -> None:
        earlier_error = client.last_error
        await client.publish(CHANGES_TOPIC, announcement.encode(client.max_payload))
        for _ in range(2):  # The first flush's ping can overtake messages that nats-py buffered.
            await client.flush(_TIMEOUT_SECONDS)
        # A denial leaves the connection open and raises nothing, but it precedes the flush's pong.
        if (error := client.last_error) and error is not earlier_error:
            raise error
        if self._outbox.empty():
            await asyncio.to_thread(self._events.mark_announced, announcement.revision)

    def _discard_outbox(self) -> None:
        """Nothing is lost: each new connection first announces all that was missed."""
        while not self._outbox.empty():
            self._outbox.get_nowait()
            self._outbox.task_done()
