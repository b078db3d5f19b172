"""A message from the bus."""

from typing import NamedTuple

from rp_dag_client._shared.events import Event


class Message(NamedTuple):
    """A message as it came. Its publisher chose these bytes, and they need not be UTF-8."""

    subject: bytes
    reply: bytes
    headers: bytes
    data: bytes

    def event(self) -> Event:
        lines = self.headers.decode(errors="replace").split("\r\n")[1:]  # After "NATS/1.0".
        parts = (line.partition(":") for line in lines)
        headers = {name.strip(): value.strip() for name, colon, value in parts if colon}
        return Event(self.subject.decode(errors="replace"), self.data, headers)
