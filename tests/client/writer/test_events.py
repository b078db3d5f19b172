"""The copy of its event that a run keeps."""

import json
from contextlib import ExitStack

import pytest

from rp_dag_client import Client, Event, LogWriter, hide
from tests.support.servers import wait_for

SECRET = "hunter2-xyz-991"


def record(event, later=None, **options):
    log = LogWriter.in_memory(**options)
    with log.run("w", event=event) as run, run.node("step", later):
        pass
    return log.runs[0]


@pytest.mark.parametrize("redact", [None, hide("iban"), lambda value: value])
@pytest.mark.parametrize(
    ("body", "format"),
    [
        (b'{"a": 1.10, "b": 1e2,\n "c": 123456789012345678901234567890, "d": "\\u00e9"} ', "json"),
        (b'\xef\xbb\xbf{"a": 1}', "json"),
        (b'"quoted"', "json"),
        (b"null", "json"),
        (b"0", "json"),
        (b"quoted \xc3\xa9", "text"),
        (b"", "text"),
        (b"[" * 5000, "text"),
        (bytes(range(256)), "binary"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_body_that_nothing_changed_comes_back_byte_for_byte(body, format, redact):
    event = record(Event("t", body), redact=redact)["event"]
    assert (event["format"], event["exact"], event["size"]) == (format, True, len(body))
    text = event["text" if format == "json" else "data"]
    assert text.encode("latin-1" if format == "binary" else "utf-8") == body


def test_the_cause_has_the_events_id_and_its_place_in_the_stream():
    run = record(Event("t", b"{}", {"nats-msg-id": "m1"}, "SHOP", 7, 1000))
    assert run["cause"] == {"topic": "t", "id": "m1", "stream": "SHOP", "sequence": 7}
    assert (run["event"]["headers"], run["event"]["storedAt"]) == ({"nats-msg-id": "m1"}, 1000)


@pytest.mark.parametrize(
    ("event", "options"),
    [
        (Event("t", json.dumps({"password": SECRET}).encode()), {}),
        (Event("t", json.dumps({"password": SECRET}).encode("utf-16")), {}),
        (Event("t", b'{"password": "%s", "password": null}' % SECRET.encode()), {}),
        (Event("t", b"\xff password=%s" % SECRET.encode()), {}),
        (Event("t", b"", {"Authorization": f"Bearer {SECRET}"}), {}),
        (Event("t", json.dumps({"iban": SECRET}).encode()), {"redact": hide("iban")}),
        (Event("t", SECRET.encode()), {"redact": lambda value: None}),
        (Event("t", b"", {"Nats-Msg-Id": SECRET}), {"redact": hide("nats-msg-id")}),
        (Event("t", json.dumps([SECRET]).encode()), {"later": {"password": SECRET}}),
        (Event("t", b"\xff %s \x00" % SECRET.encode()), {"later": {"password": SECRET}}),
        (Event(f"t.{SECRET}", b"{}"), {"later": {"password": SECRET}}),
    ],
)
def test_a_masked_event_says_so_and_keeps_the_secret_nowhere(event, options):
    run = record(event, **options)
    assert run["event"]["exact"] is False
    assert SECRET not in json.dumps(run)


@pytest.mark.parametrize("body", [b"x" * 5_000_000, json.dumps([0] * 60_000).encode()], ids=len)
def test_an_event_that_was_cut_says_so(body):
    event = record(Event("t", body))["event"]
    assert (event["exact"], event["size"]) == (False, len(body))
    assert len(json.dumps(event)) < 100_000


def test_an_event_that_a_full_queue_cut_says_so(api, cache_server):
    event = Event("t", json.dumps({"n": 1, "rows": "x " * 20_000}).encode(), {"Nats-Msg-Id": "m"})
    with LogWriter(cache_server.url, url=api.url, max_bytes=10_000) as log:
        with log.run("w", id="r", event=event):
            pass
        assert log.flush(20)
    run = api.get("/v1/executions/r")
    assert (run["event"]["exact"], run["event"]["data"]["n"], run["cause"]["id"]) == (False, 1, "m")


def test_heartbeats_repeat_large_events_a_few_at_a_time(api, cache_server, monkeypatch):
    commits, commit = [], Client.commit
    event = Event("t", b"x " * 750_000)
    with LogWriter(cache_server.url, url=api.url, heartbeat=0.5) as log, ExitStack() as runs:
        for number in range(6):
            runs.enter_context(log.run("w", id=f"r{number}", event=event))
        assert log.flush(20)
        monkeypatch.setattr(
            Client, "commit", lambda c, keys: commits.append(keys) or commit(c, keys)
        )
        wait_for(lambda: len({key for keys in commits for key in keys}) == 6)
        assert max(map(len, commits)) <= 3
        assert api.get("/v1/executions/r0")["event"]["exact"]
