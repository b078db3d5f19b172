"""`runs event`, `--topic`, and what `why` and `show` say of events."""

import json

from tests.support.entries import T0, run

CAUSE = {"topic": "order.placed", "id": "msg-17", "stream": "SHOP", "sequence": 4031}
BODY = '{"total":  1.10, "note": "\\u001b[2J"}'
EVENT = {"headers": {"X-From": "till\x1b[2J"}, "data": json.loads(BODY), "format": "json"}


def test_the_body_is_piped_as_it_was_published_and_the_rest_goes_beside_it(api, cli):
    api.store(run("a", cause=CAUSE, event=EVENT | {"exact": True, "text": BODY}))
    result = cli.run("runs", "event", "a")
    assert (result.returncode, result.out) == (0, BODY)
    assert [text.split(maxsplit=1) for text in result.err.splitlines()] == [
        ["topic", "order.placed"],
        ["event", "id  msg-17"],
        ["stream", "SHOP"],
        ["sequence", "4031"],
        ["header", "X-From: till\\x1b[2J"],
    ]
    assert json.loads(cli("runs", "event", "a", "--json"))["event"]["text"] == BODY
    shown = cli("runs", "show", "a")
    assert all(text in shown for text in ("msg-17", "SHOP", "rp-dag runs event a"))


def test_text_and_binary_bodies_come_back_as_their_bytes(api, cli):
    api.store(
        run("text", event={"data": "é\x1b[2J", "format": "text", "exact": True}),
        run("binary", event={"data": "é".encode().decode("latin-1"), "format": "binary"}),
    )
    assert (cli("runs", "event", "text"), cli("runs", "event", "binary")) == ("é\x1b[2J", "é")
    assert "\x1b[2J" not in cli.on_terminal("runs", "event", "text")


def test_it_says_when_the_copy_is_not_exact_or_there_is_none(api, cli):
    api.store(run("a", "failed", cause=CAUSE, event={"data": {"pin": "***"}, "exact": False}))
    api.store(run("a", started=T0 + 1000, cause=CAUSE), run("none"))
    result = cli.run("runs", "event", "a", "--earlier", "1")
    assert (json.loads(result.out), "masked or cut" in result.err) == ({"pin": "***"}, True)
    assert "no copy of its event" in cli.fails("runs", "event", "a")
    assert "has no event" in cli.fails("runs", "event", "none")


def test_why_names_the_run_that_failed_and_the_topic_finds_it(api, cli):
    cause = {"topic": "order.paid", "executionId": "a"}
    api.store(run("a"), run("b", "failed", cause=cause, error="no stock"))
    why = cli("runs", "why", "a")
    assert all(text in why for text in ("failed: b.", "order.paid fired b", "no stock"))
    assert "Nothing failed." not in why
    assert cli("runs", "list", "--topic", "order.*").split("\t")[0] == "b"
