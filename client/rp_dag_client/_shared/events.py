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
    """The bus message that fired a trigger. Its repr leaves out headers, which may hold tokens."""

    topic: str
    data: bytes
    headers: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def json(self) -> Any:
        return json.loads(self.data)
