"""A NATS connection. Every use of nats-py's private methods is in this file."""

from collections.abc import Callable, Collection

from nats.aio.client import Client
from nats.aio.subscription import Subscription
from nats.errors import ConnectionClosedError

from rp_dag_client._triggers.messages import Message


class Connection(Client):
    """Calls `on_message(subscription, message)` for each message, in the order that they arrive.

    nats-py's own delivery stops reading at a subject that is not UTF-8, and keeps a queue of up
    to 128 MiB for each subscription, which it discards on unsubscribing.
    """

    def __init__(self, on_message: Callable[[Subscription, Message], None]) -> None:
        super().__init__()
        self._on_message = on_message

    async def confirm(self) -> None:
        """Returns once the server has acted on all that was sent, and its answers are read."""
        for _ in range(2):  # The first flush's ping can overtake what nats-py buffered.
            await self.flush(2)
        if not self.is_connected:  # Then a flush returns without asking.
            raise ConnectionClosedError

    async def subscribe_again(self, subscription: Subscription) -> None:
        """The server checks the permission again, and ignores a subscription that it has."""
        await self._send_subscribe(subscription)

    async def unsubscribe_all(self, subscriptions: Collection[Subscription]) -> None:
        """Unsubscribes, and still delivers what the server had sent by then."""
        try:
            for subscription in subscriptions:
                await self._send_unsubscribe(subscription._id)
            await self.confirm()
        finally:
            for subscription in subscriptions:
                self._remove_sub(subscription._id)

    async def _process_msg(
        self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes | None
    ) -> None:
        if subscription := self._subs.get(sid):
            self._on_message(subscription, Message(subject, reply, headers or b"", data))
