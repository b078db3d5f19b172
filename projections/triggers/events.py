"""Reading the stored trigger events.

A read that gives events raises HistoryDamagedError rather than give a wrong or partial answer.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec

from domain.errors import HistoryDamagedError
from domain.parameters import Param, Since, Until
from domain.text import column_text
from domain.triggers.chain import FIRST_PREVIOUS_HASH, FORKED, MISSING
from domain.triggers.names import check_owner
from domain.triggers.ports import StoredEdit
from domain.triggers.trigger import Trigger
from domain.triggers.trigger_set import TriggerSet
from projections.sql import Database, Row, Session
from projections.triggers.event_rows import COLUMNS, EventRow, inspect_row, to_event

_SELECT_EVENTS = f"SELECT {COLUMNS} FROM trigger_events"
_NO_BOUND = 2**63 - 1
_SCAN_PAGE = 250
_LINKS_PAGE = 1000
_POSITION_OF_OWNER = {
    "sqlite": "instr(state, CAST(:owner AS BLOB))",
    "postgresql": "position(convert_to(:owner, 'UTF8') IN state)",
}


class HistoryFilter(NamedTuple):
    after: Annotated[int, Param("Only later revisions.")] = 0
    trigger_id: Annotated[
        str | None, Param("A trigger's id; it may be deleted.", name="trigger")
    ] = None
    actor: Annotated[str | None, Param()] = None
    owner: Annotated[
        str | None,
        Param(
            "Only edits of triggers that had this owner, before or after the edit.",
            parse=check_owner,
            keeps_blank=True,
            schema={"minLength": 1},
        ),
    ] = None
    since: Since = None
    until: Until = None
    newest_first: Annotated[
        bool, Param(name="order", choices={"oldest": False, "newest": True})
    ] = False


class TriggerEvents:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Whole pages of links up to here were found sound, and are not followed again.
        self._linked_through = 0

    def head(self) -> int:
        """The latest revision, which is 0 before the first edit."""
        with self._database.session() as session:
            return head_revision(session)

    def hash_at(self, revision: int) -> str | None:
        with self._database.session() as session:
            return stored_hash(session, revision)

    def event(self, revision: int) -> TriggerSet.Edited | None:
        """The event, or None if the stream has not reached this revision."""
        with self._database.session() as session:
            return _event(session, revision) if 0 < revision < _NO_BOUND else None

    def after(self, revision: int, known_hash: str, limit: int) -> list[TriggerSet.Edited] | None:
        """The events after one that the caller knows, or None if that one is no longer stored."""
        with self._database.session() as session:
            if stored_hash(session, revision) != known_hash:
                return None
            rows = _rows_between(session, revision, _NO_BOUND, limit)
        events = _events(rows)
        for expected, event in enumerate(events, revision + 1):
            if event.originator_version != expected:
                raise HistoryDamagedError(expected, MISSING)
            if event.previous_hash != known_hash:
                raise HistoryDamagedError(expected, FORKED)
            known_hash = event.hash
        return events

    def last_of_each_trigger(self, revision: int) -> list[TriggerSet.Edited]:
        """Each trigger's last event up to a revision, in stream order."""
        # The + 0 makes the planner use the index by trigger, and not the primary key.
        sql = f"""
            {_SELECT_EVENTS} WHERE revision IN (
                SELECT max(revision) FROM trigger_events WHERE revision + 0 <= :revision
                GROUP BY trigger_id
            )
            ORDER BY revision
        """
        with self._database.session() as session:
            self._check_links(session, 0, revision)
            rows = session.rows(sql, revision=revision)
        return _events([row for row in rows if row[0] > 0])

    def created_by_request(self, request_key: str) -> Trigger | None:
        events = _events(self._read(f"{_SELECT_EVENTS} WHERE request_key = :key", key=request_key))
        return events[0].new_trigger() if events else None

    def search(
        self, query: HistoryFilter, through: int, limit: int
    ) -> tuple[list[TriggerSet.Edited], bool]:
        """The matching events up to a revision, and whether there are more.

        The caller has already turned the filter's times into `after` and `through`.
        """
        if query.owner is None:
            return self._candidates(query, through, limit)
        found: list[TriggerSet.Edited] = []
        while len(found) <= limit:
            events, more = self._candidates(query, through, _SCAN_PAGE)
            found += [event for event in events if query.owner in _owners(event)]
            if not more:
                break
            if query.newest_first:
                through = events[-1].originator_version - 1
            else:
                query = query._replace(after=events[-1].originator_version)
        return found[:limit], len(found) > limit

    def _candidates(
        self, query: HistoryFilter, through: int, limit: int
    ) -> tuple[list[TriggerSet.Edited], bool]:
        """The owner has no column, so this also finds events that name it in their params."""
        given = {"trigger_id": query.trigger_id, "actor": query.actor}
        values = {name: column_text(own) for name, own in given.items() if own}
        conditions = "".join(f" AND {column} = :{column}" for column in values)
        after = query.after
        bounds = {"after": after, "through": through, "limit": limit + 1}
        with self._database.session() as session:
            if query.owner is not None:
                conditions += f" AND {_POSITION_OF_OWNER[session.dialect]} > 0"
                values["owner"] = _owner_in_state(query.owner)
            sql = f"""
                {_SELECT_EVENTS} WHERE revision > :after AND revision <= :through {conditions}
                ORDER BY revision {"DESC" if query.newest_first else "ASC"} LIMIT :limit
            """
            rows = session.rows_unprepared(sql, **bounds, **values)
            if more := len(rows) > limit:
                last = rows[limit - 1][0]
                after, through = (last - 1, through) if query.newest_first else (after, last)
            self._check_links(session, after, through)
        return _events(rows[:limit]), more

    def revision_at(self, instant: int) -> int:
        """The last revision that was made at or before these epoch milliseconds."""
        sql = f"{_SELECT_EVENTS} WHERE at_ms <= :at ORDER BY at_ms DESC, revision DESC LIMIT 1"
        with self._database.session() as session:
            events = _events(session.rows(sql, at=instant))
            revision = events[0].originator_version if events else 0
            # The answer also depends on the next event's time, so raise if that one is damaged.
            _event(session, revision + 1)
        return revision

    def scan(self, after: int, through: int) -> Iterator[StoredEdit]:
        """Every row in a range of revisions. A damaged row is described, and raises nothing."""
        while True:
            with self._database.session() as session:
                rows = _rows_between(session, after, through, _SCAN_PAGE)
            if not rows:
                break
            yield from (inspect_row(EventRow(*row)) for row in rows)
            after = rows[-1][0]
        if through >= self.head():
            # A row whose revision was changed to 0 or less would otherwise never be seen.
            rows = self._read(f"{_SELECT_EVENTS} WHERE revision < 1 ORDER BY revision")
            yield from (inspect_row(EventRow(*row)) for row in rows)

    def count_set_aside(self) -> int:
        """How many events repairs have taken out of the stream."""
        return int(self._read("SELECT count(*) FROM trigger_events_set_aside")[0][0])

    def changed_since(self, revision: int, limit: int) -> list[str]:
        """The ids of the triggers that were edited after a revision, with the latest last."""
        sql = """
            SELECT trigger_id FROM trigger_events WHERE revision > :revision
            GROUP BY trigger_id ORDER BY max(revision) DESC LIMIT :limit
        """
        rows = self._read(sql, revision=revision, limit=limit)
        return [trigger_id for (trigger_id,) in reversed(rows)]

    def announced(self) -> int:
        """The latest revision that any worker has put on the bus."""
        return int(self._read("SELECT revision FROM announced")[0][0])

    def _read(self, sql: str, **parameters: object) -> list[Row]:
        with self._database.session() as session:
            return session.rows(sql, **parameters)

    def _check_links(self, session: Session, after: int, through: int) -> None:
        """Raise if a range has a gap, a fork, or an event that is filed under the wrong trigger.

        A query would pass over each of these in silence.
        """
        through = min(through, head_revision(session))
        for start in range(max(after, self._linked_through), through, _LINKS_PAGE):
            end = min(start + _LINKS_PAGE, through)
            _check_page_of_links(session, start, end)
            if start == self._linked_through and end - start == _LINKS_PAGE:
                self._linked_through = end


def _owners(event: TriggerSet.Edited) -> list[str | None]:
    return [trigger.owner for trigger in (event.old_trigger(), event.new_trigger()) if trigger]


def _owner_in_state(owner: str) -> str:
    """`state` holds each trigger as JSON text inside a JSON string."""
    member = msgspec.json.encode({"owner": owner})[1:-1]
    return msgspec.json.encode(member.decode())[1:-1].decode()


def _check_page_of_links(session: Session, after: int, through: int) -> None:
    expected, last_hash = after + 1, stored_hash(session, after)
    # The start of `state` names the trigger, and its end holds both hashes.
    sql = """
        SELECT revision, trigger_id, substr(state, 1, 160),
            substr(state, length(state) - 139, 64), substr(state, length(state) - 65, 64)
        FROM trigger_events WHERE revision > :after AND revision <= :through ORDER BY revision
    """
    rows = session.rows(sql, after=after, through=through)
    for revision, trigger_id, start, previous_hash, own_hash in rows:
        if revision != expected:
            break
        if f'"trigger_id":"{trigger_id}"'.encode() not in (start or b""):
            _event(session, revision)  # Raises, with the cause, if it is damaged.
        if last_hash not in (None, _text(previous_hash)):
            pair = _rows_between(session, revision - 2, revision, limit=2)
            # Damage to either event is raised by the reads that need that event.
            if not any(inspect_row(EventRow(*row)).fault for row in pair):
                raise HistoryDamagedError(revision, FORKED)
        expected, last_hash = expected + 1, _text(own_hash)
    if expected <= through:
        raise HistoryDamagedError(expected, MISSING)


def head_revision(session: Session) -> int:
    [(head,)] = session.rows("SELECT coalesce(max(revision), 0) FROM trigger_events")
    return max(int(head), 0)


def stored_hash(session: Session, revision: int) -> str | None:
    """The hash that is stored for a revision. It is not checked against the event."""
    if revision == 0:
        return FIRST_PREVIOUS_HASH
    sql = "SELECT substr(state, length(state) - 65, 64) FROM trigger_events WHERE revision = :n"
    rows = session.rows(sql, n=revision)
    return _text(rows[0][0]) if rows else None


def _rows_between(session: Session, after: int, through: int, limit: int) -> list[Row]:
    sql = f"""
        {_SELECT_EVENTS} WHERE revision > :after AND revision <= :through
        ORDER BY revision LIMIT :limit
    """
    return session.rows(sql, after=after, through=through, limit=limit)


def _event(session: Session, revision: int) -> TriggerSet.Edited | None:
    rows = _rows_between(session, revision - 1, _NO_BOUND, limit=1)
    if rows and rows[0][0] != revision:
        raise HistoryDamagedError(revision, MISSING)
    return _events(rows)[0] if rows else None


def _events(rows: list[Row]) -> list[TriggerSet.Edited]:
    return [to_event(EventRow(*row)) for row in rows]


def _text(part_of_state: bytes | None) -> str:
    # SQLite gives NULL for any part of an empty blob.
    return (part_of_state or b"").decode(errors="replace")
