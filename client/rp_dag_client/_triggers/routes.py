"""Which triggers a message fires, also while a trigger moves from one pattern to another."""

from collections import OrderedDict
from collections.abc import Collection, Iterator

from rp_dag_client._shared.events import Trigger
from rp_dag_client._triggers.messages import Message

Table = dict[str, list[Trigger]]

_MAX_UNPAIRED = 10_000


class Routes:
    """A moving trigger listens on both patterns for a moment, so that no event falls between.

    The bus then sends a copy for each pattern, with nothing to say that they are one event.
    They are paired by their bytes, and only the first fires.
    """

    def __init__(self) -> None:
        self._table: Table = {}
        self._moving: set[str] = set()
        self._unpaired: OrderedDict[tuple[str, int], str] = OrderedDict()

    @property
    def patterns(self) -> Collection[str]:
        return list(self._table)

    def start_moves(self, table: Table) -> bool:
        """Starts pairing copies for the triggers whose pattern differs. Whether there are any."""
        topics = {trigger.id: pattern for pattern in table for trigger in table[pattern]}
        for pattern, triggers in self._table.items():
            self._moving.update(t.id for t in triggers if topics.get(t.id, pattern) != pattern)
        self._moving &= topics.keys()
        return bool(self._moving)

    def overlap(self, table: Table) -> None:
        """Routes by `table`, and the moving triggers by their old patterns as well."""
        both = {pattern: list(triggers) for pattern, triggers in table.items()}
        for pattern, triggers in self._table.items():
            old = self._moving.difference(trigger.id for trigger in table.get(pattern, ()))
            if kept := [trigger for trigger in triggers if trigger.id in old]:
                both.setdefault(pattern, []).extend(kept)
        self._table = both

    def replace(self, table: Table) -> None:
        self._table = table

    def end_moves(self) -> None:
        self._moving.clear()
        self._unpaired.clear()

    def fired_by(self, pattern: str, message: Message) -> Iterator[Trigger]:
        # Overlapping patterns each get the message, so each fires only its own triggers.
        for trigger in self._table.get(pattern, ()):
            if trigger.id in self._moving:
                key = (trigger.id, hash(message))
                if self._unpaired.pop(key, pattern) != pattern:
                    continue
                self._unpaired[key] = pattern
                if len(self._unpaired) > _MAX_UNPAIRED:
                    self._unpaired.popitem(last=False)
            yield trigger
