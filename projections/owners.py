"""Whose a run is: it belongs to the owner of the trigger that started it, or its root."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from domain.errors import HistoryDamagedError, InvalidError, quoted
from domain.text import column_text
from domain.triggers.trigger import Trigger
from projections.counts.origins import Origins
from projections.triggers.table import TriggerTable

_OWNERS_NAMED = 10


class Owners:
    def __init__(self, table: TriggerTable) -> None:
        self._table = table

    def origins_of(self, owner: str | None) -> Origins | None:
        """What an owner's runs began with, or None if no owner is asked for."""
        if owner is None:
            return None
        current, deleted = self._triggers()
        names = self.spellings(owner)
        return _origins(*([t for t in each if t.owner in names] for each in (current, deleted)))

    def spellings(self, owner: str) -> set[str]:
        """The owners that differ from this one at most in case. There must be one."""
        known = {trigger.owner for trigger in self._table.latest().triggers.values()}
        owners = sorted(filter(None, known))
        if found := {own for own in owners if own.casefold() == owner.casefold()}:
            return found
        hint = f". The owners include {', '.join(map(quoted, owners[:_OWNERS_NAMED]))}"
        raise InvalidError(
            f"No trigger has the owner {quoted(owner)}{hint * bool(owners)}", "owner"
        )

    def by_origin(self) -> defaultdict[str, set[str]]:
        """The owners of each origin, as the counts name it."""
        current, deleted = self._triggers()
        found = defaultdict(set)
        for owner in filter(None, {trigger.owner for trigger in (*current, *deleted)}):
            own = ([t for t in each if t.owner == owner] for each in (current, deleted))
            for name in _origins(*own).names:
                found[name].add(owner)
        return found

    def _triggers(self) -> tuple[list[Trigger], list[Trigger]]:
        latest, deleted = self._table.latest(), []
        with suppress(HistoryDamagedError):
            deleted = self._table.deleted(latest.version)
        return list(latest.triggers.values()), deleted


def _origins(current: Sequence[Trigger], deleted: Iterable[Trigger] = ()) -> Origins:
    """The runs that a deleted trigger fired stay with its last owner."""
    scripts = [column_text(trigger.script) for trigger in current]
    return Origins([trigger.id for trigger in (*current, *deleted)], scripts)
