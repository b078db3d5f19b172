"""The in-memory table of triggers."""

from collections.abc import Iterable

import msgspec

from domain.errors import HistoryDamagedError
from domain.scope import UNSCOPED
from domain.triggers.catalogue import Catalogue, TriggerWarning
from domain.triggers.reach import as_seen
from domain.triggers.trigger import Trigger
from domain.triggers.trigger_set import TriggerSet, deleted_triggers
from projections.scope import request_scope
from projections.triggers.events import TriggerEvents

# Further behind than this, loading the set afresh is quicker than applying each event.
_MAX_CATCH_UP = 500


class ShownTrigger(Trigger, frozen=True, kw_only=True, omit_defaults=True):
    warnings: list[TriggerWarning] = msgspec.field(default_factory=list)


class TriggerTable:
    """Each read first fetches the events that this worker has not seen.

    It also checks that the last one it saw is still stored, since a failover can lose events.
    There is no background subscription, so none can fail silently and leave a worker stale.
    A set that has been handed out is never changed, so threads share it without a lock.

    Reads give the triggers as the request's token sees them. The `whole_` ones hide nothing, and
    are for edits and comparisons that apply the scope to their own results.
    """

    def __init__(self, events: TriggerEvents, catalogue: Catalogue) -> None:
        self._events = events
        self._catalogue = catalogue
        self._set = TriggerSet.from_latest([])

    def latest(self) -> TriggerSet:
        return _as_seen(self.whole_latest())

    def whole_latest(self) -> TriggerSet:
        known = self._caught_up(self._set) or self.whole_at(self._events.head())
        # A slower thread may put back an older set. That is safe, since each read checks it.
        self._set = known
        return known

    def _caught_up(self, known: TriggerSet) -> TriggerSet | None:
        """The set with the newer events applied, or None if it has to be loaded afresh."""
        try:
            news = self._events.after(known.version, known.head_hash, _MAX_CATCH_UP)
        except HistoryDamagedError:
            return None  # A later event may have replaced the damaged one.
        if news is None or len(news) == _MAX_CATCH_UP:
            return None
        if news:
            known = known.copy()
            for event in news:
                event.mutate(known)
        return known

    def at(self, revision: int) -> TriggerSet:
        return _as_seen(self.whole_at(revision))

    def whole_at(self, revision: int) -> TriggerSet:
        return TriggerSet.from_latest(self._events.last_of_each_trigger(revision))

    def deleted(self, revision: int) -> list[Trigger]:
        deleted = deleted_triggers(self._events.last_of_each_trigger(revision))
        return [as_seen(request_scope.get(), trigger) for trigger in deleted]

    def show(self, trigger: Trigger) -> ShownTrigger:
        fields = msgspec.structs.asdict(trigger)
        return ShownTrigger(**fields, warnings=self._catalogue.warnings_for(trigger))


def _as_seen(whole: TriggerSet) -> TriggerSet:
    if (scope := request_scope.get()) == UNSCOPED:
        return whole
    seen = whole.copy()
    seen.triggers = {id_: as_seen(scope, trigger) for id_, trigger in whole.triggers.items()}
    return seen


def oldest_first(triggers: Iterable[Trigger]) -> list[Trigger]:
    return sorted(triggers, key=lambda trigger: (trigger.created_at, trigger.id))
