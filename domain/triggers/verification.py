"""Checking an exported history, line by line, with nothing but the lines."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256

import msgspec

from domain.triggers.chain import FIRST_PREVIOUS_HASH, FORKED, HashedEdit
from domain.triggers.trigger import TRIGGER, Trigger

_EVENT = msgspec.json.Decoder(HashedEdit)


class Fault(msgspec.Struct):
    revision: int
    message: str


class Report(msgspec.Struct, rename="camel"):
    verified: bool
    revision: int  # The last revision that is intact.
    head: str
    triggers: int
    kept_head_revision: int | None
    fault: Fault | None
    set_aside: int | None = None  # How many events repairs took out. None for an export.


class _Damage(msgspec.Struct):
    damaged: Fault


def damage_line(revision: int, message: str) -> bytes:
    """The line by which an export says that the stored history is damaged."""
    return msgspec.json.encode(_Damage(Fault(revision, message))) + b"\n"


def damage_in(line: bytes) -> Fault | None:
    if line.startswith(b'{"damaged":'):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(line, type=_Damage).damaged
    return None


class Replay:
    def __init__(self) -> None:
        self.revision, self.head, self.at = 0, FIRST_PREVIOUS_HASH, ""
        self.triggers: dict[str, Trigger] = {}

    def advance(self, line: bytes) -> str | None:
        """Take the next event, or say what is wrong with it."""
        if damage := damage_in(line):
            return damage.message
        try:
            event = _EVENT.decode(line)
            before, after = _trigger(event.before), _trigger(event.after)
        except (ValueError, RecursionError) as error:
            return f"its line is not an event: {error}"
        if event.revision != self.revision + 1:
            return f"revision {event.revision} stands in its place: it was removed or moved"
        hash_member = b',"hash":"%b"}' % event.hash.encode()
        if sha256(line.removesuffix(hash_member) + b"}").hexdigest() != event.hash:
            return "its hash does not match its line: it was changed or reformatted"
        if event.previous_hash != self.head:
            return FORKED
        if before != self.triggers.get(event.trigger_id):
            return "its `before` is not the trigger that the earlier events leave"
        if event.at < self.at:
            return "its time is earlier than that of the event before it"
        if after:
            self.triggers[event.trigger_id] = after
        else:
            self.triggers.pop(event.trigger_id, None)
        self.revision, self.head, self.at = event.revision, event.hash, event.at
        return None


def verify(
    lines: Iterable[bytes],
    kept_head: str | None = None,
    served: tuple[int, Iterable[Trigger]] | None = None,
) -> Report:
    """`kept_head` is a hash from an earlier check. `served` is a revision and its triggers."""
    replay, fault = Replay(), None
    kept_revision = 0 if kept_head == FIRST_PREVIOUS_HASH else None
    for line in filter(None, map(bytes.strip, lines)):
        if message := replay.advance(line):
            fault = Fault(replay.revision + 1, message)
            break
        if replay.head == kept_head:
            kept_revision = replay.revision
    if not fault and kept_head and kept_revision is None:
        message = "no event has the hash that was kept: the history was cut here, or rewritten"
        fault = Fault(replay.revision + 1, message)
    if not fault and served and (replay.revision, replay.triggers) != _table(*served):
        fault = Fault(served[0], "the triggers being served differ from the history's replay")
    return Report(
        not fault, replay.revision, replay.head, len(replay.triggers), kept_revision, fault
    )


def _table(revision: int, triggers: Iterable[Trigger]) -> tuple[int, dict[str, Trigger]]:
    return revision, {trigger.id: trigger for trigger in triggers}


def _trigger(text: msgspec.Raw) -> Trigger | None:
    return None if bytes(text) == b"null" else TRIGGER.decode(text)
