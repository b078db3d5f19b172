"""Writing to the trigger stream."""

import random
import time
from collections.abc import Iterator, Sequence

from eventsourcing.persistence import IntegrityError
from psycopg.errors import InsufficientPrivilege

from domain.errors import ConflictError, SetupError
from domain.text import column_text
from domain.times import to_ms
from domain.triggers.trigger_set import EditMetadata, TriggerSet
from domain.triggers.verification import Fault
from infra.db.database import TIMEOUT_SECONDS, DuplicateError
from projections.sql import Access, Session
from projections.triggers.event_rows import COLUMNS, to_row
from projections.triggers.events import TriggerEvents, head_revision, stored_hash

_ALLOW_DELETES = {
    "sqlite": "DROP TRIGGER IF EXISTS trigger_events_refuse_delete",
    # This also locks out other writers until the transaction ends.
    "postgresql": "ALTER TABLE trigger_events DISABLE TRIGGER USER",
}
_REFUSE_DELETES = {
    "sqlite": """
        CREATE TRIGGER trigger_events_refuse_delete BEFORE DELETE ON trigger_events
        BEGIN SELECT RAISE(ABORT, 'trigger_events is append-only'); END
    """,
    "postgresql": "ALTER TABLE trigger_events ENABLE TRIGGER USER",
}


class TriggerStore(TriggerEvents):
    """The stream's reads with its writes added, which makes the domain's `TriggerStream`."""

    def append(self, events: Sequence[TriggerSet.Edited], request_key: str | None) -> None:
        previous = events[0].originator_version - 1, events[0].previous_hash
        try:
            with self._database.session(Access.WRITE) as session:
                # The database refuses this too, but not with an error that means "try again".
                if (head := head_revision(session), stored_hash(session, head)) != previous:
                    raise IntegrityError
                _insert(session, events, request_key)
        except DuplicateError as error:
            raise IntegrityError from error

    def attempts(self) -> Iterator[None]:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(random.uniform(0, 0.02))

    def set_aside(
        self, fault: Fault, head: int, events: Sequence[TriggerSet.Edited], by: EditMetadata
    ) -> None:
        """Move every row from the fault on out of the stream and append `events`, all or none."""
        damaged = "FROM trigger_events WHERE revision >= :first OR revision < 1"
        copy = f"""
            INSERT INTO trigger_events_set_aside
            SELECT CAST(:at_ms AS bigint), CAST(:actor AS text), CAST(:fault AS text), {COLUMNS}
            {damaged}
        """
        note = {"at_ms": to_ms(by.at), "actor": column_text(by.actor), "fault": fault.message}
        try:
            with self._database.session(Access.WRITE) as session:
                session.rows(_ALLOW_DELETES[session.dialect])
                if head_revision(session) != head:
                    raise ConflictError("The triggers were edited meanwhile; run the repair again")
                session.rows(copy, first=fault.revision, **note)
                session.rows(f"DELETE {damaged}", first=fault.revision)
                session.rows(_REFUSE_DELETES[session.dialect])
                _insert(session, events, None)
        except InsufficientPrivilege:
            raise SetupError("A repair needs the role that owns rp-dag's tables") from None

    def mark_announced(self, revision: int) -> None:
        """The mark moves back only when it is past the end of the stream."""
        sql = """
            UPDATE announced SET revision = :revision
            WHERE revision < :revision
                OR revision > (SELECT coalesce(max(revision), 0) FROM trigger_events)
        """
        with self._database.session(Access.WRITE) as session:
            session.rows(sql, revision=revision)


def _insert(session: Session, events: Sequence[TriggerSet.Edited], request_key: str | None) -> None:
    sql = f"""
        INSERT INTO trigger_events ({COLUMNS}) ROWS(bigint, text, text, text, bigint, text, bytea)
    """
    session.start(sql, [to_row(event, request_key) for event in events])()
