"""What a topic runs, and why the triggers that come close do not."""

from collections.abc import Iterable

import msgspec

from domain.triggers.topics import matches, near_miss
from projections.triggers.table import ShownTrigger


class MissReason(msgspec.Struct):
    code: str
    message: str


class Miss(msgspec.Struct):
    trigger: ShownTrigger
    reasons: list[MissReason]


_DELETED = MissReason("deleted", "It was deleted")
_DISABLED = MissReason("disabled", "It is disabled")


def explain(
    topic: str, triggers: Iterable[ShownTrigger], deleted: Iterable[ShownTrigger], today: bool
) -> tuple[list[ShownTrigger], list[Miss]]:
    """The triggers that fire, and those that narrowly miss.

    Past catalogues are not stored, so a missing workflow is a reason only if `today` is true.
    """
    fires, misses = [], []
    for trigger, gone in [*((t, False) for t in triggers), *((t, True) for t in deleted)]:
        reasons = []
        if not matches(trigger.topic, topic):
            if gone or not (near := near_miss(trigger.topic, topic)):
                continue
            reasons.append(MissReason(*near))
        if gone or not trigger.enabled:
            reasons.append(_DELETED if gone else _DISABLED)
        if today and not gone:
            missing = (w for w in trigger.warnings if w.code == "workflow_missing")
            reasons += [MissReason(warning.code, warning.message) for warning in missing]
        if reasons:
            misses.append(Miss(trigger, reasons))
        else:
            fires.append(trigger)
    return fires, misses
