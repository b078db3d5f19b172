"""What subscribers of dag.triggers.changed are told."""

import msgspec

from projections.ports import TriggerEvents

# As many ids as one apply can touch, and within a NATS server's default payload limit of 1 MiB.
_MAX_IDS = 20_000


class Announcement(msgspec.Struct, frozen=True, rename="camel"):
    revision: int
    trigger_ids: list[str]


class Announcements:
    def __init__(self, events: TriggerEvents) -> None:
        self._events = events

    def catch_up(self) -> Announcement | None:
        """The latest revision, with every trigger that changed since the last announcement."""
        head = self._events.head()
        if head == 0:
            return None
        since = min(self._events.announced(), head - 1)
        return Announcement(head, self._events.changed_since(since, _MAX_IDS))

    def delivered(self, announcement: Announcement) -> None:
        self._events.mark_announced(announcement.revision)
