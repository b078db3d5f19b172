"""`status`, and resolving and muting errors."""

import json
import shlex
import textwrap
import time

from tests.support.callers import SCRIPT
from tests.support.cli import Cli
from tests.support.entries import node, run
from tests.support.servers import wait_for


def now():
    return int(time.time() * 1000)


def listed(cli, *options):
    result = cli.run("status", *options)
    assert result.returncode == (3 if result.out else 0)
    return [row.split("\t") for row in result.out.splitlines()]


def test_an_empty_store_says_how_to_log_a_run_and_its_example_works(
    api, cli, cache_server, monkeypatch
):
    first = cli.run("status")
    assert (first.returncode, first.out, first.err[:11]) == (0, "", "No runs yet")
    assert "pip install ./client" in first.err
    monkeypatch.setenv("RP_DAG_URL", api.url)
    monkeypatch.setenv("RP_DAG_CACHE_URL", cache_server.url)
    example = first.err.partition("log a run:")[2].partition("To look around")[0]
    exec(textwrap.dedent(example), names := {})
    names["log"].close()
    assert cli.run("status").err == "All is well.\n"


def test_status_says_that_all_is_well_or_lists_problems_by_owner(api, cli):
    api.create(owner="billing")
    api.store(run("fine"))
    assert cli.run("status").err == "All is well.\n"
    assert "No trigger has the owner 'biling'" in cli.fails("status", "--owner", "biling")
    api.store(
        run("a", "failed", now() - 2000, error="boom"),
        run("b", "failed", now() - 1000, error="bang", workflow="\x1b[2J.js"),
    )
    assert [row[2] for row in listed(cli)] == ["\\x1b[2J.js", SCRIPT]
    [[kind, _, _, owners, message, *_]] = listed(cli, "--owner", "billing")
    assert (kind, owners) == ("new_error", "billing")
    assert message == f"{SCRIPT} has failed once with a new error: boom"
    assert "owned by billing" in cli.on_terminal("status")
    cut = cli.run("status", "--json", "-n", "1")
    assert (cut.returncode, json.loads(cut.out)["totalCount"]) == (3, 2)
    assert "1 of 2 problems" in cut.err


def test_the_command_that_each_problem_names_runs(serve, sql):
    api = serve(workers=1)
    cli = Cli(api.url)
    trigger = api.create(script="late.js", expect={"every": "1s", "within": "1m"})
    fired = {"id": trigger["id"], "revision": 1}
    api.store(
        run("-it's late", "running", now() - 120_000, workflow="late.js", trigger=fired),
        node("-it's late", 1, started=now()),
        run("$gone", "running", now() - 3_600_000, workflow="quiet.js"),
        run("bad", "failed", now() - 1000, workflow="bad.js", error="boom"),
    )
    sql("UPDATE members SET heard_at = heard_at - 3600000 WHERE run_id = '$gone'")
    losses = {
        "revision": 1,
        "refreshSeconds": 600,
        "droppedEntries": 7,
        "lastDroppedEntryAt": now(),
    }
    api.ok("PUT", "/v1/runtimes/r", losses)
    wait_for(lambda: api.get("/v1/problems")["totalCount"] == 5)
    shown = {row[0]: cli(*shlex.split(row[5])[1:]) for row in listed(cli)}
    for kind, text in {
        "overdue": "late.js",
        "overrunning": "-it's late",
        "new_error": "boom",
        "run_silent": "$gone",
        "dropped_entries": "7",
    }.items():
        assert text in shown[kind]


def test_an_error_is_resolved_returns_and_is_muted(api, cli):
    def marks():
        return cli("errors").rstrip("\n").split("\t")[-1]

    api.store(run("a", "failed", now() - 2000, error="boom"))
    group = cli("errors").split("\t")[0]
    assert "by anonymous: Fixed" in cli("errors", "resolve", group, "-m", "Fixed")
    assert (listed(cli), marks()) == ([], "resolved")
    api.store(run("b", "failed", now(), error="boom"))
    assert (listed(cli)[0][0], marks()) == ("error_returned", "returned")

    assert "is muted until" in cli("errors", "mute", group, "--for", "2h", "-m", "Known")
    assert (listed(cli), marks()) == ([], "returned, muted")
    assert "by anonymous: Known" in cli.on_terminal("errors")
    assert json.loads(cli("--json", "errors", "unmute", group)) == {"id": group, "muted": None}
    cli("errors", "unresolve", group)
    assert (listed(cli)[0][0], marks()) == ("new_error", "")

    assert "must be a duration" in cli.fails("errors", "mute", group, "--for", "soon")
    assert "No error group has the id" in cli.fails("errors", "resolve", "nothing")
    assert "after `errors resolve`" in cli.fails("errors", "--url", api.url, "resolve", group)
    assert marks() == ""
