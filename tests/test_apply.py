import json

import pytest

from domain.errors import InvalidError
from rp_dag.cli.trigger_files import as_json, as_yaml
from tests.support.bus import BusClient
from tests.support.callers import SCRIPT
from tests.support.servers import wait_for

ULID = "01JFXQ4T8M6W2Z9K3B7N5R1VCD"


def entry(name, **fields):
    return {"name": name, "topic": "t", "script": SCRIPT, **fields}


def apply(api, body, **query):
    return [
        (c["type"], c["name"]) for c in api.ok("POST", "/v1/triggers/apply", body, **query)["items"]
    ]


def test_an_apply_is_planned_announced_once_and_repeatable(start, bus_server):
    api = start(bus_url=bus_server.url)
    wait_for(lambda: api.get("/readyz")["checks"]["bus"] == "up")
    with BusClient(bus_server.url) as bus:
        heard = bus.listen()
        apply(api, [entry("kept"), entry("extra")])
        file = {"triggers": [{"name": "kept", "topic": "moved"}, entry("new")]}
        plan = [("updated", "kept"), ("deleted", "extra"), ("created", "new")]

        assert apply(api, file, prune="true", dryRun="true") == plan
        assert apply(api, file, prune="true") == plan
        assert apply(api, file, prune="true") == []
        assert [heard.get(timeout=15)["revision"] for _ in range(2)] == [2, 5]


def test_a_file_that_omits_enabled_leaves_a_disabled_trigger_disabled(api):
    api.update(api.create(**entry("a", params={"x": 1})), enabled=False)
    assert apply(api, [entry("a")]) == []
    assert api.get("/v1/triggers", enabled="false")["revision"] == 2


def test_the_originals_listing_moves_in_with_its_ids(api):
    times = dict.fromkeys(["createdAt", "updatedAt"], "2026-09-01T10:00:00.000Z")
    listing = {"items": [entry("a", id=ULID, enabled=False, **times)], "totalCount": 1}
    apply(api, listing)
    assert api.get(f"/v1/triggers/{ULID}")["enabled"] is False
    assert (
        api.request("POST", "/v1/triggers/apply", listing | {"totalCount": 9}, prune="true").status
        == 400
    )


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (entry("twin"), "Entry 2 ('twin'): name is ambiguous"),
        (entry("good"), "Entry 2 ('good'): name repeats that of entry 1"),
        (entry("b", topic="a..b"), "Entry 2 ('b'): topic"),
        (entry("b", enable=True), "Entry 2 ('b'): Unknown field 'enable'"),
        ({"name": "b", "topic": "t"}, "Entry 2 ('b'): script is required"),
        (entry("b", id="7"), "Entry 2 ('b'): id must be a ULID"),
        ("b", "Entry 2 must be a JSON object"),
    ],
)
def test_a_bad_entry_is_named_and_nothing_is_applied(api, bad, message):
    api.create("twin"), api.create("twin")
    assert (
        api.request("POST", "/v1/triggers/apply", [entry("good"), bad])
        .json["detail"]
        .startswith(message)
    )
    assert api.get("/v1/triggers")["revision"] == 2


def test_an_export_applies_without_a_change(api):
    params = b'{"n":1180591620717411303424,"f":1.10,"e":1e400,'
    params += b'"s":"\\ud83d\\ude00 \\/","no":[null,"no"],"<<":{}}'
    api.ok("POST", "/v1/triggers", b'{"name":"a","topic":"*.>","script":"s","params":%b}' % params)
    api.create("no: #\x85\u2028\n😀 \x00")
    exported = "\n".join(as_yaml(api.request("GET", "/v1/triggers").content))
    assert apply(api, as_json(exported.encode()), prune="true") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_read_as_it_was_meant(encoding):
    text = """
- &first {name: no, topic: 1.10, script: é, enabled: off}
- <<: *first
  name: 2024-01-01
  params: {country: NO, zip: 007, day: 2024-01-01, n: 12, name: 5, on: true, none: }
"""
    first, second = json.loads(as_json(text.replace("\n", "\r\n").encode(encoding)))
    assert first == {"name": "no", "topic": "1.10", "script": "é", "enabled": False}
    params = {
        "country": "NO",
        "zip": "007",
        "day": "2024-01-01",
        "n": 12,
        "name": 5,
        "on": True,
        "none": None,
    }
    assert second == first | {"name": "2024-01-01", "params": params}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"- name: a\n  name: b", "line 2: 'name' is repeated"),
        (b"- topic: *.paid", "needs quotes"),
        (b"- name: \xe9", "line 1 is not UTF-8"),
        (b"- a\n---\n- b", "single document"),
        (b"&a [*a]", "nested too deeply"),
        (
            b"- &a0 "
            + b"x" * 999
            + b"".join(b"\n- &a%d [*a%d, *a%d]" % (n + 1, n, n) for n in range(40)),
            "4 MiB",
        ),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(InvalidError, match=cause):
        as_json(content)


def test_a_json_file_is_not_read_as_yaml():
    with pytest.raises(InvalidError, match="line 2: JSON is malformed"):
        as_json(b'[{"params":\n{"n": NaN}}]', "triggers.json")
