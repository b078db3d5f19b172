"""A message from the bus."""

from typing import NamedTuple

from rp_dag_client._shared.events import Event


class Message(NamedTuple):
    """Unlike events, two are equal only if all their parts are."""

    subject: str
    reply: str
    headers: tuple[tuple[str, str], ...]
    data: bytes

    def event(self) -> Event:
        return Event(self.subject, self.data, dict(self.headers))
