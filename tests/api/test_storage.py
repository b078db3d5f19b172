"""What is stored must open in every later release."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import apsw
import falcon.testing
import psycopg
import pytest

from domain.errors import SetupError
from infra.db import connect
from infra.db.database import DuplicateError
from projections.runs.stats import Stats
from projections.sql import Access
from tests.support.databases import on_both
from tests.support.paths import FIXTURES


@on_both
def test_stored_events_stay_readable(start, database_url, sql):
    """The rows in the fixture are the stored format. Add to them; never change them."""
    connect.migrate(database_url)
    for row in (FIXTURES / "stored_events.tsv").read_text("utf-8").splitlines():
        *columns, state = row.split("\t")
        blob = "'\\x{}'" if connect.is_postgres(database_url) else "x'{}'"
        values = ", ".join([*map(repr, columns), blob.format(state.encode().hex())])
        names = "revision, topic, trigger_id, actor, at_ms, state"
        sql(f"INSERT INTO trigger_events ({names}) VALUES ({values})")

    api = start()
    history = api.get("/v1/history")["items"]
    assert [event["type"] for event in history] == ["created", "created", "updated", "deleted"]
    [trigger] = api.get("/v1/triggers")["items"]
    assert (trigger["name"], trigger["params"], trigger["enabled"]) == (
        "Déballer",
        {"n": 2**70},
        False,
    )
    api.delete(trigger)
    assert api.get("/v1/history", after=4)["items"][0]["previousHash"] == history[-1]["hash"]


@on_both
def test_the_database_refuses_to_rewrite_history(api, sql, database_url):
    api.create()
    own = (
        "TRUNCATE trigger_events"
        if connect.is_postgres(database_url)
        else "INSERT OR REPLACE INTO trigger_events SELECT * FROM trigger_events"
    )
    for statement in ("UPDATE trigger_events SET actor = 'x'", "DELETE FROM trigger_events", own):
        with pytest.raises((apsw.Error, psycopg.Error), match="append-only"):
            sql(statement)


@on_both
def test_processes_that_start_together_migrate_once(database_url, sql):
    with ProcessPoolExecutor(6) as processes:
        list(processes.map(connect.migrate, [database_url] * 6))
    assert sql("SELECT count(*) FROM run_counts") == [(1,)]


@on_both
def test_a_database_from_a_newer_release_is_refused_untouched(database_url, sql):
    connect.migrate(database_url)
    sql("INSERT INTO rp_dag_migrations VALUES (9999)")
    path = Path(database_url.removeprefix("sqlite:///"))

    def contents():
        if connect.is_postgres(database_url):
            return sql("SELECT tablename FROM pg_tables"), sql("SELECT * FROM rp_dag_migrations")
        return path.read_bytes()

    before = contents()
    with pytest.raises(SetupError, match="newer release"):
        connect.migrate(database_url)
    assert contents() == before


def test_postgres_must_store_utf8(postgres):
    with pytest.raises(SetupError, match="LATIN1"):
        connect.migrate(postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0"))


@on_both
@pytest.mark.parametrize(
    "mistake",
    [
        "SELECT no_such_column FROM announced",
        "SELEC 1",
        "INSERT INTO announced VALUES (NULL)",
        "UPDATE trigger_events SET actor = 'x'",
    ],
)
def test_a_mistake_in_our_sql_is_a_logged_500(api, mistake, caplog, database_url, monkeypatch):
    api.create()

    def count_runs(stats):
        with (
            closing(connect.open_database(database_url)) as db,
            db.session(Access.WRITE) as session,
        ):
            session.rows(mistake)

    monkeypatch.setattr(Stats, "overview", count_runs)
    assert falcon.testing.simulate_get(api.app, "/v1/stats", host="localhost").status_code == 500
    [record] = [record for record in caplog.records if record.levelname == "ERROR"]
    assert isinstance(record.exc_info[1], apsw.Error | psycopg.Error)


@on_both
def test_only_a_taken_key_is_a_duplicate(database_url, sql):
    connect.migrate(database_url)
    sql("CREATE TABLE t (id bigint PRIMARY KEY, n bigint UNIQUE CHECK (n > 0))")
    with closing(connect.open_database(database_url)) as opened:

        def insert(*row):
            with opened.session(Access.WRITE) as session:
                session.start("INSERT INTO t ROWS(bigint, bigint)", [row])()

        insert(1, 1)
        for row in [(1, 2), (2, 1)]:
            with pytest.raises(DuplicateError):
                insert(*row)
        with pytest.raises((apsw.ConstraintError, psycopg.errors.CheckViolation)):
            insert(2, 0)


def test_casts_and_quoted_colons_survive_translation(postgres):
    text = "SELECT :n::int + 1, '12:30 :n'::text, :text::text"
    with (
        closing(connect.open_database(postgres.url())) as opened,
        opened.session(Access.READ) as session,
    ):
        assert session.rows(text, n=1, text="a") == [(2, "12:30 :n", "a")]
