"""The trigger stream as auditors read it."""

import msgspec

from domain.chain import SealedEdit
from projections.ports import TriggerEvents


class HistoryPage(msgspec.Struct):
    items: list[SealedEdit]
    revision: int


class History:
    def __init__(self, events: TriggerEvents) -> None:
        self._events = events

    def page(self, after: int, limit: int) -> HistoryPage:
        edits = [event.as_edit() for event in self._events.after(after, limit)]
        return HistoryPage(edits, self._events.head())
