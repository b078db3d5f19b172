"""The least work that stores and reads the same entries, to compare rp-dag with.

It is one process with no HTTP and no validation, and a table keyed by run and seq.
"""

from itertools import chain
from typing import Any

import psycopg
import redis

from tests.support.databases import open_sqlite

_UPSERT = "INSERT INTO baseline {} ON CONFLICT (run_id, seq) DO UPDATE SET entry = excluded.entry"
_SELECT = (
    "SELECT run_id, seq, entry FROM baseline WHERE run_id BETWEEN {0} AND {0} ORDER BY run_id, seq"
)


def connect(url: str) -> Any:
    """The driver's own connection, committing each statement."""
    if url.startswith("postgres"):
        return psycopg.connect(url, autocommit=True)
    return open_sqlite(url)


class Baseline:
    def __init__(self, url: str, cache_url: str) -> None:
        self._cache = redis.Redis.from_url(cache_url, protocol=2)
        self._on_postgres = url.startswith("postgres")
        self._database = connect(url)
        if self._on_postgres:
            self._database = self._database.cursor(binary=True)
            columns = 'run_id text COLLATE "C", seq integer, entry bytea'
        else:
            self._database.execute(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32000"
            ).fetchall()
            columns = "run_id TEXT, seq INTEGER, entry BLOB"
        self._database.execute(f"CREATE TABLE baseline ({columns}, PRIMARY KEY (run_id, seq))")

    def commit(self, keys: list[str]) -> None:
        entries = self._cache.mget(keys)
        # A key is dag:log:<id>:exec or dag:log:<id>:n:<six digits>.
        run_ids = [key[8:-5] if key[-1] == "c" else key[8:-9] for key in keys]
        seqs = ["0" if key[-1] == "c" else key[-6:] for key in keys]
        if self._on_postgres:
            # For the small columns, array literals are faster than psycopg's binary arrays.
            rows = "SELECT * FROM unnest(%t::text[], %t::integer[], %b::bytea[])"
            columns = [f"{{{','.join(run_ids)}}}", f"{{{','.join(seqs)}}}", entries]
            self._database.execute(_UPSERT.format(rows), columns, prepare=True)
        else:
            rows = "VALUES " + ",".join(["(?,?,?)"] * len(keys))
            self._database.execute(
                _UPSERT.format(rows), list(chain(*zip(run_ids, seqs, entries, strict=True)))
            )

    def select(self, root: str) -> list[Any]:
        """Every entry of the runs whose ids start with `root`."""
        statement = _SELECT.format("%s" if self._on_postgres else "?")
        return list(self._database.execute(statement, [root, f"{root}~"]).fetchall())

    def close(self) -> None:
        (self._database.connection if self._on_postgres else self._database).close()
