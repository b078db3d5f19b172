"""PostgreSQL, the database for several replicas: its connection pool."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg
from psycopg import errors
from psycopg_pool import ConnectionPool

from domain.errors import UnavailableError
from infra.db.database import TIMEOUT_SECONDS, DiskError, DuplicateError
from infra.db.drivers.pipeline import Pipeline
from infra.db.drivers.postgres_hosts import PrimaryPipeline
from infra.db.drivers.postgres_session import PostgresSession
from infra.db.drivers.postgres_setup import POOLER_ADVICE, connection_options, first_line
from projections.sql import Access

_POOL_SIZE = 16  # Enough for every request that a worker's concurrency limits let in.

# {local} is true to set them for one transaction, and false for the connection's life.
_SETTINGS = """SELECT
    -- JIT compilation and parallel workers cost more to start than these queries take to run.
    set_config('jit', 'off', {local}),
    set_config('max_parallel_workers_per_gather', '0', {local}),
    -- A plan prepared while a table is small would go on scanning it whole once it is large.
    set_config('enable_seqscan', 'off', {local}),
    -- A frozen worker loses its locks before those who wait for them give up: whether it has
    -- stopped sending, or stopped reading. An abandoned query does not keep its backend.
    set_config('idle_in_transaction_session_timeout', '3s', {local}),
    set_config('tcp_user_timeout', '3s', {local}),
    set_config('statement_timeout', '5s', {local}),
    CASE WHEN NOT {durable} THEN set_config('synchronous_commit', 'off', {local})
        WHEN current_setting('synchronous_commit') = 'off'
        THEN set_config('synchronous_commit', 'on', {local}) END
"""

# This query gives a sentence for each reason why a commit or an edit would fail.
_WRITE_OBSTACLES = r"""
SELECT CASE WHEN pg_is_in_recovery() THEN 'it is a standby' ELSE 'it is read-only' END
WHERE current_setting('transaction_read_only') = 'on'
UNION ALL
SELECT 'it waits for a synchronous standby that is not connected'
-- The setting is `a, b`, which needs one of them, or `[FIRST | ANY] 2 (a, b)`.
FROM regexp_match(
    lower(current_setting('synchronous_standby_names')), '^\s*(?:(?:first|any)?\s*(\d+)\s*\()?(.+)'
) AS wanted
WHERE wanted IS NOT NULL AND current_setting('synchronous_commit') <> 'local'
    AND coalesce(wanted[1]::integer, 1) > (
        SELECT count(*) FROM pg_stat_replication
        -- Only a role with pg_read_all_stats sees sync_state. Any other has to go by the names.
        WHERE coalesce(sync_state IN ('sync', 'quorum'), true) AND EXISTS (
            SELECT FROM regexp_matches(wanted[2], '"([^"]*)"|([^\s,)]+)', 'g') AS name
            WHERE coalesce(name[1], name[2]) = lower(application_name)
                -- PostgreSQL lets these match too, but as a rule they confirm only whole files.
                OR '*' = ANY(name) AND application_name NOT IN ('pg_basebackup', 'pg_receivewal')
        )
    )
UNION ALL
SELECT 'the role lacks ' || privilege || ' on ' || name
FROM (
    VALUES
    ('SELECT', 'trigger_events members runs nodes trees tree_changes run_counts pins erasures'),
    ('INSERT', 'trigger_events members runs nodes trees tree_changes pending_runs earlier_entries'),
    ('UPDATE', 'members runs nodes trees run_counts pins'),
    ('DELETE', 'runs nodes trees tree_changes')
) AS needed (privilege, names), unnest(string_to_array(names, ' ')) AS name
WHERE NOT has_table_privilege(name, privilege)
"""


class PostgresDatabase:
    def __init__(self, url: str, session_state: bool, durable: bool) -> None:
        self._settings = _SETTINGS.format(local=not session_state, durable=durable)
        self._session_state = session_state
        self._each_transaction = [] if session_state else [self._settings.encode()]
        self._next_drain = 0.0
        self._pool = ConnectionPool[Pipeline](
            url,
            connection_class=PrimaryPipeline,
            kwargs=connection_options(url),
            configure=self._configure,
            min_size=1,
            max_size=_POOL_SIZE,
            timeout=TIMEOUT_SECONDS,
            # Give up soon: the next request starts a fresh attempt, with no long backoff.
            reconnect_timeout=1,
            open=True,
        )

    @contextmanager
    def session(self, access: Access = Access.READ) -> Iterator[PostgresSession]:
        try:
            with closing(PostgresSession(self._pool, access, self._each_transaction)) as session:
                yield session
                session.commit()
        except errors.UniqueViolation as error:
            raise DuplicateError from error
        except (errors.DiskFull, errors.IoError) as error:
            raise DiskError("database", first_line(error)) from error
        except errors.ReadOnlySqlTransaction as error:
            self._look_for_primary()
            raise UnavailableError("database", first_line(error)) from error
        except (errors.DuplicatePreparedStatement, errors.InvalidSqlStatementName) as error:
            raise UnavailableError("database", POOLER_ADVICE) from error
        except (
            psycopg.OperationalError,
            errors.InsufficientPrivilege,
            errors.IdleInTransactionSessionTimeout,
            errors.TransactionTimeout,
        ) as error:
            raise UnavailableError("database", first_line(error)) from error

    def check_writable(self) -> None:
        with self.session(Access.WRITE) as session:
            obstacles = session.rows(_WRITE_OBSTACLES)
        if obstacles:
            self._look_for_primary()
            raise UnavailableError("database", obstacles[0][0])

    def vacuum(self) -> bool:
        """The server's files are beyond a client's reach."""
        return True

    def close(self) -> None:
        self._pool.close(timeout=0.5)

    def _configure(self, connection: Pipeline) -> None:
        connection.open_pipeline(may_prepare=self._session_state)
        if self._session_state:
            connection.run(self._settings.encode(), TIMEOUT_SECONDS)

    def _look_for_primary(self) -> None:
        """Connect afresh, at most once a second: the URL may lead to a writable server by now."""
        if (now := time.monotonic()) >= self._next_drain:
            self._next_drain = now + 1
            self._pool.drain()
