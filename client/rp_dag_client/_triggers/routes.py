"""Which subscriptions the triggers need, and which triggers a message on one of them fires.

NATS gives a message to one subscription of a queue group, even across topics. So triggers that
share a group cost one copy of an event, and whoever gets it fires all of them that match. While
a topic is edited, the old and the new can both be subscribed, and an event still comes once.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from rp_dag_client._shared.events import Trigger
from rp_dag_client._triggers.topics import fires, is_stream_copy, takes_stream_copy

_SHARED = ""
_REMEMBERED_TOPICS = 1024


class Route(NamedTuple):
    """One subscription. `group` tells its queue group from the cache's others."""

    group: str | None
    topic: str


class Routes:
    """The triggers at one revision, and their `former` versions whose topics may still deliver.

    With `apart`, each trigger has a group of its own, at the cost of a copy for each.
    """

    def __init__(
        self, triggers: Iterable[Trigger] = (), former: Iterable[Trigger] = (), *, apart: bool
    ) -> None:
        self.triggers, self._apart = list(triggers), apart
        topics = {trigger.id: trigger.topic for trigger in self.triggers}
        moved = {(t.id, t.topic): t for t in former if topics.get(t.id, t.topic) != t.topic}
        self.former = list(moved.values())
        self.wanted = self._ids_by_route(self.triggers)
        self.retiring = self._ids_by_route(self.former)
        self._groups: dict[str | None, list[Trigger]] = {}
        for trigger in (*self.former, *self.triggers):
            self._groups.setdefault(self._route(trigger).group, []).append(trigger)
        self._matching = lru_cache(_REMEMBERED_TOPICS)(self._match)

    def edited(self, triggers: Iterable[Trigger]) -> "Routes":
        return Routes(triggers, [*self.former, *self.triggers], apart=self._apart)

    def without(self, former: list[Trigger]) -> "Routes":
        """For when the subscriptions of these former versions have delivered all that they had."""
        gone = {(trigger.id, trigger.revision) for trigger in former}
        kept = [trigger for trigger in self.former if (trigger.id, trigger.revision) not in gone]
        return Routes(self.triggers, kept, apart=self._apart)

    def fired_by(self, route: Route, topic: str, reply: str = "") -> list[Trigger]:
        """Each trigger once, as the latest of its versions that matches."""
        if not is_stream_copy(reply):
            return self._matching(route.group, topic)
        # Only the subscription tells on which topic the copy was sent.
        named = (t for t in self._groups.get(route.group, ()) if t.topic == route.topic)
        return list(named) if takes_stream_copy(route.topic, topic) else []

    def _match(self, group: str | None, topic: str) -> list[Trigger]:
        return list(
            {t.id: t for t in self._groups.get(group, ()) if fires(t.topic, topic)}.values()
        )

    def _route(self, trigger: Trigger) -> Route:
        return Route(trigger.id if self._apart else _SHARED, trigger.topic)

    def _ids_by_route(self, triggers: Iterable[Trigger]) -> dict[Route, set[str]]:
        ids: dict[Route, set[str]] = {}
        for trigger in triggers:
            ids.setdefault(self._route(trigger), set()).add(trigger.id)
        return ids
