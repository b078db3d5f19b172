"""`--owner` on every command that takes it, and a trigger's problems in `triggers show`."""

import pytest

from tests.support.two_owners import two_owners

COMMANDS = ("runs list", "errors", "stats", "triggers list", "history list", "history diff 0")


def test_an_owner_narrows_every_list_and_count(api, cli):
    two_owners(api)
    for command in (*COMMANDS, "history list --csv"):
        assert "parcels" in cli(*command.split()), command
        own = cli(*command.split(), "--owner", "billing")
        assert ("invoices" in own, "parcels" in own) == (True, False), command
    failed = [row.split("\t")[2] for row in cli("activity", "--owner", "billing").splitlines()]
    assert failed == ["1"]
    cli("runs", "erase", "--owner", "billing", "--yes")
    assert [run["id"] for run in api.get("/v1/executions")["items"]] == ["parcels-1"]


@pytest.mark.parametrize(("owner", "said"), [("biling", "owner 'biling'"), ("", "owner must be")])
def test_a_mistyped_or_blank_owner_is_not_taken_for_an_empty_list(api, cli, owner, said):
    two_owners(api)
    for command in (*COMMANDS, "activity", "runs erase --yes"):
        answer = cli.run(*command.split(), "--owner", owner)
        assert (said in answer.err, answer.out) == (True, ""), command


def test_show_gives_a_triggers_problems_even_when_snoozed(api, cli):
    def problems(name):
        return " ".join(cli("triggers", "show", name).split("\nproblems")[1].split())

    served = api.create("served")
    api.create("stranded", script="other.js")
    api.ok("PUT", "/v1/runtimes/one", {"revision": 2, "scripts": [served["script"]]})
    assert problems("served") == "none"
    assert problems("stranded").startswith("trigger unserved: No runtime that reports can run")
    cli("snooze", api.get("/v1/problems")["items"][0]["id"], "--for", "1h")
    assert problems("stranded").startswith("trigger unserved (snoozed): ")


@pytest.mark.parametrize(
    ("name", "topic", "said"),
    [("old", "t", "so both fire"), ("new", "t", "so both fire"), ("old", "u", "the same name.")],
)
def test_bringing_back_a_trigger_that_was_made_again_is_warned_of(api, cli, name, topic, said):
    old = api.create("old", "t")["id"]
    cli("triggers", "delete", old)
    assert "same" not in cli.run("history", "restore", "--trigger", old, "--dry-run").err
    api.create(name, topic)
    assert said in cli.fails("history", "restore", "--trigger", old, "--strict")
    assert "same" not in cli.run("history", "restore", "1").err  # That deletes the new one.
