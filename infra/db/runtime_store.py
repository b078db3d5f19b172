"""The last report of each runtime, in the database so that every replica lists the same."""

import msgspec

from domain.triggers.runtime_report import RuntimeReport
from projections.sql import Access, Database
from projections.triggers.runtimes import StoredReport

_REPORT = msgspec.json.Decoder(RuntimeReport)


class SqlRuntimeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, stored: StoredReport, since: int, limit: int) -> bool:
        row = {
            "name": stored.name,
            "heard_at": stored.heard_at,
            "report": msgspec.json.encode(stored.report).decode(),
            "truncated": int(stored.truncated),
        }
        with self._database.session(Access.OVERWRITE) as session:
            if session.rows("update_runtime", **row):
                return True
            session.rows("lock_runtime_list")
            session.rows("delete_expired_runtimes", since=since)
            if session.rows("count_other_runtimes", name=stored.name)[0][0] >= limit:
                session.rows("note_runtime_turned_away", at_ms=stored.heard_at)
                return False
            session.rows("insert_runtime", **row)
            return True

    def delete(self, name: str) -> None:
        with self._database.session(Access.WRITE) as session:
            session.rows("delete_runtime", name=name)

    def read(self, since: int) -> tuple[list[StoredReport], int | None]:
        with self._database.session(Access.READ) as session:
            rows = session.rows("runtimes_heard_since", since=since)
            turned_away = session.rows("runtime_turned_away_since", since=since)
        reports = [
            StoredReport(name, heard_at, _REPORT.decode(report), bool(truncated))
            for name, heard_at, report, truncated in rows
        ]
        return reports, turned_away[0][0] if turned_away else None
