"""The requests that a trigger cache makes of one JetStream stream. None changes the stream."""

import json
import secrets
from typing import Any

from rp_dag_client._triggers.connection import Connection
from rp_dag_client._triggers.consumers import SECOND, Consumer, nanoseconds, prefix_of

_NO_STREAM = 10059
_JETSTREAM_OFF = (10039, 10076)
_NO_CONSUMER = 10014


class StreamError(Exception):
    """The stream cannot be used for now. The text is for the user."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        super().__init__(reason)
        self.code = code


class NoStreamError(StreamError):
    """No member of the queue can take events from the stream, so core NATS doubles none."""


class JetStream:
    def __init__(self, connection: Connection, stream: str, queue: str) -> None:
        self._connection, self._stream, self._prefix = connection, stream, prefix_of(queue)

    async def describe(self) -> tuple[list[str], int]:
        """The stream's subjects and its last sequence."""
        info = await self._ask(f"STREAM.INFO.{self._stream}")
        if info["config"]["retention"] == "workqueue":
            raise NoStreamError("it is a work queue, so a trigger would take events from others")
        if info["config"].get("subject_transform"):
            raise NoStreamError("it stores events under other topics than they were published on")
        return info["config"].get("subjects", []), info["state"]["last_seq"]

    async def consumers(self) -> list[Consumer]:
        """Those of this queue."""
        infos: list[dict[str, Any] | None] = []
        while True:
            page = await self._ask(f"CONSUMER.LIST.{self._stream}", {"offset": len(infos)})
            if any(name.startswith(self._prefix) for name in page.get("missing") or ()):
                raise StreamError("some of its consumers do not answer")
            infos += page["consumers"] or ()
            if len(infos) >= page["total"] or not page["consumers"]:
                break
        # The server lists a consumer that is being deleted as null.
        ours = (info for info in infos if info and info["name"].startswith(self._prefix))
        return [Consumer.from_info(info) for info in ours]

    async def create(self, config: dict[str, Any]) -> None:
        name = config["durable_name"]
        try:
            await self._create(name, config)
        except StreamError:
            # Another member may have been first, with a start time of its own.
            if all(consumer.name != name for consumer in await self.consumers()):
                raise

    async def delete(self, name: str) -> None:
        try:
            await self._ask(f"CONSUMER.DELETE.{self._stream}.{name}")
        except StreamError as error:
            if error.code != _NO_CONSUMER:
                raise

    async def read_clock(self) -> int:
        """NATS 2.9 tells its time only as that at which a consumer was made."""
        name = f"rp-dag-clock_{secrets.token_hex(8)}"
        config = {"deliver_policy": "new", "ack_policy": "explicit", "inactive_threshold": SECOND}
        info = await self._create(name, config | {"name": name})
        await self.delete(name)
        return nanoseconds(info["created"])

    async def pull(self, name: str, inbox: str, batch: int, seconds: float) -> None:
        request = json.dumps({"batch": batch, "expires": int(seconds * SECOND)}).encode()
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{name}"
        await self._connection.publish(subject, request, inbox)

    async def _create(self, name: str, config: dict[str, Any]) -> dict[str, Any]:
        request = {"stream_name": self._stream, "config": config}
        return await self._ask(f"CONSUMER.CREATE.{self._stream}.{name}", request)

    async def _ask(self, what: str, request: object = None) -> dict[str, Any]:
        body = b"" if request is None else json.dumps(request).encode()
        try:
            data = await self._connection.request(f"$JS.API.{what}", body)
        except TimeoutError:
            raise StreamError("JetStream does not answer") from None
        answer: dict[str, Any] = json.loads(data or b"{}")
        error_code = answer.get("error", {}).get("err_code")
        if not data or error_code in _JETSTREAM_OFF:
            raise NoStreamError("JetStream is not enabled on the bus")
        if error_code == _NO_STREAM:
            raise NoStreamError("the bus has no such stream")
        if "error" in answer:
            raise StreamError(f"JetStream says: {answer['error'].get('description')}", error_code)
        return answer
