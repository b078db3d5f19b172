import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from domain.log.keys import locate
from infra.cache import Cache
from tests.support import servers
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, node_key, places, raw_node, run, sub

MIB = 2**20


def codes(verdict):
    return {key: reason["code"] for key, reason in verdict["reasons"].items()}


@pytest.mark.parametrize(
    ("entry", "field"),
    [(run, "status"), (lambda id, *rest: node(id, 1, *rest), "state")],
    ids=["run", "node"],
)
def test_only_a_new_attempt_reopens_what_is_closed(api, entry, field):
    def stored():
        tree = api.tree("r")
        return [
            (e[field], e["startedAt"]) for e in [tree["execution"], *tree["rows"]] if field in e
        ]

    api.store(run("r"), entry("r", "done"))
    api.store(entry("r", "running"))
    assert stored() == [("done", T0)]
    api.store(entry("r", "failed", T0 - 1))
    assert stored() == [("done", T0)]
    api.store(entry("r", "failed"))
    assert stored() == [("failed", T0)]
    api.store(entry("r", "running", T0 + 0.5))
    assert stored() == [("running", T0 + 0.5)]


def test_each_key_gets_one_verdict_and_the_cache_is_left_alone(api, cache):
    keys = api.put(run("r"), node("r", 1), node("r", 2))
    others = [node_key("r", 3), node_key("r", 4)]
    cache.delete(keys[1])
    cache.hset(others[0], "not", "a string")
    cache.set(others[1], "")

    verdict = api.ok("POST", "/v1/commits", {"keys": [*keys, keys[0], *others]})

    assert verdict["committed"] == [keys[0], keys[2]]
    assert verdict["failed"] == [keys[1], *others]
    assert set(codes(verdict).values()) == {"missing"}
    assert cache.dbsize() == 4


def test_a_key_of_another_form_is_refused_without_being_read(api, cache):
    keys = ["dag:log:pending", "session:1", "dag:log::exec", "dag:log:r:n:1", "dag:log:r:n:000000"]
    keys += [
        "dag:log:r:n:0000001",
        "dag:log:r:n:" + "\u0661" * 6,
        "dag:log:r:exec\n",
        "dag:log:a\x00b:exec",
    ]
    keys += [f"dag:log:{'x' * 201}:exec", ""]
    assert list(locate(["dag:log:r:n:000001", *keys])) == ["dag:log:r:n:000001"]
    cache.config_resetstat()

    assert codes(api.call("commitLog", keys=keys)) == dict.fromkeys(keys, "invalid_key")
    assert "cmdstat_getrange" not in cache.info("commandstats")


def test_a_usual_batch_reads_each_key_once(api, cache):
    keys = api.put(*(node("r", seq) for seq in range(1, 257)))
    cache.config_resetstat()
    api.call("commitLog", keys=keys)

    calls = {name: stats["calls"] for name, stats in cache.info("commandstats").items()}
    assert calls["cmdstat_getrange"] == 256
    assert "cmdstat_strlen" not in calls


def test_the_cache_is_never_made_to_copy_an_entry_that_is_refused(start, tmp_path):
    with servers.cache_server(tmp_path) as server, redis.Redis.from_url(server.url) as cache:
        api, size = start(cache_url=server.url), 60 * MIB
        entries = dict([run("r"), node("r", 1, result="x" * 3 * MIB)])
        cache.mset({key: json.dumps(entry) for key, entry in entries.items()})
        cache.setrange(node_key("r", 2), size, "x")
        before = cache.info("memory")["used_memory_peak"]

        verdict = api.call("commitLog", keys=[*entries, node_key("r", 2)])

        assert (verdict["committed"], codes(verdict)) == (
            [*entries],
            {node_key("r", 2): "too_large"},
        )
        assert cache.info("memory")["used_memory_peak"] - before < size / 2


@on_both
def test_a_nul_in_any_text_costs_nothing(api):
    odd = run("r", "failed", workflow="w\x00", error="a\x00b", parentNode="\x00")
    api.store(
        odd, node("r", 1, node="n\x00", error="a\x00b"), *(node("r", s) for s in range(2, 100))
    )

    found = api.call("listExecutions", filter={"workflow": {"eq": "w\x00"}})
    assert [item["error"] for item in found["items"]] == ["a\x00b"]
    assert len(api.tree("r")["rows"]) == 99


@pytest.mark.parametrize(
    "members",
    [
        rb'"result":"cut \ud83d"',
        rb'"result":"\ude00 \\ud83d \ud83d\ude00"',
        b'"result":3544790567247868102',
        b'"result":[1.10,1E+2,-0,1e999],"z":1,"a":"\\u00e9\\/"',
        '"result":"é😀\u2028"'.encode(),
        b'"result":' + b"[" * 250 + b"]" * 250,
        b'"result":"' + b"[" * 1000 + b'"',
    ],
    ids=range(7),
)
def test_bytes_are_served_as_they_came(api, members):
    key, entry = raw_node("r", 1, members)
    api.store(run("r"), (key, b"KVJ0" + entry))

    tree = api.request("POST", "/services/dag/executionTree", {"id": "r"})
    assert entry[:-1] in tree.content
    assert places(tree.json) == [("r", 1, 0)]
    assert api.request("GET", run_path("r", "/nodes/1")).content == entry


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (raw_node("r", 2, b'"result":"SECRET\xff"'), "UTF-8"),
        (raw_node("r", 2, b'"SECRET":NaN'), "malformed"),
        (raw_node("r", 2, b'"x":' + b"[" * 100_000 + b"]" * 100_000), "256 levels"),
        ((node_key("r", 2), b'["SECRET"]'), "Expected `object`"),
        ((node_key("r", 2), b"{"), "truncated"),
        ((node_key("r", 2), node("r", 3)[1]), "seq differs"),
        (node("r", 2, "SECRET"), "state must be"),
        (node("r", 2, startedAt="SECRET"), "startedAt"),
        (node("r", 2, endedAt=1e300), "endedAt"),
        (sub("r", 2, "SECRET\n"), "childExecutionId"),
        (("dag:log:s:exec", run("SECRET")[1]), "id differs"),
        (run("s", "SECRET"), "status must be"),
        (run("s", workflow=None), "workflow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_entry_is_named_but_not_quoted_and_spares_its_neighbours(api, caplog, entry, cause):
    caplog.set_level("DEBUG")
    verdict = api.commit(run("r"), entry, node("r", 1))

    assert codes(verdict) == {entry[0]: "invalid_entry"}
    assert cause in verdict["reasons"][entry[0]]["message"]
    assert "SECRET" not in json.dumps(verdict) + caplog.text
    assert places(api.tree("r")) == [("r", 1, 0)]


def test_a_pretty_printed_entry_reads_as_the_compact_one(api):
    key, entry = node("r", 1, result={"ok": True})
    api.store(run("r"), (key, b"\r\n" + json.dumps(entry, indent=2).encode() + b"\n"), node("r", 2))

    assert api.tree("r")["rows"][0] == entry | {"depth": 0, "executionId": "r"}


@pytest.mark.parametrize("growth", [1, 100_000])
def test_an_entry_that_grows_between_being_measured_and_read_is_stored_whole(
    api, monkeypatch, growth
):
    # Only a large entry is measured (STRLEN) before it is read (GETRANGE).
    keys = api.put(run("r"), node("r", 1), node("r", 2, result="x" * 3 * MIB))
    rewrites = [node("r", 2, result="y" * (3 * MIB + size)) for size in (growth, 2 * growth)]
    measure = Cache._sizes

    def measure_then_rewrite(self, keys):
        sizes = measure(self, keys)
        if rewrites:
            api.put(rewrites.pop(0))
        return sizes

    monkeypatch.setattr(Cache, "_sizes", measure_then_rewrite)
    verdict = api.call("commitLog", keys=keys)

    assert (verdict["committed"], rewrites) == (keys, [])
    assert api.tree("r")["rows"][1]["result"] == "y" * (3 * MIB + 2 * growth)


def test_large_entries_commit_and_oversized_ones_do_not(api):
    def sized(seq, size):
        overhead = len(raw_node("r", seq, b'"result":""')[1])
        return raw_node("r", seq, b'"result":"%b"' % (b"x" * (size - overhead)))

    verdict = api.commit(
        run("r"), sized(1, 16 * MIB), sized(2, 16 * MIB + 1), sized(3, 9 * MIB), node("r", 4)
    )

    assert codes(verdict) == {node_key("r", 2): "too_large"}
    assert "16 MiB" in verdict["reasons"][node_key("r", 2)]["message"]
    assert [row["seq"] for row in api.tree("r")["rows"]] == [1, 3, 4]


@pytest.mark.parametrize(
    "run_id",
    ["a:b", "a/b c+d", "50%2F", "x:n:000001", "é😀?#", 'q"\\{,}', "NULL", "😀" * 200],
    ids=range(8),
)
def test_every_id_that_commits_reads_back_on_both_surfaces(api, run_id):
    api.store(run(run_id, workflow="😀" * 5000), node(run_id, 1))

    assert places(api.tree(run_id)) == [(run_id, 1, 0)]
    assert places(api.get(run_path(run_id, "/tree"))) == [(run_id, 1, 0)]
    assert api.get(run_path(run_id))["id"] == run_id
    assert api.get(run_path(run_id, "/nodes/1"))["seq"] == 1


def test_too_many_keys_are_refused_with_the_limit(api):
    answer = api.request("POST", "/v1/commits", {"keys": ["k"] * 5001})
    assert (answer.status, "5,000" in answer.json["detail"]) == (400, True)


def test_a_cache_that_is_down_fails_the_whole_call(start):
    api = start(cache_url=f"redis://127.0.0.1:{servers.free_port()}")
    answer = api.request("POST", "/services/dag/commitLog", {"keys": [node_key("r", 1)]})

    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert "cache" in answer.json["error"]


def generated_run(rng, run_id, depth=0, parent=None):
    """The opens and closes of a nested run, and the rows that its tree must have."""
    entries = [run(run_id, state, parentExecutionId=parent) for state in ("running", "done")]
    rows = []
    for seq in range(1, rng.randint(1, 4) + 1):
        rows.append((run_id, seq, depth))
        entries.append(node(run_id, seq, "running"))
        if depth < 3 and rng.random() < 0.4:
            below, child_rows = generated_run(rng, f"{run_id}.{seq}", depth + 1, run_id)
            entries += [sub(run_id, seq, f"{run_id}.{seq}"), *below]
            rows += child_rows
        else:
            entries.append(node(run_id, seq))
    return entries, rows


def test_any_order_with_repeats_gives_the_same_tree(api, sql):
    numbers = count(1)

    @given(st.randoms(use_true_random=True))
    def check(rng):
        number = next(numbers)
        entries, rows = generated_run(rng, f"r{number}")
        entries += rng.choices(entries, k=len(entries) // 2)
        rng.shuffle(entries)
        while entries:
            batch = {}
            while entries and entries[-1][0] not in batch and (not batch or rng.random() < 0.8):
                batch.update([entries.pop()])
            api.store(*batch.items())
            api.request("GET", run_path(f"r{number}", "/tree"))  # A reader remembers what it saw.

        tree = api.tree(f"r{number}")
        assert places(tree) == rows
        assert {e.get("state") or e["status"] for e in tree["rows"] + tree["executions"]} == {
            "done"
        }
        assert sql("SELECT count(*) FROM trees") == [(number,)]

    check()


@on_both
def test_workers_that_commit_the_same_trees_at_once_agree(start, sql):
    rng = random.Random(7)
    trees = {f"r{n}": generated_run(rng, f"r{n}") for n in range(20)}
    workers = [start() for _ in range(4)]
    keys = workers[0].put(*(entry for entries, _ in trees.values() for entry in entries))

    def commit_all(number):
        shuffled = random.Random(number).sample(keys, len(keys))
        for first in range(0, len(keys), 9):
            assert (
                workers[number].call("commitLog", keys=shuffled[first : first + 9])["failed"] == []
            )

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(commit_all, range(4)))

    assert all(places(workers[0].tree(root)) == rows for root, (_, rows) in trees.items())
    [(runs,)] = sql("SELECT count(*) FROM runs")
    assert sql("SELECT count(*), sum(runs) FROM trees") == [(20, runs)]
    assert sql("SELECT opened, kept FROM run_counts") == [(runs, runs)]
