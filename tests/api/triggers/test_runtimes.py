import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from domain.triggers import runtime_registry
from tests.support.databases import on_both


def path(name):
    return f"/v1/runtimes/{quote(name, safe='')}"


def held(api):
    answer = api.get("/v1/triggers")
    return {"revision": answer["revision"], "hash": answer["hash"]}


def report(api, name, **members):
    return api.request("PUT", path(name), {"revision": 0} | members).status


def states(api):
    return {
        item["name"]: [item["state"], *(reason["code"] for reason in item["reasons"])]
        for item in api.get("/v1/runtimes")["items"]
    }


def metrics(api):
    text = api.request("GET", "/metrics").content.decode()
    return {k: float(v) for k, v in re.findall(r"(?m)^rp_dag_runtime(\S+) (\S+)$", text)}


def test_the_triggers_come_with_the_hash_of_their_revision(api):
    assert held(api) == {"revision": 0, "hash": "0" * 64}
    first = api.create("a")
    api.create("b")
    api.delete(first)
    hashes = [event["hash"] for event in api.get("/v1/history")["items"]]
    assert [api.get("/v1/triggers", revision=n)["hash"] for n in (1, 2, 3)] == hashes
    assert api.get("/v1/triggers", enabled="true")["hash"] == hashes[-1]


def test_every_replica_says_who_is_behind_and_why(start):
    api, other = start(), start()
    api.create("a")
    old = held(api)
    api.create("b")
    now = held(api)
    cases = {
        "current": (now | {"bus": "up", "denied": [], "droppedEvents": 3}, []),
        "no hash": ({"revision": 2, "bus": "off"}, []),
        "old": (old, ["old_revision"]),
        "starting": ({"revision": None}, ["not_loaded"]),
        "ahead": ({"revision": 3}, ["diverged"]),
        "forked": (now | {"hash": old["hash"]}, ["diverged"]),
        "forked earlier": (old | {"hash": now["hash"]}, ["diverged"]),
        "cut off": (now | {"bus": "down"}, ["bus_down"]),
        "full": (now | {"leftOut": ["T"]}, ["left_out"]),
        "both": (old | {"denied": ["a.>"]}, ["old_revision", "denied"]),
    }
    assert {report(api, name, **members) for name, (members, _) in cases.items()} == {204}
    assert list(states(other).items()) == sorted(
        (name, ["behind" if codes else "current", *codes]) for name, (_, codes) in cases.items()
    )
    assert metrics(other) == {
        's{state="current"}': 2,
        's{state="behind"}': 8,
        's{state="unheard"}': 0,
        "_list_incomplete": 0,
    }


@pytest.mark.parametrize("name", ["host/1 ?#%'\\:x", "😀" * 200])
def test_a_report_is_shown_whole_until_it_is_replaced_or_forgotten(api, clock, name):
    members = held(api) | {
        "bus": "up",
        "refreshSeconds": 0.5,
        "denied": ["a\x00\\b"],
        "leftOut": ["L"],
        "failedFirings": {"T": {"count": 2, "error": "KeyError", "lastAt": 5}},
        "lastDroppedEntryAt": 6,
        "heldBack": {"T": 2},
        "droppedEvents": 0,
        "droppedEntries": 7,
    }
    before = clock.now
    report(api, name, **members, state="current", truncated=True, later=[1])
    [item] = api.get("/v1/runtimes")["items"]
    assert before < item.pop("lastHeardAt") < clock.now
    assert item.pop("reasons")[0]["code"] == "denied"
    assert [loss["message"] for loss in item.pop("losses")] == [
        "2 firings of T failed with KeyError",
        "held back 2 events of T",
        "dropped 7 log entries",
    ]
    assert item == members | {"name": name, "state": "behind"}

    report(api, name)
    assert states(api) == {name: ["current"]}
    for gone in (name, name, "\x00"):
        assert api.request("DELETE", path(gone)).status == 204
    assert states(api) == {}


def test_a_runtime_is_unheard_after_three_refreshes_and_gone_after_an_hour_unless_it_is_the_last(
    api, clock
):
    report(api, "quick", refreshSeconds=1)
    report(api, "slow", refreshSeconds=100)
    report(api, "unsaid")
    for minutes, expected in [
        (0.9, ["current", "current", "current"]),
        (0.2, ["unheard", "current", "unheard"]),
        (3.8, ["unheard", "current", "unheard"]),
        (0.2, ["unheard", "unheard", "unheard"]),
        (54.8, ["unheard", "unheard", "unheard"]),
        (0.2, ["unheard"]),
    ]:
        clock.advance(minutes)
        assert [state[0] for state in states(api).values()] == expected
    report(api, "slow")
    assert states(api) == {"slow": ["current"]}


@on_both
def test_a_full_list_turns_new_names_away_and_says_so(start, clock, monkeypatch):
    monkeypatch.setattr(runtime_registry, "MAX_RUNTIMES", 5)
    replicas = [start() for _ in range(3)]
    api = replicas[0]
    with ThreadPoolExecutor(9) as threads:
        statuses = list(threads.map(lambda n: report(replicas[n % 3], f"r{n}"), range(18)))
    assert sorted(statuses) == [204] * 5 + [409] * 13
    assert "turnedAwayAt" in api.get("/v1/runtimes")
    assert metrics(api)["_list_incomplete"] == 1

    first, second, *_ = states(api)
    clock.advance(30)
    assert report(api, first) == 204
    api.ok("DELETE", path(second))
    assert report(api, "new") == 204
    clock.advance(31)
    assert report(api, "newer") == 204
    assert set(states(api)) == {first, "new", "newer"}
    assert "turnedAwayAt" not in api.get("/v1/runtimes")


def test_long_lists_are_cut_and_marked(api):
    report(api, "r", denied=["t" * 999] * 500, heldBack={f"T{n}": n for n in range(500)})
    [item] = api.get("/v1/runtimes")["items"]
    assert (item["denied"], item["truncated"]) == (["t" * 256] * 50, True)
    assert item["heldBack"] == {f"T{n}": n for n in range(450, 500)}


def test_the_latest_failed_firings_are_kept(api):
    failed = {f"T{n}": {"count": 99 - n, "error": "E" * 999, "lastAt": n} for n in range(99)}
    report(api, "r", failedFirings=failed, leftOut=list(failed))
    [item] = api.get("/v1/runtimes")["items"]
    assert set(item["failedFirings"]) == {f"T{n}" for n in range(49, 99)}
    assert item["failedFirings"]["T98"]["error"] == "E" * 256
    assert (len(item["leftOut"]), item["truncated"]) == (50, True)


@pytest.mark.parametrize("days_off", [-365, 365])
def test_times_are_listed_by_the_clock_of_the_service(api, clock, days_off):
    now = clock.now + days_off * 86_400_000
    ages = {"lastHeldBackAt": 1000, "lastDroppedEventAt": 2000, "lastDroppedEntryAt": 0}
    ages["lastDisconnectedAt"] = 4000
    failed = {"T": {"count": 1, "error": "E", "lastAt": now - 3000}}
    report(api, "r", sentAt=now, failedFirings=failed, **{k: now - age for k, age in ages.items()})
    report(api, "unsaid", lastHeldBackAt=2**53)
    item, unsaid = api.get("/v1/runtimes")["items"]
    assert {member: item["lastHeardAt"] - item[member] for member in ages} == ages
    assert item["lastHeardAt"] - item["failedFirings"]["T"]["lastAt"] == 3000
    assert not {"sentAt", "truncated"} & set(item)
    assert unsaid["lastHeldBackAt"] == unsaid["lastHeardAt"]


def test_a_bad_report_is_refused_with_its_cause(api):
    for name, body, cause in [
        ("r", {}, "revision"),
        ("r", [], "object"),
        ("r", {"revision": -1}, "revision"),
        ("r", {"revision": 2**63}, "revision"),
        ("r", {"revision": 0, "hash": "f" * 65}, "hash"),
        ("r", {"revision": 0, "bus": "sideways"}, "bus"),
        ("r", b'{"revision": 0, "refreshSeconds": 1e999}', "refreshSeconds"),
        ("r", {"revision": 0, "heldBack": {"T": "1"}}, "heldBack"),
        ("r" * 201, {"revision": 0}, "200"),
        ("r\x00", {"revision": 0}, "control"),
    ]:
        answer = api.request("PUT", path(name), body)
        assert (answer.status, cause in answer.json["detail"]) == (400, True), body
    assert states(api) == {}
