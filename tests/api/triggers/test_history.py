import csv
import io
import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.triggers import topics
from domain.triggers.verification import verify
from rp_dag_client._triggers import topics as client_topics
from tests.support.bus import BusClient
from tests.support.cli import Cli
from tests.support.databases import on_both
from tests.support.entries import T0, run
from tests.support.paths import ROOT


def names(answer, key="items"):
    return [item["name"] for item in answer[key]]


@pytest.fixture
def edited(api, clock):
    """Four revisions, an hour apart."""
    a = api.create("a", params={"n": 2**70}, reason='=1+1 "é"')
    clock.advance(hours=1)
    b = api.create("b")
    clock.advance(hours=1)
    api.update(a, topic="moved", enabled=False)
    clock.advance(hours=1)
    api.delete(b)
    return a, b


@on_both
def test_history_is_filtered_and_paged_with_field_changes(api, edited):
    def revisions(**query):
        return [event["revision"] for event in api.get("/v1/history", **query)["items"]]

    assert revisions(trigger=edited[1]["id"]) == [2, 4]
    assert (revisions(actor="anonymous"), revisions(actor="x\x00")) == ([1, 2, 3, 4], [])
    assert revisions(since="150m", until="30m") == [2, 3]
    first = api.get("/v1/history", order="newest", limit=3)
    assert revisions(order="newest", cursor=first["nextCursor"]) == [1]
    assert first["items"][1]["changes"] == [
        {"field": "topic", "before": "file.uploaded", "after": "moved"},
        {"field": "enabled", "before": True, "after": False},
    ]


def test_csv_keeps_formulas_as_text(api, edited):
    text = api.request("GET", "/v1/history", format="csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert rows[0]["reason"] == '\'=1+1 "é"'
    assert [row["field"] for row in rows if row["revision"] == "3"] == ["topic", "enabled"]


def test_past_states_by_revision_and_by_time(api, edited):
    states = [names(api.get("/v1/triggers", revision=n)) for n in range(5)]
    assert states == [[], ["a"], ["a", "b"], ["a", "b"], ["a"]]
    made = api.get("/v1/history")["items"][1]["at"]
    exact = api.get("/v1/triggers", at=made)
    assert (exact["revision"], exact["at"]) == (2, made)
    assert api.get("/v1/triggers", at="30m")["revision"] == 3
    assert api.request("GET", "/v1/triggers", revision=5).status == 404
    assert api.request("GET", "/v1/triggers", at="soon").json["field"] == "at"

    changes = api.get("/v1/history/diff", **{"from": "150m", "to": 3})["items"]
    assert [(change["type"], change["name"]) for change in changes] == [
        ("updated", "a"),
        ("created", "b"),
    ]


def test_event_times_never_run_backwards(api, clock):
    api.create()
    clock.now = T0 - 10**7
    api.create()
    first, second = api.get("/v1/history")["items"]
    assert second["at"] == first["at"]


def test_verification_names_the_first_bad_revision(api, edited):
    lines = api.request("GET", "/v1/history/export").content.splitlines()
    head = api.get("/v1/history/verification")["head"]
    assert (verify(lines).verified, verify(lines).head) == (True, head)

    for bad, revision in [
        ([lines[0], lines[1].replace(b"anonymous", b"somebody"), *lines[2:]], 2),
        ([lines[0].replace(b"{", b'{"note":1,', 1), *lines[1:]], 1),
        ([*lines[:2], lines[3]], 3),
        ([lines[0], lines[2], lines[1], lines[3]], 2),
        ([*lines[:3], lines[3][:-9]], 4),
    ]:
        assert verify(bad).fault.revision == revision
    assert verify(lines[:3]).verified
    assert verify(lines[:3], head).fault.revision == 4
    assert verify(lines, verify(lines[:3]).head).kept_head_revision == 3


def test_live_verification_sees_a_change_made_behind_the_services_back(
    api, edited, sql, database_url
):
    on_table = " ON trigger_events" if database_url.startswith("postgres") else ""
    sql(f"DROP TRIGGER trigger_events_refuse_{'rewrite' if on_table else 'update'}{on_table}")
    lines = api.request("GET", "/v1/history/export").content.splitlines()
    assert "differ" in verify(lines, served=(4, [])).fault.message

    sql("UPDATE trigger_events SET topic = 'TriggerCreated' WHERE revision = 3")
    assert api.get("/v1/history/verification")["fault"]["revision"] == 3


def test_the_documented_recipe_checks_an_export(api, edited):
    page = (ROOT / "docs" / "history.md").read_text("utf-8")
    [recipe] = re.findall(r"```perl\n(.*?)```", page, re.DOTALL)
    export = api.request("GET", "/v1/history/export").content

    def check(content):
        return subprocess.run(["perl", "-e", recipe], input=content, capture_output=True)

    assert len(recipe.splitlines()) <= 10
    assert check(export).stdout.decode().strip() == api.get("/v1/history/verification")["head"]
    assert check(export.replace(b"moved", b"Moved")).returncode != 0


def test_an_export_verifies_with_no_server_however_it_was_saved(serve, tmp_path):
    api = serve()
    api.create("é")
    export, file = Cli(api.url)("history", "export"), tmp_path / "history.jsonl"
    head = json.loads(export)["hash"]
    assert head in Cli(api.url)("history", "verify")
    api.service.stop()

    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text(export, encoding, newline="\r\n")
        assert head in Cli(api.url)("history", "verify", file, "--head", head)
    assert "revision 1" in Cli(api.url).fails(
        "history", "verify", "-", stdin=export.replace("é", "e").encode()
    )


def test_restore_adds_events_that_bring_a_past_state_back(api, edited):
    a, b = edited
    api.create("c")
    assert len(api.ok("POST", "/v1/triggers/restore", to=2, dryRun="true")["items"]) == 3
    assert names(api.ok("POST", "/v1/triggers/restore", trigger=b["id"])) == ["b"]
    assert api.request("POST", "/v1/triggers/restore", to=1, trigger=b["id"]).status == 404
    assert (
        api.request("POST", "/v1/triggers/restore", to=2, headers={"If-Match": '"5"'}).status == 412
    )

    assert api.ok("POST", "/v1/triggers/restore", to=2)["revision"] == 8
    assert api.get("/v1/history/diff", **{"from": 2})["items"] == []
    assert api.get(f"/v1/triggers/{a['id']}")["params"] == {"n": 2**70}
    assert api.get("/v1/history/verification")["verified"]


def test_match_explains_what_does_not_fire(api):
    api.create("fires", "order.*.paid")
    api.create("off", "order.>", enabled=False)
    api.delete(api.create("gone", "order.eu.paid"))
    api.create("orphan", "order.eu.*", "workflows/removed.js")
    for name, topic in {
        "case": "Order.EU.paid",
        "other": "order.us.paid",
        "short": "order.paid",
        "far": "user.eu.left",
    }.items():
        api.create(name, topic)

    answer = api.get("/v1/triggers/match", topic="order.eu.paid")

    assert names(answer, "fires") == ["fires"]
    assert {m["trigger"]["name"]: m["reasons"][0]["code"] for m in answer["misses"]} == {
        "off": "disabled",
        "gone": "deleted",
        "orphan": "workflow_missing",
        "case": "letter_case",
        "other": "one_segment_off",
        "short": "one_segment_off",
    }
    assert names(api.get("/v1/triggers/match", topic="order.eu.paid", revision=3), "fires") == [
        "fires",
        "gone",
    ]
    assert api.request("GET", "/v1/triggers/match", topic="order.*").status == 400


def test_matching_agrees_with_a_real_nats_server(bus_server):
    words = st.sampled_from(["a", "A", "ab", "é"])
    tails = st.sampled_from([[], [">"]])
    patterns = (
        st.builds(list.__add__, st.lists(words | st.just("*"), max_size=3), tails)
        .filter(len)
        .map(".".join)
    )
    subjects = st.lists(words, min_size=1, max_size=4).map(".".join)

    with BusClient(bus_server.url) as bus:

        @given(st.sets(patterns, min_size=8), st.sets(subjects, min_size=4))
        def check(some_patterns, some_subjects):
            listening = {p: bus.run(bus.connection.subscribe(p)) for p in some_patterns}
            for subject in some_subjects:
                bus.publish(subject, 0)
            for pattern, subscription in listening.items():
                heard = {
                    bus.run(subscription.next_msg()).subject
                    for _ in range(subscription.pending_msgs)
                }
                bus.run(subscription.unsubscribe())
                for matches in (topics.matches, client_topics.matches):
                    assert heard == {s for s in some_subjects if matches(pattern, s)}

        check()


def test_a_trigger_whose_workflow_leaves_is_flagged_and_stays_readable(start):
    trigger = start().create()
    later = start({"WORKFLOWS": "[]"})
    later.store(run("r", started=T0 + 1000, trigger={"id": trigger["id"], "revision": 1}))

    assert later.get("/v1/triggers")["items"][0]["warnings"][0]["code"] == "workflow_missing"
    assert later.get("/v1/executions/r")["derived"]["triggerEdit"]["after"] == trigger
    assert len(later.get("/v1/history", trigger=trigger["id"])["items"]) == 1
