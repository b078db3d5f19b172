"""A NATS connection that loses no message: not to odd bytes, and not on unsubscribing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import ConnectionClosedError
from nats.errors import Error as NatsError

from rp_dag_client._triggers.messages import Message

_TIMEOUT_SECONDS = 2


class Connection(Client):
    async def listen(
        self, subject: str, queue: str, on_message: Callable[[Message], None]
    ) -> Subscription:
        """Calls `on_message` as each message is read. `drain` ends it without losing any."""
        return await self.subscribe(subject, queue, future=_Receiver(on_message))

    async def confirm(self) -> None:
        """Returns once the server has acted on all that was sent, and its answers are read."""
        for _ in range(2):  # The first flush's ping can overtake what nats-py buffered.
            await super().flush(_TIMEOUT_SECONDS)
        if not self.is_connected:  # Then a flush returns without asking.
            raise ConnectionClosedError

    async def flush(self, timeout: int = _TIMEOUT_SECONDS) -> None:
        """What `drain` waits for. If it raised, a reconnect would bring the subscription back."""
        with suppress(NatsError, OSError):
            await self.confirm()

    async def _process_msg(
        self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes | None
    ) -> None:
        # nats-py stops reading for good at a subject that is not UTF-8, or at a malformed first
        # line of headers. Any publisher can send those, and no public hook comes before them.
        lines = (headers or b"").partition(b"\r\n")[2]
        headers = lines and b"NATS/1.0\r\n" + _utf8(lines)
        await super()._process_msg(sid, _utf8(subject), _utf8(reply), data, headers)


class _Receiver(asyncio.Future[Msg]):
    """A future that stays pending, so that nats-py hands it every message.

    A callback would get a queue of its own, and events on different topics would lose their order.
    """

    def __init__(self, on_message: Callable[[Message], None]) -> None:
        super().__init__()
        self._on_message = on_message

    def set_result(self, message: Msg, /) -> None:
        headers = tuple((message.headers or {}).items())
        self._on_message(Message(message.subject, message.reply, headers, message.data))


def _utf8(text: bytes) -> bytes:
    return text.decode(errors="replace").encode()
