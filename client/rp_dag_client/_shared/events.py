"""What a trigger's callback is given: the trigger, and the event that fired it."""

import json
from collections.abc import Mapping
from dataclasses import InitVar, dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any


@dataclass(frozen=True)
class Trigger:
    id: str
    name: str
    topic: str
    script: str
    revision: int
    params: dict[str, Any]


@dataclass(frozen=True)
class Event:
    """The bus message that fired a trigger."""

    topic: str
    data: bytes
    if TYPE_CHECKING:
        headers: Mapping[str, str] = MappingProxyType({})
    else:
        # Not a field, so that an event still hashes, compares and unpacks (`astuple`) as a pair.
        headers: InitVar[Mapping[str, str]] = MappingProxyType({})

        def __post_init__(self, headers):
            object.__setattr__(self, "headers", dict(headers or {}))

    def json(self) -> Any:
        return json.loads(self.data)
