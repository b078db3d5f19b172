"""`snooze`, `unsnooze` and `status --snoozed`."""

import json

from tests.support.servers import wait_for


def test_a_snoozed_problem_leaves_the_status_but_not_all_is_well(api, cli):
    api.create(expect={"every": "1s"})
    wait_for(lambda: api.get("/v1/problems")["items"])
    problem, severity, _ = cli.run("status").out.split("\t")[6:]
    assert severity == "critical"
    shown = cli.on_terminal("status")
    assert "critical: overdue" in shown
    assert f"id {problem}" in shown

    assert "by anonymous: Known" in cli("snooze", problem, "--for", "2h", "-m", "Known")
    quiet = cli.run("status")
    assert (quiet.returncode, quiet.out) == (0, "")
    assert quiet.err == "Only snoozed problems remain.\n1 problem is snoozed; use --snoozed.\n"
    assert cli("status", "--snoozed").endswith("by anonymous: Known\n")
    assert "snoozed until" in cli.on_terminal("status", "--snoozed")

    assert json.loads(cli("unsnooze", problem, "--json")) == {"id": problem, "snoozed": None}
    assert cli.run("status").returncode == 3
    assert cli.run("status", "--snoozed").err == "No problem is snoozed.\n"
    assert "No problem has the id" in cli.fails("snooze", "nothing", "--for", "2h")
