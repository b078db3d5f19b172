"""`runs why`, `tree`, `list` and `show` on failures that are inferred, handled or cancelled."""

from tests.support.entries import T0, node, run


def test_the_cli_tells_a_cause_from_what_was_handled_or_cancelled(api, cli):
    api.store(
        run("r", "failed", error="payment failed"),
        node("r", 1, "failed", error="flaky"),
        node("r", 2, "failed", T0 + 20, error="HTTP 402", stack="at charge()"),
        node("r", 3, "failed", T0 + 20, error="stop", cancelled=True),
        run("off", "failed", cancelled=True),
        run("ok"),
    )
    why = cli("runs", "why", "r")
    assert [text in why for text in ("#2", "at charge()", "inferred", "payment failed", "#1")] == [
        1,
        1,
        1,
        1,
        0,
    ]
    rows = cli("runs", "tree", "r").splitlines()[1:4]
    assert [("handled" in row, "cancelled" in row) for row in rows] == [(1, 0), (0, 0), (0, 1)]
    listed = cli("runs", "list", "--status", "cancelled", "--status", "done").splitlines()
    assert [line.split("\t")[:3:2] for line in listed] == [["ok", "done"], ["off", "cancelled"]]
    assert "failed" not in cli("runs", "show", "r", 3)
