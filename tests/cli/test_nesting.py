"""Nested nodes, log lines and handed-off work on the command line."""

import json

from tests.support.entries import T0, node, run, sub

LOGS = [
    {"at": T0 + 1, "level": "INFO", "logger": "shop", "message": "charging\ncard 1"}
    | {"fields": {"order": 4711, "to": "ann", "note": "a b\x1b"}},
    {"at": T0 + 2, "level": "INFO", "logger": "rp_dag", "message": "7 left out", "omitted": 7},
    {"at": T0 + 3.5, "level": "ERROR", "logger": "shop", "message": "\x1b[2Jdeclined", "fields": 7},
]
PRINTED = """
  2026-09-21T14:13:20.001Z INFO     shop: charging order=4711 to=ann note="a b\\u001b"
    card 1
  … 7 lines left out
  2026-09-21T14:13:20.003Z ERROR    shop: \\x1b[2Jdeclined
"""


def names(output):
    return [line.split(" #")[0] for line in output.splitlines() if " #" in line]


def test_nodes_stand_under_the_node_that_they_ran_in(api, cli):
    parents = {1: None, 2: None, 3: 1, 4: 2, 5: 3}
    api.store(run("r"), *(node("r", seq, parentSeq=parent) for seq, parent in parents.items()))
    nested = ["✓ step-1", "  ✓ step-3", "    ✓ step-5", "✓ step-2", "  ✓ step-4"]
    assert names(cli("runs", "tree", "r")) == nested
    folded = cli("runs", "tree", "r", "--level", "0")
    assert (names(folded), "+2 folded" in folded) == (["✓ step-1", "✓ step-2"], True)
    assert "in #3" in cli("runs", "tree", "r", "--watch")
    assert [row["seq"] for row in json.loads(cli("runs", "tree", "r", "--json"))["rows"]] == [
        *parents
    ]


def test_why_and_show_print_log_lines(api, cli):
    api.store(
        run("r", "failed", error="boom", logs="of another shape"),
        node("r", 1, "failed", error="boom", logs=LOGS),
        node("r", 2, "failed", error="boom", parentSeq=1, kind="span"),
    )
    why = cli("runs", "why", "r")
    assert (names(why), f"Logged by step-1:{PRINTED}" in why) == (["✗ step-1", "  ✗ step-2"], True)
    assert cli("runs", "show", "r", "1").endswith(f"boom\n\nLogged:{PRINTED}")
    assert "of another shape" in cli("runs", "show", "r")


def test_a_node_that_handed_work_on_shows_its_childs_state_and_time(api, cli):
    def shown():
        return cli("runs", "tree", "r").splitlines()[1].split()[3:5]

    api.store(run("r"), sub("r", 1, "c", endedAt=T0))
    assert shown()[0] == "waiting"
    assert "which has not started" in cli("runs", "why", "r")
    api.store(run("c", "failed", T0 + 50, error="boom"))
    assert shown() == ["failed", "500ms"]
    assert "step-1 handed work to a child run, which failed.\n\nboom" in cli("runs", "why", "r")
