"""Choosing the writable host among those that a PostgreSQL URL lists."""

import os
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_attempts, conninfo_to_dict, timeout_from_conninfo

from infra.db.drivers.pipeline import Pipeline

# For each target_session_attrs that asks for a primary: whether this server will do.
_IS_SUITABLE = {
    "read-write": b"SELECT current_setting('transaction_read_only') = 'off'",
    "primary": b"SELECT NOT pg_is_in_recovery()",
}


class PrimaryPipeline(Pipeline):
    """Asks each host what it is.

    libpq would go by the server's greeting. PgBouncer repeats the first that it ever heard, so
    there a promoted standby stays a standby, and a dead primary stays a primary.
    """

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        own = {name: options.pop(name) for name in ("autocommit", "prepare_threshold")}
        given = conninfo_to_dict(conninfo, **options)
        wanted = given.get("target_session_attrs") or os.environ.get("PGTARGETSESSIONATTRS")
        if not (question := _IS_SUITABLE.get(str(wanted))):
            return super().connect(conninfo, **options, **own)
        causes = []
        for host in conninfo_attempts(given | {"target_session_attrs": "any"}):
            try:
                connection = super().connect(**host, **own)  # type: ignore[arg-type]
                connection._close_unless(question, timeout_from_conninfo(given))  # noqa: SLF001
            except psycopg.Error as error:
                causes.append(str(error).partition("\n")[0])
            else:
                return connection
        raise psycopg.OperationalError(f"no host accepts writes: {'; '.join(causes)}")

    def _close_unless(self, question: bytes, timeout: float) -> None:
        try:
            self.open_pipeline(may_prepare=False)
            if self.run(question, timeout) != [(True,)]:
                raise psycopg.OperationalError(f"{self.info.host}:{self.info.port} is read-only")
            self.pgconn.exit_pipeline_mode()
        except BaseException:
            self.close()
            raise
