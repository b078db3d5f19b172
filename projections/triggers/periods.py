"""Since when a trigger has been enabled, and which topics it has had in that time."""

import msgspec

from projections.triggers.events import HistoryFilter, TriggerEvents


class Period(msgspec.Struct, frozen=True):
    """It begins with the edit that enabled the trigger or gave it this topic."""

    revision: int
    topic: str
    since: str


def read_periods(events: TriggerEvents, trigger_id: str, revision: int) -> tuple[Period, ...]:
    """Oldest first. A trigger that was disabled at this revision has none."""
    edits, _ = events.search(HistoryFilter(trigger_id=trigger_id), revision, limit=revision)
    periods: list[Period] = []
    for edit in edits:
        trigger = edit.new_trigger()
        if not (trigger and trigger.enabled):
            periods.clear()
        elif not periods or periods[-1].topic != trigger.topic:
            periods.append(Period(trigger.revision, trigger.topic, trigger.updated_at))
    return tuple(periods)
