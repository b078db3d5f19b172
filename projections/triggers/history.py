"""The trigger stream as auditors read it: events, past states and their differences."""

import re
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from domain.errors import ForbiddenError, HistoryDamagedError, NotFoundError
from domain.scope import UNSCOPED
from domain.times import Clock, from_ms, iso, read_instant
from domain.triggers.chain import HashedEdit
from domain.triggers.changes import Change, FieldChange, differences, field_changes
from domain.triggers.reach import as_seen, reaches
from domain.triggers.trigger import MAX_TRIGGERS, Trigger
from domain.triggers.trigger_set import TriggerSet
from domain.triggers.verification import Report, verify
from projections.cursors import read_cursor, write_cursor
from projections.scope import request_scope
from projections.triggers.events import HistoryFilter, TriggerEvents
from projections.triggers.export import export_lines
from projections.triggers.periods import Period, read_periods
from projections.triggers.table import TriggerTable

_EXPORT_PAGE = 250


class Point(msgspec.Struct, frozen=True, omit_defaults=True):
    """A place in the stream, with the instant that was meant if a time named it."""

    revision: int
    at: str | None = None


class ShownEdit(HashedEdit, frozen=True, omit_defaults=True):
    name: str
    changes: list[FieldChange]
    owner: str | None = None
    reason_hidden: bool = False


class HistoryPage(msgspec.Struct, rename="camel", omit_defaults=True):
    items: list[ShownEdit]
    revision: int
    next_cursor: str | None
    since: str | None
    until: str | None
    set_aside: int = 0  # Events that repairs took out of the stream.


class Difference(msgspec.Struct, rename={"start": "from", "end": "to"}):
    start: Point
    end: Point
    items: list[Change]


class History:
    def __init__(self, events: TriggerEvents, table: TriggerTable, clock: Clock) -> None:
        self._events = events
        self._table = table
        self._clock = clock
        # The time is part of the key, since a failover can give a revision to another edit.
        self._periods = lru_cache(MAX_TRIGGERS)(
            lambda trigger_id, revision, _time: read_periods(events, trigger_id, revision)
        )

    def periods(self, trigger: Trigger) -> tuple[Period, ...]:
        return self._periods(trigger.id, trigger.revision, trigger.updated_at)

    def page(self, wanted: HistoryFilter, cursor: str | None, limit: int) -> HistoryPage:
        after, through = wanted.after, (head := self._events.head())
        # Times never run backwards, so a range of times is a range of revisions.
        if wanted.since is not None:
            after = max(after, self._events.revision_at(wanted.since - 1))
        if wanted.until is not None:
            through = min(through, self._events.revision_at(wanted.until))
        if cursor:
            last = min(max(read_cursor(cursor, int), 0), head + 1)
            if wanted.newest_first:
                through = min(through, last - 1)
            else:
                after = max(after, last)
        events, more = self._events.search(wanted._replace(after=after), through, limit)
        items = [_shown(event) for event in events]
        following = write_cursor(items[-1].revision) if more else None
        times = _iso(wanted.since), _iso(wanted.until)
        return HistoryPage(items, head, following, *times, self._events.count_set_aside())

    def every(self, wanted: HistoryFilter) -> Iterator[ShownEdit]:
        yield from (page := self.page(wanted, None, _EXPORT_PAGE)).items
        while page.next_cursor:
            yield from (page := self.page(wanted, page.next_cursor, _EXPORT_PAGE)).items

    def event(self, revision: int) -> ShownEdit | None:
        event = self._events.event(revision)
        return _shown(event) if event else None

    def at_revision(self, revision: int | None) -> Point:
        head = self._events.head()
        if revision is not None and revision > head:
            raise NotFoundError(f"There is no revision {revision}; the latest is {head}")
        return Point(head if revision is None else revision)

    def at_time(self, text: str, field: str) -> Point:
        instant = read_instant(text, self._clock(), field)
        return Point(self._events.revision_at(instant), _iso(instant))

    def point(self, text: str | None, field: str) -> Point:
        """Read the text as a revision or a time. None means the latest revision."""
        if text is None or re.fullmatch("[0-9]{1,12}", text.strip()):
            return self.at_revision(None if text is None else int(text))
        return self.at_time(text, field)

    def difference(self, start: Point, end: Point, owner: str | None = None) -> Difference:
        old, new = (self._table.whole_at(point.revision).triggers for point in (start, end))
        changes = differences(old, new, request_scope.get())
        if owner is not None:
            owned = {t.id for t in (*old.values(), *new.values()) if t.owner == owner}
            changes = [change for change in changes if change.trigger_id in owned]
        return Difference(start, end, changes)

    def export(self, through: int) -> Iterator[bytes]:
        if request_scope.get() != UNSCOPED:
            raise ForbiddenError(
                "The full export needs a token without workflows or owners, since its hashes "
                "cover every trigger's params. This token can list the history, also as CSV"
            )
        return export_lines(self._events, through)

    def verification(self, kept_head: str | None) -> Report:
        try:
            latest = self._table.whole_latest()
            through, served = latest.version, (latest.version, latest.triggers.values())
        except HistoryDamagedError:
            through, served = self._events.head(), None
        report = verify(export_lines(self._events, through), kept_head, served)
        report.set_aside = self._events.count_set_aside()
        return report


def _shown(event: TriggerSet.Edited) -> ShownEdit:
    before, after = event.old_trigger(), event.new_trigger()
    name, owner = (trigger.name, trigger.owner) if (trigger := after or before) else ("", None)
    scope, hashed = request_scope.get(), msgspec.structs.asdict(event.as_edit())
    for side, version in (("before", before), ("after", after)):
        if version and not reaches(scope, version):
            hashed[side] = msgspec.Raw(msgspec.json.encode(as_seen(scope, version)))
            # A reason often quotes the params that the edit changed.
            hashed |= {"reason": None, "reason_hidden": event.reason is not None}
    return ShownEdit(**hashed, name=name, changes=field_changes(before, after, scope), owner=owner)


def _iso(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else iso(from_ms(milliseconds))
