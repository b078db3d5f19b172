"""What a trigger's callback is given: the trigger, and the event that fired it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Trigger:
    id: str
    name: str
    topic: str
    script: str
    revision: int
    params: dict[str, Any]
    owner: str | None = None
    expect: Mapping[str, str] = field(default_factory=dict)  # Such as "schedule", as typed.


@dataclass(frozen=True)
class Event:
    """The bus message that fired a trigger. Its repr leaves out headers, which may hold tokens.

    `stream` and `sequence` say where JetStream keeps it, and `stored_at` since when, in whole
    epoch milliseconds by the bus's clock. All three are None for an event from core NATS.
    """

    topic: str
    data: bytes
    headers: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    stream: str | None = field(default=None, compare=False)
    sequence: int | None = field(default=None, compare=False)
    stored_at: int | None = field(default=None, compare=False, repr=False)

    def json(self) -> Any:
        return json.loads(self.data)


def trigger_from(item: Mapping[str, Any]) -> Trigger:
    """The trigger that the API describes so."""
    known = {field: item[field] for field in ("id", "name", "topic", "script", "revision")}
    added = {"owner": item.get("owner"), "expect": item.get("expect", {})}
    return Trigger(**known, params=item.get("params", {}), **added)
