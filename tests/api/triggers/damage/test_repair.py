"""`history repair`: the way back from a damaged history."""

import pytest

from infra.db.database import pending_migrations
from rp_dag.repair import repair_history
from tests.api.triggers.damage.checks import REFUSED, damaged_at, names
from tests.support.cli import Cli
from tests.support.databases import on_both
from tests.support.paths import FIXTURES


def test_a_gap_from_before_schema_2_opens_and_is_repaired(serve, stored, sql, database_url):
    dialect = database_url.partition(":")[0]
    first_schema = pending_migrations(dialect, 0)[0][1]
    sql(first_schema)
    sql("CREATE TABLE schema_migrations (version integer PRIMARY KEY)")
    sql("INSERT INTO schema_migrations VALUES (1)")
    for line in (FIXTURES / "stored_events.tsv").read_text("utf-8").splitlines():
        revision, topic, trigger_id, actor, at_ms, state = line.split("\t")
        if revision != "3":
            stored.insert(
                (int(revision), topic, trigger_id, actor, int(at_ms), None, state.encode())
            )
    rows = stored.rows()

    api = serve(workers=1)
    cli, repair = Cli(api.url), ("history", "repair", "--database-url", database_url)
    assert damaged_at(api, "/v1/triggers") == 3
    assert "revision 3" in cli.fails("history", "verify")
    exported = cli.run("history", "export")
    assert (exported.returncode, len(exported.out.splitlines())) == (1, 4)
    assert "revision 3" in exported.err
    assert "Would set aside 1 event" in cli(*repair, "--dry-run")
    assert stored.rows() == rows

    cli(*repair, "--actor", "on-call")

    assert stored.rows()[:2] + stored.rows("trigger_events_set_aside") == rows
    assert names(api) == ["Déballer"]
    redone = api.get("/v1/history")["items"][2]
    assert (redone["type"], redone["actor"]) == ("deleted", "on-call")
    assert "was revision 4" in redone["reason"]
    assert api.create()["revision"] == 4
    assert "holds 1 event" in cli("history", "verify")
    for table in ("trigger_events", "trigger_events_set_aside"):
        with pytest.raises(REFUSED, match="append-only"):
            sql(f"DELETE FROM {table}")


@on_both
def test_a_dry_run_does_not_migrate(sql, database_url):
    dry_run = ("history", "repair", "--database-url", database_url, "--dry-run")
    sql("CREATE TABLE unrelated (id integer)")
    assert "does not migrate" in Cli("").fails(*dry_run)

    sql("CREATE TABLE rp_dag_migrations (version integer PRIMARY KEY)")
    sql(pending_migrations(database_url.partition(":")[0], 0)[0][1])
    sql("INSERT INTO rp_dag_migrations VALUES (1)")
    assert "does not migrate" in Cli("").fails(*dry_run)
    assert sql("SELECT version FROM rp_dag_migrations") == [(1,)]

    assert repair_history(database_url, "on-call", dry_run=False) is None
    assert "nothing to repair" in Cli("")(*dry_run)


@on_both
def test_a_fork_is_refused_and_repaired(api, start, stored, database_url):
    for name in "abc":
        api.create(name)
    on_the_lost_event = stored.rows()[2]
    stored.lose("revision > 1")
    api.create("other")
    with stored.unguarded():
        stored.insert(on_the_lost_event)

    assert [damaged_at(worker, "/v1/triggers") for worker in (api, start())] == [3, 3]
    repair_history(database_url, "on-call", dry_run=False)
    assert names(api) == ["a", "other", "c"]
    assert repair_history(database_url, "on-call", dry_run=False) is None


def test_a_repair_does_not_redo_a_changed_event(api, edited, stored, database_url):
    stored.change(2, "actor", "somebody")
    stored.change(3, "state", stored.rows()[2].state.replace(b"moved", b"wrong"))

    repair, _ = repair_history(database_url, "on-call", dry_run=False)

    assert (repair.redone, repair.not_redone) == ([2, 4], [3])
    assert [trigger["topic"] for trigger in api.get("/v1/triggers")["items"]] == ["a"]
    report = api.get("/v1/history/verification")
    assert (report["verified"], report["setAside"]) == (True, 3)


def test_a_repair_keeps_owners_and_expectations(api, stored, database_url):
    fields = {"owner": "billing", "expect": {"every": "1d"}}
    api.create("lost"), api.create("kept", **fields)
    stored.change(1, "state", b"{")
    Cli("")("history", "repair", "--database-url", database_url, "--actor", "on-call")
    [trigger] = api.get("/v1/triggers")["items"]
    assert trigger.items() >= fields.items()
