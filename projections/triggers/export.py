"""The history as JSON Lines. Verification reads the same lines."""

from collections.abc import Iterator

import msgspec

from domain.triggers.chain import FIRST_PREVIOUS_HASH, FORKED, MISSING
from domain.triggers.verification import damage_line
from projections.triggers.events import TriggerEvents


def export_lines(events: TriggerEvents, through: int) -> Iterator[bytes]:
    """Each event as the bytes that its hash covers, with the hash added last.

    Damage gets a line of its own, where it is found. Every event that can be read still follows.
    """
    expected = 1
    previous_hash: str | None = FIRST_PREVIOUS_HASH
    for revision, event, _, fault in events.scan(0, through):
        if revision > expected:
            yield damage_line(expected, MISSING)
        elif event and not fault and previous_hash not in (None, event.previous_hash):
            fault = FORKED
        if fault:
            yield damage_line(revision, fault)
        if event:
            yield msgspec.json.encode(event.as_edit()) + b"\n"
        expected, previous_hash = max(expected, revision + 1), event.hash if event else None
    if expected <= through:
        yield damage_line(expected, MISSING)
