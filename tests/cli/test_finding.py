"""`runs list` with words and labels, `errors`, `activity` and `stats`."""

import json
import re
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from projections.runs import node_search
from rp_dag.cli import cli as program
from rp_dag_client import Client, Document
from tests.support.callers import SCRIPT
from tests.support.cli import Cli
from tests.support.entries import node, run
from tests.support.servers import wait_for

NOON = (datetime.now(UTC) - timedelta(3)).replace(hour=12, minute=0, second=0, microsecond=0)


def at(hours):
    return int((NOON + timedelta(hours=hours)).timestamp() * 1000)


def rows(text):
    return [row.split("\t") for row in text.splitlines()]


def failure(run_id, hours, error, **fields):
    return run(run_id, "failed", at(hours), error=error, **fields)


def test_runs_are_found_by_words_labels_and_nodes(api, cli):
    api.store(
        run("a", params={"order": 48213, "name": "Müller"}),
        run("b", "failed", labels={"region": "eu, west", "tier": "a=b"}, error="boom"),
        run("c", labels={"region": "eu, west"}),
        node("c", 2, node="look up", result={"order": 48213}),
    )
    [row] = rows(cli("runs", "list", "MÜLLER", 48213))
    assert (row[0], row[2], row[5:]) == ("a", "done", ["", "order=48213 name=Müller"])
    found = rows(cli("runs", "list", 48213, "--in-nodes"))
    assert {row[0]: row[7] for row in found} == {"a": "", "c": "#2 look up"}
    [row] = rows(cli("runs", "list", "--label", "region=eu, west", "--label", "tier=a=b"))
    assert (row[0], row[5]) == ("b", "boom")

    assert cli("runs", "list", "--label", "region=eu, west", "--count", "-n", 1) == "2\n"
    counted = cli("runs", "list", 48213, "--in-nodes", "--count", "--json")
    assert json.loads(counted) == {"totalCount": 2}
    api.store(node("lost", 1, result=48213))
    row = rows(cli("runs", "list", 48213, "--in-nodes"))[0]
    assert (row[0], row[5], row[7]) == ("lost", "(only its nodes have arrived)", "#1 step-1")
    assert "NAME=VALUE" in cli.fails("runs", "list", "--label", "region")
    assert "needs words" in cli.fails("runs", "list", "--in-nodes")


def test_a_search_of_nodes_goes_on_through_empty_pages(start, monkeypatch):
    api = start()
    api.store(*(e for n in range(4) for e in (run(f"r{n}"), node(f"r{n}", 1, result=f"word{n}"))))
    monkeypatch.setattr(node_search, "SECONDS_A_REQUEST", -1)
    pages = []

    def runs(client, q, in_, cursor, **query):
        given = {"q": q, "in": in_} | ({"cursor": cursor} if cursor else {})
        pages.append(api.get("/v1/executions", **given))
        return Document(json.dumps(pages[-1]).encode())

    monkeypatch.setattr(Client, "runs", runs)
    result = CliRunner().invoke(program, ["runs", "list", "word0", "--in-nodes"])
    assert [row[0] for row in rows(result.stdout)] == ["r0"]
    assert pages[0]["items"] == []


def test_errors_show_what_is_new_and_the_edit_behind_it(api, cli):
    trigger = api.create("Orders")
    cli("triggers", "update", "Orders", "--topic", "moved", "--reason", "a \x07reason")
    fired = {"trigger": {"id": trigger["id"], "revision": 2}}
    long = "refused\x9b " + "again and " * 20
    api.store(*(failure(f"old{n}", n * 4, f"order {n} timed out") for n in range(4)))
    api.store(run("fresh", "failed", datetime.now(UTC).timestamp() * 1000, error=long, **fired))

    since = (NOON + timedelta(hours=2)).isoformat()
    old, new = rows(cli("errors", "--since", since))
    assert (old[1:4], old[8:]) == (["3", "", SCRIPT], ["old3", "", "3", "0", "", ""])
    assert (new[1:3], new[8]) == (["1", "new"], "fresh")
    assert re.match(r"revision 2 of Orders by .*topic: .* → moved \(a \\x07reason\)", new[9])
    assert [row[2] for row in rows(cli("errors"))] == ["", ""]
    assert len(rows(cli("errors", "--until", since))) == 1
    assert cli("errors", "--workflow", "other") == ""
    assert "1 of 2 groups" in cli.run("errors", "-n", 1).err
    assert json.loads(cli("errors", "--json")) == api.get("/v1/errors")

    assert cli("runs", "list", "--error-group", old[0], "--count") == "4\n"
    assert re.search(f"error group +{new[0]}", cli("runs", "show", "fresh"))
    for command, words in {
        ("errors", "--since", since): {new[0], "new", "fresh", "\\x07reason)"},
        ("activity",): {"CANCELLED"},
    }.items():
        shown = re.sub(r"\x1b\[[0-9;]*m", "", cli.on_terminal(*command, columns=80))
        assert words <= set(shown.split()), shown
        assert max(map(len, shown.splitlines())) <= 80, shown


def test_errors_say_what_is_no_longer_known(start, monkeypatch):
    api = start()
    api.store(failure("r", 0, "boom"))
    answer = api.get("/v1/errors") | {"partial": True, "completeSince": at(0)}
    answer["items"][0] |= {"pattern": None, "node": None, "runs": []}
    monkeypatch.setattr(Client, "errors", lambda *_, **query: Document(json.dumps(answer).encode()))
    result = CliRunner().invoke(program, ["errors"])
    [row] = rows(result.stdout)
    assert ("text is gone" in row[5], row[8]) == (True, "")
    assert f"partial: runs from before {NOON:%Y-%m-%dT%H}" in result.stderr


def test_activity_is_in_this_machines_zone(api, cli):
    api.store(run("a", started=at(0)), failure("b", 4, "x"), failure("c", 4, "x", cancelled=True))
    day, next_day = NOON.date(), NOON.date() + timedelta(1)
    assert rows(cli("activity")) == [[f"{day}T00:00:00+00:00", "1", "1", "1", "3"]]
    cli.environment["TZ"] = "Asia/Tokyo"
    assert rows(cli("activity")) == [
        [f"{day}T00:00:00+09:00", "1", "0", "0", "1"],
        [f"{next_day}T00:00:00+09:00", "0", "1", "1", "2"],
    ]
    hours = cli("activity", "--by", "hour", "--timezone", "Asia/Kolkata", "--since", f"{day}T20:00")
    assert rows(hours) == [[f"{day}T21:00:00+05:30", "0", "1", "1", "2"]]
    assert "timezone must" in cli.fails("activity", "--timezone", "Nowhere")


def test_figures_outlive_pruning_and_say_what_is_kept(serve):
    limits = {"RP_DAG_MAX_RUNS": "10", "RP_DAG_MAX_AGE": "30d", "RP_DAG_MAX_BYTES": "10GB"}
    api = serve(limits, workers=1)
    cli = Cli(api.url)
    api.store(*(failure(f"bad-{n}", 0, "boom") for n in range(40)))
    api.store(*(run(f"fine-{n}", started=at(1)) for n in range(160)))
    wait_for(lambda: len(api.run_ids()) <= 10)
    stats = cli.run("stats")
    row = rows(stats.out)[1]
    assert (row[1], row[2], row[-1]) == ("200", "20.0%", str(len(api.run_ids())))
    assert re.search(r"of 10 runs, about [\d.]+MB of 10.0GB, an age .* of 30d", stats.err)
    assert re.search(r"40 failures\S*, \d still kept", cli.on_terminal("errors"))
    assert "The log is complete since" in cli.run("runs", "list", "nothing").err


def test_lag_is_said_once_and_runs_set_aside_are_counted(start, monkeypatch):
    answer = start().get("/v1/errors") | {"behind": {"commits": 7, "ms": 4000}}
    answer |= {"partial": True, "setAside": 2}
    monkeypatch.setattr(Client, "errors", lambda *_, **query: Document(json.dumps(answer).encode()))
    noted = CliRunner().invoke(program, ["errors"]).stderr
    assert noted.count("7 commits (4.0s) behind") == 1
    assert "2 runs could not be summarised" in noted


def test_an_earlier_attempt_is_shown_and_explains_its_group(api, cli):
    api.store(failure("r", 0, "boom"))
    api.store(run("r", started=at(1)), failure("plain", 0, "boom"))
    assert re.search("earlier attempts .* failed  boom", cli("runs", "show", "r"))
    listed = rows(cli("runs", "list", "--error-group", rows(cli("errors"))[0][0]))
    assert [row[5] for row in listed] == ["(an earlier attempt failed this way)", "boom"]


def test_a_catalogues_name_in_place_of_a_script_is_pointed_out(serve):
    catalogue = [{"name": "unpack", "script": SCRIPT}, {"name": "same", "script": "same"}]
    cli = Cli(serve({"WORKFLOWS": json.dumps(catalogue)}, workers=1).url)
    for command in (["runs", "list"], ["errors"], ["activity"]):
        assert f"That of 'unpack' is {SCRIPT}" in cli.run(*command, "--workflow", "unpack").err
    for script in (SCRIPT, "same", "unknown"):
        assert cli.run("errors", "--workflow", script).err == ""


def test_until_a_day_includes_that_day(api, cli):
    api.store(run("r", started=at(0)))
    day = NOON.astimezone().date()
    assert cli("runs", "list", "--until", day, "--count") == "1\n"
    assert cli("runs", "list", "--until", day - timedelta(1), "--count") == "0\n"


def test_the_counts_say_how_large_and_how_exact_they_are(api, cli, sql):
    api.store(run("r"), node("r", 1))
    api.get("/v1/errors")
    sql("UPDATE counts SET span = 96, quarter = quarter - quarter % 96 WHERE span = 4")
    sql("UPDATE counts_complete SET size_bytes = 2500000")
    assert "The counts take about 2.5MB" in cli.run("stats").err
    assert "counted by the UTC day" in cli.run("steps", "workflows/a.js").err
