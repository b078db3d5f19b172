"""Every change to triggers goes through here: decide on the latest set, append, announce."""

import random
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar, cast

import msgspec
from eventsourcing.persistence import IntegrityError
from ulid import ULID

from domain.chain import EditType
from domain.changes import Change, differences
from domain.errors import ConflictError, InvalidError, StaleError, UnavailableError
from domain.ports import TriggerStream
from domain.times import Clock, from_ms
from domain.trigger_set import Signature, TriggerSet
from domain.triggers import MAX_TEXT_LENGTH, NO_PARAMS, Settings, Trigger, changed_fields

T = TypeVar("T")

_PATIENCE_SECONDS = 4

# The revisions that an edit may rest on; None accepts any.
Expected = Collection[int] | None


@dataclass(frozen=True)
class Author:
    actor: str
    reason: str | None = None
    # Raises unless the actor may make edits of this type.
    authorise: Callable[[EditType], None] = lambda kind: None

    def __post_init__(self) -> None:
        if self.reason and len(self.reason) > MAX_TEXT_LENGTH:
            raise InvalidError(f"reason is longer than {MAX_TEXT_LENGTH} characters", "reason")


class Plan(msgspec.Struct, rename="camel"):
    items: list[Change]
    revision: int  # The stream's, after the changes unless this is a dry run.
    dry_run: bool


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

    def create(
        self, settings: Settings, author: Author, idempotency_key: str | None = None
    ) -> Trigger:
        key = (
            idempotency_key
            and sha256(msgspec.json.encode([author.actor, idempotency_key])).hexdigest()
        )

        def change(draft: TriggerSet, signature: Signature) -> Trigger:
            earlier = self._stream.created_by_request(key) if key else None
            if earlier is None:
                return draft.create(str(ULID()), settings, signature)
            asked = Settings(enabled=True, params=NO_PARAMS) | settings
            if changed_fields(earlier, msgspec.structs.replace(earlier, **asked)):
                raise ConflictError("This Idempotency-Key was used for a different trigger")
            return earlier

        return self._edit(change, author, key)

    def update(
        self, trigger_id: str, settings: Settings, author: Author, expected: Expected = None
    ) -> Trigger:
        def change(draft: TriggerSet, signature: Signature) -> Trigger:
            _check_unchanged(draft.get(trigger_id), expected)
            return draft.update(trigger_id, settings, signature)

        return self._edit(change, author)

    def delete(self, trigger_id: str, author: Author, expected: Expected = None) -> None:
        def change(draft: TriggerSet, signature: Signature) -> None:
            _check_unchanged(draft.get(trigger_id), expected)
            draft.delete(trigger_id, signature)

        self._edit(change, author)

    def edit_many(
        self,
        edits: Callable[[TriggerSet, Signature], None],
        author: Author,
        dry_run: bool,
        expected: Expected = None,
    ) -> Plan:
        """Make all of the edits or none. `expected` holds revisions of the whole stream."""

        def change(draft: TriggerSet, signature: Signature) -> Plan:
            if expected is not None and draft.version not in expected:
                raise StaleError(f"The triggers have changed; they are at revision {draft.version}")
            base = draft.copy()
            edits(draft, signature)
            if dry_run:
                draft.collect_events()
            changes = differences(base.triggers, draft.triggers)
            return Plan(changes, base.version if dry_run else draft.version, dry_run)

        return self._edit(change, author)

    def _edit(
        self, change: Callable[[TriggerSet, Signature], T], author: Author, key: str | None = None
    ) -> T:
        """Run `change` on a copy of the set and store its events, all or none.

        A writer that loses the race for the next revision decides again on the new set.
        """
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            draft = self._latest().copy()
            signature = Signature(author.actor, author.reason, from_ms(self._clock()))
            result = change(draft, signature)
            try:
                self._store(draft, author, key)
            except IntegrityError:
                time.sleep(random.uniform(0, 0.02))
            else:
                return result
        raise UnavailableError("trigger stream", "too many edits are arriving at once")

    def _store(self, draft: TriggerSet, author: Author, key: str | None) -> None:
        if events := cast(list[TriggerSet.Edited], draft.collect_events()):
            for kind in {event.TYPE for event in events}:
                author.authorise(kind)
            self._stream.append(events, key)
            self._announce(draft.version, list(dict.fromkeys(e.trigger_id for e in events)))


def _check_unchanged(trigger: Trigger, expected: Expected) -> None:
    if expected is not None and trigger.revision not in expected:
        raise StaleError(f"The trigger has changed; it is at revision {trigger.revision}", trigger)
