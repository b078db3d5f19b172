"""Changing trigger_events behind the service's back, as a fault or an administrator could."""

from contextlib import contextmanager

from infra.db import connect
from projections.triggers.event_rows import EventRow

COLUMNS = ", ".join(EventRow._fields)


class StoredEvents:
    def __init__(self, sql, database_url):
        self._sql, self._postgres = sql, connect.is_postgres(database_url)

    def rows(self, table="trigger_events"):
        return [EventRow(*r) for r in self._sql(f"SELECT {COLUMNS} FROM {table} ORDER BY revision")]

    def insert(self, row):
        values = ", ".join(map(self._literal, row))
        self._sql(f"INSERT INTO trigger_events ({COLUMNS}) VALUES ({values})")

    def change(self, revision, column, value):
        assignment = f"{column} = {self._literal(value)}"
        with self.unguarded():
            self._sql(f"UPDATE trigger_events SET {assignment} WHERE revision = {revision}")

    def lose(self, condition):
        with self.unguarded():
            self._sql(f"DELETE FROM trigger_events WHERE {condition}")

    @contextmanager
    def unguarded(self):
        if self._postgres:
            self._sql("ALTER TABLE trigger_events DISABLE TRIGGER USER")
            yield
            self._sql("ALTER TABLE trigger_events ENABLE TRIGGER USER")
            return
        guards = self._sql(
            "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
            " AND tbl_name = 'trigger_events'"
        )
        for name, _ in guards:
            self._sql(f"DROP TRIGGER {name}")
        yield
        for _, definition in guards:
            self._sql(definition)

    def _literal(self, value):
        if isinstance(value, bytes):
            return ("'\\x{}'" if self._postgres else "x'{}'").format(value.hex())
        return "NULL" if value is None else repr(value)
