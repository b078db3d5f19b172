"""Every change to triggers goes through here: decide on the latest set, append, announce."""

import random
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar, cast

from eventsourcing.persistence import IntegrityError
from ulid import ULID

from domain.errors import InvalidError, StaleError, UnavailableError
from domain.ports import TriggerStream
from domain.times import Clock, from_ms
from domain.trigger_set import Signature, TriggerSet
from domain.triggers import MAX_TEXT_LENGTH, Settings, Trigger

T = TypeVar("T")

_PATIENCE_SECONDS = 4


@dataclass(frozen=True)
class Author:
    actor: str
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.reason and len(self.reason) > MAX_TEXT_LENGTH:
            raise InvalidError(f"reason is longer than {MAX_TEXT_LENGTH} characters", "reason")


# The revisions of a trigger that an edit may rest on; None accepts any.
Expected = Collection[int] | None


class TriggerEditor:
    def __init__(
        self,
        stream: TriggerStream,
        latest: Callable[[], TriggerSet],
        announce: Callable[[int, list[str]], None],
        clock: Clock,
    ) -> None:
        self._stream = stream
        self._latest = latest
        self._announce = announce
        self._clock = clock

    def create(self, settings: Settings, author: Author) -> Trigger:
        return self.edit(lambda draft, signed: draft.create(str(ULID()), settings, signed), author)

    def update(
        self, trigger_id: str, settings: Settings, author: Author, expected: Expected = None
    ) -> Trigger:
        def change(draft: TriggerSet, signature: Signature) -> Trigger:
            _check_unchanged(draft.get(trigger_id), expected)
            return draft.update(trigger_id, settings, signature)

        return self.edit(change, author)

    def delete(self, trigger_id: str, author: Author, expected: Expected = None) -> None:
        def change(draft: TriggerSet, signature: Signature) -> None:
            _check_unchanged(draft.get(trigger_id), expected)
            draft.delete(trigger_id, signature)

        self.edit(change, author)

    def edit(self, change: Callable[[TriggerSet, Signature], T], author: Author) -> T:
        """Run `change` on a copy of the set and store its events, all or none.

        A writer that loses the race for the next revision decides again on the new set.
        """
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            draft = self._latest().copy()
            signature = Signature(author.actor, author.reason, from_ms(self._clock()))
            result = change(draft, signature)
            try:
                self._store(draft)
            except IntegrityError:
                time.sleep(random.uniform(0, 0.02))
            else:
                return result
        raise UnavailableError("trigger stream", "too many edits are arriving at once")

    def _store(self, draft: TriggerSet) -> None:
        if events := cast(list[TriggerSet.Edited], draft.collect_events()):
            self._stream.append(events)
            self._announce(draft.version, list(dict.fromkeys(e.trigger_id for e in events)))


def _check_unchanged(trigger: Trigger, expected: Expected) -> None:
    if expected is not None and trigger.revision not in expected:
        raise StaleError(f"The trigger has changed; it is at revision {trigger.revision}", trigger)
