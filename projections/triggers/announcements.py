"""What subscribers of dag.triggers.changed are told."""

import msgspec

from domain.triggers.chain import FIRST_PREVIOUS_HASH
from projections.triggers.events import TriggerEvents

# As many ids as one apply can touch, and within a NATS server's default payload limit of 1 MiB.
_MAX_IDS = 20_000


class Announcement(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    revision: int
    trigger_ids: list[str]
    # Stored events were lost or replaced, so triggers that are not listed may be gone as well.
    rewound: bool = False

    def encode(self, max_bytes: int) -> bytes:
        """Encode it as JSON. If the ids do not fit, the revision alone will prompt a fetch."""
        whole = msgspec.json.encode(self)
        if len(whole) <= max_bytes:
            return whole
        return msgspec.json.encode(msgspec.structs.replace(self, trigger_ids=[]))


def missed_announcement(events: TriggerEvents) -> Announcement | None:
    """The latest revision, with every trigger that changed since the last announcement."""
    head, announced = events.head(), events.announced()
    if announced > head:
        return _rewound_to(head, events)
    if head == 0:
        return None
    return Announcement(head, events.changed_since(min(announced, head - 1), _MAX_IDS))


class RewindWatch:
    """Notices that the stream has lost events, which no edit would announce."""

    def __init__(self, events: TriggerEvents) -> None:
        self._events = events
        self._revision, self._hash = 0, FIRST_PREVIOUS_HASH

    def check(self, announced: int) -> Announcement | None:
        """An announcement, if the stream has lost `announced` or the head of the last check."""
        head = self._events.head()
        # Read first, so that a loss in the middle of this check shows in the next one.
        head_hash = self._events.hash_at(head) or ""
        lost = head < announced or self._events.hash_at(self._revision) != self._hash
        announcement = _rewound_to(head, self._events) if lost else None
        self._revision, self._hash = head, head_hash
        return announcement


def _rewound_to(head: int, events: TriggerEvents) -> Announcement:
    return Announcement(head, events.changed_since(0, _MAX_IDS), rewound=True)
