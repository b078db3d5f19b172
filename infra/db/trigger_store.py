"""The trigger stream, in the service's own database."""

import random
import time
from collections.abc import Iterator, Sequence

from eventsourcing.persistence import IntegrityError

from domain.errors import ConflictError, HistoryDamagedError
from domain.text import column_text
from domain.times import to_ms
from domain.triggers.chain import FIRST_PREVIOUS_HASH, FORKED, MISSING
from domain.triggers.ports import StoredEdit
from domain.triggers.trigger import Trigger
from domain.triggers.trigger_set import EditMetadata, TriggerSet
from domain.triggers.verification import Fault
from infra.db.database import TIMEOUT_SECONDS, DuplicateError
from infra.db.event_rows import EventRow, inspect_row, to_event, to_row
from projections.sql import Access, Database, Row, Session
from projections.triggers.ports import EventQuery

_NO_BOUND = 2**63 - 1
_SCAN_PAGE = 250
_LINKS_PAGE = 1000


class TriggerStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Whole pages of links up to here were found sound, and are not followed again.
        self._linked_through = 0

    def append(self, events: Sequence[TriggerSet.Edited], request_key: str | None) -> None:
        previous = events[0].originator_version - 1, events[0].previous_hash
        try:
            with self._database.session(Access.WRITE) as session:
                # The database refuses this too, but not with an error that means "try again".
                if (head := _head(session), _hash_at(session, head)) != previous:
                    raise IntegrityError
                session.start("append_events", [to_row(event, request_key) for event in events])()
        except DuplicateError as error:
            raise IntegrityError from error

    def attempts(self) -> Iterator[None]:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(random.uniform(0, 0.02))

    def created_by_request(self, request_key: str) -> Trigger | None:
        events = _events(self._read("event_of_request", request_key=request_key))
        return events[0].new_trigger() if events else None

    def search(self, query: EventQuery, limit: int) -> tuple[list[TriggerSet.Edited], bool]:
        given = {"trigger_id": query.trigger_id, "actor": query.actor}
        values = {column: column_text(value) for column, value in given.items() if value}
        conditions = "".join(f" AND {column} = :{column}" for column in values)
        sql = f"""
            SELECT revision, topic, trigger_id, actor, at_ms, request_key, state FROM trigger_events
            WHERE revision > :after AND revision <= :through {conditions}
            ORDER BY revision {"DESC" if query.newest_first else "ASC"} LIMIT :limit
        """
        after, through = query.after, query.through
        bounds = {"after": after, "through": through, "limit": limit + 1}
        with self._database.session(Access.READ) as session:
            rows = session.rows_unprepared(sql, **bounds, **values)
            if more := len(rows) > limit:
                last = rows[limit - 1][0]
                after, through = (last - 1, through) if query.newest_first else (after, last)
            self._check_links(session, after, through)
        return _events(rows[:limit]), more

    def revision_at(self, instant: int) -> int:
        with self._database.session(Access.READ) as session:
            events = _events(session.rows("last_event_by_time", instant=instant))
            revision = events[0].originator_version if events else 0
            _event(session, revision + 1)  # The answer also rests on this one's being later.
        return revision

    def head(self) -> int:
        with self._database.session(Access.READ) as session:
            return _head(session)

    def hash_at(self, revision: int) -> str | None:
        with self._database.session(Access.READ) as session:
            return _hash_at(session, revision)

    def event(self, revision: int) -> TriggerSet.Edited | None:
        with self._database.session(Access.READ) as session:
            return _event(session, revision) if 0 < revision < _NO_BOUND else None

    def after(self, revision: int, known_hash: str, limit: int) -> list[TriggerSet.Edited] | None:
        with self._database.session(Access.READ) as session:
            if _hash_at(session, revision) != known_hash:
                return None
            rows = session.rows("events_between", after=revision, through=_NO_BOUND, limit=limit)
        events = _events(rows)
        for expected, event in enumerate(events, revision + 1):
            if event.originator_version != expected:
                raise HistoryDamagedError(expected, MISSING)
            if event.previous_hash != known_hash:
                raise HistoryDamagedError(expected, FORKED)
            known_hash = event.hash
        return events

    def last_of_each_trigger(self, revision: int) -> list[TriggerSet.Edited]:
        with self._database.session(Access.READ) as session:
            self._check_links(session, 0, revision)
            rows = session.rows("last_event_of_each_trigger", revision=revision)
        return _events([row for row in rows if row[0] > 0])

    def scan(self, after: int, through: int) -> Iterator[StoredEdit]:
        while rows := self._read("events_between", after=after, through=through, limit=_SCAN_PAGE):
            yield from (inspect_row(EventRow(*row)) for row in rows)
            after = rows[-1][0]
        if through >= self.head():
            # A row whose revision was changed to 0 or less would otherwise never be seen.
            yield from (inspect_row(EventRow(*r)) for r in self._read("events_before_the_first"))

    def set_aside(
        self, fault: Fault, head: int, events: Sequence[TriggerSet.Edited], by: EditMetadata
    ) -> None:
        """Move every row from the fault on out of the stream and append `events`, all or none."""
        with self._database.session(Access.WRITE) as session:
            session.rows("allow_event_deletes")
            if _head(session) != head:
                raise ConflictError("The triggers were edited meanwhile; run the repair again")
            note = {"at_ms": to_ms(by.at), "actor": column_text(by.actor), "fault": fault.message}
            session.rows("copy_events_aside", first=fault.revision, **note)
            session.rows("delete_events_set_aside", first=fault.revision)
            session.rows("refuse_event_deletes")
            session.start("append_events", [to_row(event, None) for event in events])()

    def count_set_aside(self) -> int:
        return int(self._read("count_set_aside")[0][0])

    def changed_since(self, revision: int, limit: int) -> list[str]:
        rows = self._read("triggers_changed_since", revision=revision, limit=limit)
        return [trigger_id for (trigger_id,) in reversed(rows)]

    def announced(self) -> int:
        return int(self._read("announced")[0][0])

    def mark_announced(self, revision: int) -> None:
        with self._database.session(Access.WRITE) as session:
            session.rows("mark_announced", revision=revision)

    def _read(self, query: str, **parameters: object) -> list[Row]:
        with self._database.session(Access.READ) as session:
            return session.rows(query, **parameters)

    def _check_links(self, session: Session, after: int, through: int) -> None:
        """Raise if a range has a gap, a fork, or an event that is filed under the wrong trigger.

        A query would pass over each of these in silence.
        """
        through = min(through, _head(session))
        for start in range(max(after, self._linked_through), through, _LINKS_PAGE):
            end = min(start + _LINKS_PAGE, through)
            _check_page_of_links(session, start, end)
            if start == self._linked_through and end - start == _LINKS_PAGE:
                self._linked_through = end


def _check_page_of_links(session: Session, after: int, through: int) -> None:
    expected, last_hash = after + 1, _hash_at(session, after)
    rows = session.rows("event_links", after=after, through=through)
    for revision, trigger_id, start, previous_hash, own_hash in rows:
        if revision != expected:
            break
        if f'"trigger_id":"{trigger_id}"'.encode() not in (start or b""):
            _event(session, revision)  # Raises, with the cause, if it is damaged.
        if last_hash not in (None, _text(previous_hash)):
            pair = session.rows("events_between", after=revision - 2, through=revision, limit=2)
            # Damage to either event is raised by the reads that need that event.
            if not any(inspect_row(EventRow(*row)).fault for row in pair):
                raise HistoryDamagedError(revision, FORKED)
        expected, last_hash = expected + 1, _text(own_hash)
    if expected <= through:
        raise HistoryDamagedError(expected, MISSING)


def _head(session: Session) -> int:
    return max(int(session.rows("head_revision")[0][0]), 0)


def _hash_at(session: Session, revision: int) -> str | None:
    if revision == 0:
        return FIRST_PREVIOUS_HASH
    rows = session.rows("event_hash", revision=revision)
    return _text(rows[0][0]) if rows else None


def _event(session: Session, revision: int) -> TriggerSet.Edited | None:
    rows = session.rows("events_between", after=revision - 1, through=_NO_BOUND, limit=1)
    if rows and rows[0][0] != revision:
        raise HistoryDamagedError(revision, MISSING)
    return _events(rows)[0] if rows else None


def _events(rows: list[Row]) -> list[TriggerSet.Edited]:
    return [to_event(EventRow(*row)) for row in rows]


def _text(part_of_state: bytes | None) -> str:
    # SQLite gives NULL for any part of an empty blob.
    return (part_of_state or b"").decode(errors="replace")
