"""Noticing stored events that were changed or are missing."""

import json

import pytest

from domain.triggers.verification import verify
from projections.triggers import events
from projections.triggers.event_rows import EventRow
from tests.api.triggers.damage.checks import REFUSED, damaged_at, names
from tests.support.cli import Cli
from tests.support.databases import on_both
from tests.support.entries import run


def export(api):
    return api.request("GET", "/v1/history/export").content.splitlines()


def wrong_values(row, trigger_ids):
    state = json.loads(row.state)

    def encoded(members):
        return json.dumps(members, separators=(",", ":")).encode()

    assert encoded(state) == row.state
    return {
        "revision": [0, -1, 9, 2**62],
        "topic": {"TriggerCreated", "TriggerUpdated", "TriggerDeleted", "os:abort"} - {row.topic},
        "trigger_id": {*trigger_ids, "other"} - {row.trigger_id},
        "actor": ["somebody"],
        "at_ms": [row.at_ms + 1, 0],
        "request_key": {None, "f" * 64} - {row.request_key},
        "state": [
            *(b"", b"[]", b"\xff", row.state[:-9], row.state + b" "),
            row.state.replace(b"+00:00", b""),
            row.state.replace(b"000+00:00", b"001+00:00"),
            encoded({"extra": 1} | state),
            *(encoded(state | {member: "x"}) for member in state),
            *(
                encoded({k: v for k, v in state.items() if k != member})
                for member in state
                if member != "request_key"  # Older events lack it too.
            ),
        ],
    }


def test_a_change_to_any_column_of_any_event_fails_at_that_revision(api, edited, stored, sql):
    columns = sql("SELECT * FROM trigger_events LIMIT 1")[0]
    assert len(columns) == len(EventRow._fields), "a new column needs verifying too"
    for row in stored.rows():
        changes = wrong_values(row, [trigger["id"] for trigger in edited])
        assert tuple(changes) == EventRow._fields
        for column, values in changes.items():
            for value in values:
                stored.change(row.revision, column, value)
                fault = api.get("/v1/history/verification")["fault"]
                assert (fault or {}).get("revision") == row.revision, (column, value)
                assert verify(export(api)).fault.revision == row.revision
                for path in ("/v1/triggers", "/v1/history"):
                    assert api.request("GET", path).status in (200, 409)
                now_at = value if column == "revision" else row.revision
                stored.change(now_at, column, getattr(row, column))
        assert api.get("/v1/history/verification")["verified"]


def test_only_the_reads_that_need_a_damaged_event_are_refused(api, start, edited, stored):
    whole, a = export(api), edited[0]
    api.store(run("r", trigger={"id": a["id"], "revision": 1}))
    stored.change(1, "state", stored.rows()[0].state[:-9])

    for worker in (api, start()):
        assert damaged_at(worker, "/v1/history") == 1
        assert damaged_at(worker, "/v1/history", format="csv") == 1
        assert damaged_at(worker, "/v1/triggers", revision=2) == 1
        assert damaged_at(worker, "/v1/history/diff", **{"from": 1}) == 1
        assert names(worker) == ["a"]
        assert len(worker.get("/v1/history", order="newest", limit=3)["items"]) == 3
    assert "revision 1" in api.get("/v1/executions/r")["derived"]["triggerEditError"]
    notice, *rest = export(api)
    assert (json.loads(notice)["damaged"]["revision"], rest) == (1, whole[1:])

    stored.change(4, "state", b"{}")
    assert damaged_at(api, "/v1/triggers") == 4
    assert api.request("DELETE", f"/v1/triggers/{a['id']}").status == 409


def test_a_past_state_does_not_leave_out_a_misfiled_or_missing_event(api, edited, stored):
    a, b = edited
    stored.change(1, "trigger_id", b["id"])
    assert damaged_at(api, "/v1/triggers", revision=2) == 1
    assert damaged_at(api, "/v1/history", trigger=a["id"]) == 1
    stored.change(1, "trigger_id", a["id"])

    stored.lose("revision = 3")
    assert damaged_at(api, "/v1/triggers", revision=3) == 3
    assert damaged_at(api, "/v1/triggers", at="now") == 3
    assert names(api, revision=2) == ["a", "b"]


def test_a_gap_is_found_in_any_page_of_a_long_history(api, start, stored, monkeypatch):
    monkeypatch.setattr(events, "_LINKS_PAGE", 3)
    for number in range(8):
        api.create(f"t{number}")
    for row in stored.rows()[:-1]:
        stored.lose(f"revision = {row.revision}")
        worker = start()
        assert [damaged_at(worker, "/v1/triggers") for _ in range(2)] == [row.revision] * 2
        stored.insert(row)
        assert len(names(worker)) == 8


@on_both
def test_the_database_accepts_an_event_only_on_top_of_its_predecessor(api, edited, stored):
    first, second, old_third, old_fourth = stored.rows()
    stored.lose("revision > 2")
    with pytest.raises(REFUSED, match="predecessor"):
        stored.insert(old_fourth)
    api.create("c")
    for row in (old_fourth, old_third._replace(revision=4), first._replace(revision=0)):
        with pytest.raises(REFUSED, match="predecessor"):
            stored.insert(row._replace(request_key=None))
    stored.lose("true")
    with pytest.raises(REFUSED, match="predecessor"):
        stored.insert(second._replace(revision=1))


def test_the_command_line_checks_stored_columns(serve, stored):
    api = serve(workers=1)
    api.update(api.create(), enabled=False)
    stored.change(1, "actor", "somebody")
    assert "revision 1: its actor column" in Cli(api.url).fails("history", "verify")


def test_an_empty_file_does_not_verify(tmp_path):
    (file := tmp_path / "history.jsonl").touch()
    result = Cli("").run("history", "verify", file)
    assert (result.returncode, "empty" in result.err) == (1, True)
