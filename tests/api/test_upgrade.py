"""Databases that a release wrote, taken through every migration since.

A new migration needs no change here. The fixtures' `record.py` says how they were made.
"""

import itertools
import json
import multiprocessing
import os
import re
import signal
from contextlib import closing, suppress

import apsw
import psycopg
import pytest

from domain.log.failures import error_groups
from infra.db import connect
from infra.db.database import pending_migrations
from infra.db.drivers import sqlite
from tests.support.callers import SCRIPT, run_path
from tests.support.databases import on_both, on_postgres, open_sqlite
from tests.support.entries import T0, node, run
from tests.support.paths import FIXTURES
from tests.support.servers import wait_for

RELEASED_SCHEMAS = {"142b0e7": 1, "fbaaca0": 7, "eaa787c": 12}


def of_releases(*revisions):
    return pytest.mark.parametrize("release", revisions, indirect=True)


POSTGRES_SCHEMA = """
    SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default)
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT prosrc FROM pg_proc WHERE pronamespace = 'public'::regnamespace
"""


@pytest.fixture
def dialect(database_url):
    return "postgresql" if connect.is_postgres(database_url) else "sqlite"


@pytest.fixture
def replacements():
    """Texts to replace in the recorded data, to make it hold what a test needs."""
    return {}


@pytest.fixture(autouse=True, params=RELEASED_SCHEMAS)
def release(request, database_url, dialect, sql, replacements):
    """Fills the database as that release left it, and gives the folder of its answers."""
    folder = FIXTURES / "releases" / request.param
    dump = (folder / f"{dialect}.sql").read_text("utf-8")
    for old, new in replacements.items():
        digits = old.encode().hex()  # Entries are dumped as bytes.
        dump = re.sub(digits, new.encode().hex(), dump.replace(old, new), flags=re.IGNORECASE)
    if dialect == "postgresql":
        sql(dump)
    else:
        with closing(open_sqlite(database_url)) as connection:
            connection.execute(f"PRAGMA journal_mode = WAL; {dump}").fetchall()
    schema = RELEASED_SCHEMAS[folder.name]
    table = "schema_migrations" if schema < 8 else "rp_dag_migrations"
    assert sql(f"SELECT max(version) FROM {table}") == [(schema,)]
    return folder


def cut_to(old, new):
    """`new` without the members that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: cut_to(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def assert_whole(api, release, dialect):
    for line in (release / f"{dialect}.answers.jsonl").read_text().splitlines():
        recorded = json.loads(line)
        method, path, body, query = recorded["request"]
        answer = api.request(method, path, body, **query)
        if recorded["exact"]:
            assert answer.content.decode() == recorded["answer"], (path, body)
        else:
            old = json.loads(recorded["answer"])
            assert cut_to(old, answer.json) == old, path
    export = api.request("GET", "/v1/history/export").content
    assert export == (release / f"{dialect}.history.jsonl").read_bytes()


def test_it_gives_the_answers_that_the_release_gave(api, release, dialect):
    assert_whole(api, release, dialect)


@on_postgres
def test_it_is_upgraded_while_every_table_is_published(start, sql, release, dialect):
    sql("CREATE PUBLICATION everything FOR ALL TABLES")
    assert_whole(start(), release, dialect)


@on_both
@of_releases("eaa787c")
def test_its_pins_erasures_and_marks_become_actions(api):
    pin, erasure, resolution, mute = api.get("/v1/actions", order="oldest")["items"]
    assert (pin["kind"], pin["reason"]) == ("pin", "For the post-mortem")
    pinned = api.get("/v1/executions", pinned="true")["items"]
    assert (pin["runs"], pin["workflows"]) == (len(pinned), sorted({r["workflow"] for r in pinned}))
    assert pin["executionId"] in {r["id"] for r in pinned if not r.get("parentExecutionId")}
    assert (erasure["kind"], erasure["runs"], erasure["reason"]) == ("erase", 1, "It logged a key")
    assert (resolution["kind"], resolution["errorGroup"]) == ("resolve", "6dbb7ee4e53085c7")
    assert (mute["kind"], mute["reason"], len(mute["workflows"])) == ("mute", "Known", 1)
    assert mute["until"] > mute["at"]


def test_a_stored_run_is_found_by_its_event(start, sql, dialect):
    [(run_id, stored)] = sql("SELECT id, entry FROM runs ORDER BY id LIMIT 1")
    added = b',"cause":{"topic":"order.placed","id":"msg-17"}}'
    digits = (bytes(stored)[:-1] + added).hex()
    entry = f"x'{digits}'" if dialect == "sqlite" else f"decode('{digits}', 'hex')"
    sql(f"UPDATE runs SET entry = {entry} WHERE id = (SELECT min(id) FROM runs)")
    items = start().get("/v1/executions", topic="order.*", q="msg-17")["items"]
    assert [item["id"] for item in items] == [run_id]


def test_every_run_can_be_read_in_every_way(api):
    run_ids = api.run_ids()
    assert (
        {item["id"] for item in api.get("/v1/executions", limit=100)["items"]} == run_ids != set()
    )
    for run_id in run_ids:
        assert api.get(run_path(run_id))["id"] == run_id
        assert api.get(run_path(run_id, "/why"))["execution"]["id"] == run_id
        rows = api.get(run_path(run_id, "/tree"))["rows"]
        assert [row["seq"] for row in rows] == [row["seq"] for row in api.tree(run_id)["rows"]]
        assert api.get(run_path(run_id, "/export"), format="otlp")["resourceSpans"]
    assert sum(item["kept"] for item in api.get("/v1/stats/workflows")["items"]) == len(run_ids)


def test_work_goes_on_where_the_release_stopped(api):
    before, run_ids = api.get("/v1/history/verification"), api.run_ids()
    fields = {"name": "Once", "topic": "order.*", "script": SCRIPT}
    again = api.request("POST", "/v1/triggers", fields, {"Idempotency-Key": "once"})
    assert again.json["revision"] == 1
    assert api.create("New")["revision"] == before["revision"] + 1
    after = api.get("/v1/history/verification", head=before["head"])
    assert (after["verified"], after["keptHeadRevision"]) == (True, before["revision"])

    api.store(run("no-record"), node("no-record", 2))
    assert [row["seq"] for row in api.tree("no-record")["rows"]] == [1, 2]
    assert api.run_ids() == run_ids | {"no-record"}


@of_releases("fbaaca0", "eaa787c")
def test_pins_samples_erasures_and_counts_of_pruned_runs_are_kept(api, release):
    assert [item["id"] for item in api.get("/v1/executions", pinned="true")["items"]] == ["old-1"]
    assert {"old-3", "old-7"} < api.run_ids()
    erased = api.request("GET", run_path("old-199"))
    assert (erased.status, erased.json["erasure"]["reason"]) == (410, "It logged a key")
    groups = api.get("/v1/errors", workflow="old.js")["items"]
    assert [group["count"] for group in groups] == [40, 1, 1]
    [figures] = (w for w in api.get("/v1/stats/workflows")["items"] if w["workflow"] == "old.js")
    # Durations of pruned runs were not counted before schema 9.
    timed = figures["kept"] if RELEASED_SCHEMAS[release.name] < 9 else 200
    assert (figures["total"], figures["failed"], figures["timed"]) == (200, 42, timed)


@of_releases("eaa787c")
def test_replays_of_runs_that_the_release_pruned_count_once(api):
    replays = [
        run(f"old-{n}", started=T0 - 3_600_000 + n * 10_000, workflow="old.js") for n in range(199)
    ]
    api.store(*replays, run("old-200", workflow="old.js"))
    [figures] = (w for w in api.get("/v1/stats/workflows")["items"] if w["workflow"] == "old.js")
    assert figures["total"] == 201


@of_releases("fbaaca0")
def test_an_error_whose_pattern_has_changed_is_not_new_and_keeps_its_count(start, sql):
    """As if the release had masked one more word of the commonest error."""
    [(group_id,)] = sql("SELECT id FROM error_groups WHERE failures = 40")
    for table, column in (
        ("error_groups", "id"),
        ("group_counts", "group_id"),
        ("failures", "error_group"),
    ):
        sql(f"UPDATE {table} SET {column} = 'former' WHERE {column} = '{group_id}'")
    api = start()
    assert api.get("/v1/errors", workflow="old.js")["items"][0]["count"] == 40

    errors = ["order 7 not found", "HTTP 429 from the bank", "Datei „b.csv“ fehlt", "disk full"]
    for n, error in enumerate(errors):
        fields = {"error": error, "workflow": "old.js"}
        api.store(run(f"new{n}", "failed", **fields), node(f"new{n}", 1, "failed", error=error))
    groups = api.get("/v1/errors", workflow="old.js", since=T0)["items"]
    assert [group["pattern"] for group in groups if group["new"]] == ["disk full"]
    counts = [group["count"] for group in api.get("/v1/errors", workflow="old.js")["items"]]
    assert counts == [41, 2, 1, 1, 1]


@of_releases("eaa787c")
def test_a_later_change_of_patterns_keeps_each_groups_counts_sighting_and_marks(
    start, sql, database_url, monkeypatch
):
    before = sql("SELECT failures, first_seen_at FROM error_groups WHERE workflow = 'old.js'")
    [(old_id,)] = sql("SELECT id FROM error_groups WHERE failures = 40")
    sql(f"INSERT INTO error_marks VALUES ('{old_id}', 'muted', 'ada', 1, NULL, 9e12, NULL)")
    connect.migrate(database_url)

    pattern_of = error_groups.pattern_of
    monkeypatch.setattr(error_groups, "pattern_of", lambda *error: f"now {pattern_of(*error)}")
    sql("UPDATE projector SET regroup_due = 1")
    connect.migrate(database_url)

    groups = start().get("/v1/errors", workflow="old.js")["items"]
    assert [group["pattern"][:4] for group in groups] == ["now "] * 3
    assert sorted((group["count"], group["firstSeenAt"]) for group in groups) == sorted(before)
    assert (groups[0]["id"] != old_id, groups[0]["muted"]["by"]) == (True, "ada")
    assert sql(f"SELECT 1 FROM error_groups WHERE id = '{old_id}'") == []
    assert sql("SELECT regroup_due FROM projector") == [(0,)]


LEAKY_STEP, LEAKY_ERROR = "login password=swordfish", " not found by sshpass -p marlin"


@on_both
@pytest.mark.parametrize(
    "replacements", [{"step-1": LEAKY_STEP, "step-*": LEAKY_STEP, " not found": LEAKY_ERROR}]
)
def test_secrets_leave_what_was_derived_and_no_old_error_is_new(start, sql, release, database_url):
    schema = RELEASED_SCHEMAS[release.name]
    if schema > 1:
        [(old_id, first_seen_at)] = sql(
            "SELECT id, first_seen_at FROM error_groups WHERE failures = 40"
        )
    if schema >= 12:
        for kind in ("muted", "resolved"):
            mark = f"'{old_id}', '{kind}', 'ada', 1, NULL, 9e12, NULL"
            sql(f"INSERT INTO error_marks VALUES ({mark})")
        # Only pruned runs had this release.
        for series, name in (("releases", ""), ("error_releases", f"{old_id} ")):
            sql(f"""
                INSERT INTO counts (series, key, span, quarter, name, done, failed, cancelled,
                    touched_at)
                SELECT '{series}', key, span, quarter, '{name}v1 password=swordfish', 0, 2, 0,
                    touched_at
                FROM counts WHERE series = 'failing' AND key = '=old.js' AND quarter IN (0, 1988884)
                    AND span < 2
            """)
    api = start()
    wait_for(lambda: not sql("SELECT 1 FROM pending_runs"))

    steps = api.get("/v1/stats/steps", workflow="old.js" if schema > 1 else SCRIPT)["items"]
    assert sql("SELECT 1 FROM nodes WHERE name LIKE '%swordfish'")
    assert sql("SELECT 1 FROM counts WHERE name = 'login password=<redacted>'")
    derived = [
        sql(f"SELECT {columns}")
        for columns in (
            "name FROM counts",
            "node, pattern FROM failures",
            "contributions FROM summaries",
            "slow_steps FROM workflow_counts",
        )
    ]
    assert not re.search("swordfish|marlin", str([derived, steps, api.get("/v1/errors")]))
    if schema == 1:  # It had no groups and no counts.
        return
    group, *others = api.get("/v1/errors", workflow="old.js")["items"]
    assert group["id"] != old_id
    assert group["pattern"] == "order <*> not found by sshpass -p <*>"
    assert (group["count"], group["firstSeenAt"], len(others)) == (40, first_seen_at, 2)
    if schema >= 12:
        assert (group["muted"]["by"], group["resolved"]["returnedAt"]) == ("ada", None)
        assert group["releases"] == [{"release": "v1 password=<redacted>", "count": 2}]
        assert [step["count"] for step in steps] == [199]


def test_the_migrations_table_is_renamed_and_its_old_name_freed(database_url, dialect, sql):
    connect.migrate(database_url)
    sql("CREATE TABLE schema_migrations (name text CONSTRAINT schema_migrations_pkey PRIMARY KEY)")
    connect.migrate(database_url)
    recorded = sql("SELECT version FROM rp_dag_migrations ORDER BY version")
    assert recorded == [(number,) for number, _ in pending_migrations(dialect, 0)]


def migrate_until_killed(url, last_statement):
    """Runs in a child process, which kills itself as that statement begins."""
    statements = itertools.count(1)

    def count(_):
        if next(statements) == last_statement:
            os.kill(os.getpid(), signal.SIGKILL)

    def execute(connection, query, *arguments, execute=psycopg.Connection.execute):
        count(query)
        cursor = execute(connection, query, *arguments)
        count(query)  # Also after it, so that the last is killed just before its commit.
        return cursor

    def traced(*arguments, connect=sqlite.open_connection):
        connection = connect(*arguments)
        connection.execute("PRAGMA cache_size = 1")  # So that unfinished work reaches the disk.
        connection.trace_v2(apsw.SQLITE_TRACE_STMT, count)
        return connection

    psycopg.Connection.execute, sqlite.open_connection = execute, traced
    connect.migrate(url)


def contents(url):
    if not connect.is_postgres(url):
        with closing(open_sqlite(url)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            # The VACUUM before an upgrade changes the schema's order and its page numbers.
            schema = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
            queries = [schema, *(f"SELECT * FROM {name}" for (name,) in tables)]
            return {query: connection.execute(query).fetchall() for query in queries}
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        queries = [POSTGRES_SCHEMA, *(f"SELECT t::text FROM {name} t" for (name,) in tables)]
        return {query: sorted(connection.execute(query)) for query in queries}


@pytest.mark.slow
def test_a_migration_killed_at_any_statement_loses_nothing(
    database_url, release, dialect, sql, start
):
    def version():
        """None until the migrations table has its name."""
        with suppress(apsw.SQLError, psycopg.errors.UndefinedTable):
            return sql("SELECT max(version) FROM rp_dag_migrations")[0][0]

    reached, before, statement, kills = version(), contents(database_url), 1, 0
    while True:
        process = multiprocessing.get_context("fork").Process(
            target=migrate_until_killed, args=(database_url, statement)
        )
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        kills += 1
        if version() == reached:
            assert contents(database_url) == before, f"killed at statement {statement}"
            statement += 1
        else:  # One migration was committed, so go through the next from its start.
            reached, before, statement = version(), contents(database_url), 1

    pending = pending_migrations(dialect, RELEASED_SCHEMAS[release.name])
    assert kills > len(pending)
    assert version() == pending_migrations(dialect, 0)[-1][0]
    assert_whole(start(), release, dialect)


@of_releases("eaa787c")
def test_runs_that_were_being_pruned_or_erased_go_on_their_way(start, sql):
    sql("UPDATE members SET tree_id = '-' WHERE run_id IN ('plain', 'leaky')")
    sql("INSERT INTO erasures VALUES ('leaky', 'ada', 9000000000000, NULL)")
    api = start()
    left = "SELECT run_id, state FROM members WHERE run_id IN ('plain', 'leaky', 'old-199')"
    wait_for(lambda: sorted(sql(left)) == [("leaky", "erased"), ("old-199", "erased")])
    api.store(run("plain"), run("leaky"))
    assert api.run_ids() & {"plain", "leaky"} == {"plain"}
