import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rp_dag_client import Client
from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import run
from tests.support.servers import wait_for

FILE = f"- {{name: b, topic: t, script: {SCRIPT}}}".encode()
AGE = "UPDATE runtimes SET heard_at = heard_at - 120000 WHERE name = 'quiet'"


@pytest.fixture
def client(api):
    with Client(api.url) as client:
        yield client


def until_revision(client, revision):
    wait_for(lambda: client.triggers()["revision"] >= revision, 30)


@on_both
def test_list_and_forget(api, cli, client, sql):
    api.create()
    losses = {"heldBack": {"T": 2}, "droppedEvents": 1, "disconnections": 2, "droppedEntries": 5}
    losses["failedFirings"] = {"F": {"count": 3, "error": "KeyError", "lastAt": 86_400_000 * 9}}
    client.report_runtime("a/1", {"revision": 1, "bus": "up"} | losses)
    client.report_runtime("b", {"revision": 0, "denied": ["x\x1b"]})
    client.report_runtime("quiet", {"revision": None})
    sql(AGE)
    a, b, quiet = (text.split("\t") for text in cli("runtimes", "list").splitlines())
    assert a[:4] == ["a/1", "current", "1", "up"]
    failed, others = a[6].split("; ", 1)
    assert failed.startswith("3 firings of F failed with KeyError (last 1970-01-")
    assert others == (
        "held back 2 events of T; dropped 1 event; lost the bus 2 times; dropped 5 log entries"
    )
    assert (b[1], b[5]) == ("behind", "it holds revision 0 of 1; the bus denies it x\\x1b")
    assert quiet[:3] == ["quiet", "unheard", ""]

    assert cli("runtimes", "forget", "a/1") == "Forgot a/1\n"
    assert cli("runtimes", "forget", "a/1") == "a/1 was not listed\n"
    sql(f"UPDATE runtime_list SET turned_away_at = {int(time.time() * 1000)}")
    result = cli.run("runtimes", "list", "--json")
    assert [item["name"] for item in json.loads(result.out)["items"]] == ["b", "quiet"]
    assert "may be missing" in result.err


def test_every_edit_waits_until_the_runtime_reports_it(cli, client):
    client.report_runtime("r", {"revision": 0})
    edits = [
        ("triggers", "create", "a", "--topic", "t", "--script", SCRIPT),
        ("triggers", "update", "a", "--topic", "u"),
        ("triggers", "disable", "a"),
        ("triggers", "enable", "a"),
        ("triggers", "delete", "a"),
        ("triggers", "apply", "-"),
        ("history", "restore", "--trigger", "a"),
    ]
    with ThreadPoolExecutor(1) as thread:
        for revision, edit in enumerate(edits, 1):
            waiting = thread.submit(cli.run, *edit, "--json", "--wait", "30s", stdin=FILE)
            until_revision(client, revision)
            time.sleep(0.3)
            assert not waiting.done(), edit
            client.report_runtime("r", {"revision": revision, "scripts": [SCRIPT]})
            result = waiting.result()
            assert (result.returncode, bool(json.loads(result.out))) == (0, True), result.err
            assert f"Revision {revision} is live" in result.err


@on_both
def test_a_failed_wait_names_those_without_the_edit(api, cli, client, sql):
    api.create("a")
    client.report_runtime("slow", {"revision": 1})
    client.report_runtime("quiet", {"revision": 1})
    client.report_runtime("restored", {"revision": 9})
    client.report_runtime("forked", {"revision": 2, "hash": "f" * 64})
    client.report_runtime("prompt", {"revision": 2, "bus": "down"})
    sql(AGE)
    for _ in range(2):  # The second changes nothing, and the edit is still not live.
        result = cli.run("triggers", "disable", "a", "--wait", "300ms")
        *named, verdict = result.err.splitlines()
        assert [text.split()[0] for text in named] == ["forked", "quiet", "restored", "slow"]
        assert (result.returncode, "is saved, but 4 of 5" in verdict) == (1, True)
    assert client.triggers()["items"][0]["enabled"] is False

    for name in ("slow", "quiet", "restored", "forked"):
        client.forget_runtime(name)
    api.create("a later edit, which is not waited for")
    result = cli.run("triggers", "disable", "a", "--wait", "0s")
    assert (result.returncode, "its bus is down" in result.err) == (0, True)


def test_a_wait_fails_with_no_runtime_and_a_wrong_one_edits_nothing(api, cli, client):
    api.create("a")
    for wrong in (
        ("triggers", "disable", "a", "--wait", "soon"),
        ("triggers", "apply", "-", "--check", "--wait", "1s"),
        ("history", "restore", "0", "--dry-run", "--wait", "1s"),
    ):
        assert cli.run(*wrong, stdin=FILE).returncode == 2
    assert client.triggers()["revision"] == 1
    result = cli.run("triggers", "disable", "a", "--wait", "1h")
    assert (result.returncode, "is saved, but no runtime is listed" in result.err) == (1, True)


def test_the_edit_is_said_to_be_saved_when_the_service_stops_during_the_wait(api, cli, client):
    api.create("a")
    client.report_runtime("r", {"revision": 1})
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(cli.run, "triggers", "disable", "a", "--wait", "4s")
        until_revision(client, 2)
        api.service.stop()
        result = waiting.result()
    assert (result.returncode, "is saved, but the runtimes cannot" in result.err) == (1, True)


def test_a_run_shows_what_caused_it_and_what_it_caused(api, cli):
    cause = {"topic": "file.ready", "executionId": "first one", "hops": 1}
    api.store(run("first one"), run("second", cause=cause), run("other"))
    listed = cli("runs", "list", "--caused-by", "first one")
    assert [text.split("\t")[0] for text in listed.splitlines()] == ["second"]
    assert "1 run: rp-dag runs list --caused-by 'first one'" in cli("runs", "show", "first one")
    shown = [" ".join(text.split()) for text in cli("runs", "show", "second").splitlines()]
    assert {"cause file.ready", "caused by first one", "hops 1"} <= set(shown)
