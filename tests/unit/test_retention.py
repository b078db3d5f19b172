from collections import Counter
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.errors import SetupError
from domain.log.retention import Kind, Limits, Tree, finished_branches, plan, trees_to_keep
from domain.times import DAY_MS
from rp_dag.settings import Settings

NOW = 100 * DAY_MS
LIMITS = Limits(cap=1000, sample_share=0.5, silent_after_ms=900_000)
_TIMES = count(NOW - 800_000)


def made(name, number=1, error=None, **fields):
    """Trees of one workflow, each later than all that were made before."""
    kinds = [Kind(name, error or "done", bool(error))]
    times = [next(_TIMES) for _ in range(number)]
    return [Tree(at, f"{name}/{at}", 1, kinds=kinds)._replace(**fields) for at in times]


def kept(*trees, limits=LIMITS):
    """How many trees of each workflow."""
    ids = trees_to_keep([tree for some in trees for tree in some], limits, NOW)
    return Counter(tree_id.partition("/")[0] for tree_id in ids)


def test_the_share_is_divided_evenly_and_what_one_kind_leaves_goes_to_the_others():
    quiet, a, b = made("quiet", 100), made("a", 900, "boom"), made("b", 900)
    assert kept(quiet, a, b, made("new", 500)) == {"quiet": 100, "a": 200, "b": 200, "new": 500}


def test_with_no_share_or_after_thirty_days_the_newest_take_all():
    rare, busy = made("rare", 1, "boom"), made("busy", 1500)
    assert kept(rare, busy, limits=replace(LIMITS, sample_share=0)) == {"busy": 1000}
    assert kept([rare[0]._replace(heard_at=NOW - 31 * DAY_MS)], busy) == {"busy": 1000}


@pytest.mark.parametrize("runs", [400, 500, 999, 6000])
@pytest.mark.parametrize("live", [0, 900])
def test_a_batch_stays_whole_and_pushes_no_rare_failure_out(runs, live):
    rare = [tree for n in range(20) for tree in made("rare", 3, f"error {n}")]
    busy, alive = made("busy", 2000), made("live", live, running=True)
    found = kept(rare, busy, alive, made("batch", runs=runs))
    assert (found["rare"], found["batch"], found["live"]) == (60, 1, live)


def test_a_very_large_tree_goes_once_newer_runs_fill_the_room_for_the_newest():
    old, batch = made("old", 900), made("batch", runs=3000)
    assert kept(old, batch, made("new", 249)) == {"batch": 1, "new": 249, "old": 251}
    assert kept(batch, made("new", 250)) == {"new": 250}


@pytest.mark.parametrize("error", [None, "boom"])
def test_a_flood_of_new_names_pushes_no_rare_failure_out(error):
    rare = [tree for n in range(20) for tree in made("rare", 3, f"error {n}", runs=2)]
    found = kept(rare, *(made(f"name{n}", 1, error) for n in range(5000)))
    # Where the flood fails too, each of its names is a rare failure, and each group keeps one.
    assert found["rare"] == (20 if error else 60)


def test_the_largest_live_tree_loses_finished_runs_before_any_running_run_goes():
    [loop], [batch] = made("loop", runs=11_400, running=2), made("batch", runs=300, running=1)
    trees = [loop, batch, *made("live", 100, running=1)]
    assert plan(trees, LIMITS, NOW) == ({tree.id for tree in trees}, {loop.id: 2800})
    assert plan([loop._replace(runs=9600), *trees[1:]], LIMITS, NOW).to_trim == {}
    assert plan([loop._replace(pinned=True), *trees[1:]], LIMITS, NOW).to_trim == {}


def test_a_large_silent_tree_keeps_its_running_runs_when_its_time_is_up():
    [idle] = made("idle", runs=3000, running=1, heard_at=NOW - DAY_MS)
    assert plan([idle, *made("new", 249)], LIMITS, NOW).to_trim == {}
    found = plan([idle, *made("new", 250)], LIMITS, NOW)
    assert (idle.id in found.kept, found.to_trim) == (True, {idle.id: 2999})


def test_finished_runs_go_by_branch_the_oldest_first_and_those_above_running_ones_last():
    heard_at = {"root": 9, "a": 1, "a1": 5, "b": 2, "handing": 1, "working": 1, "awaited": 0}
    links = [("root", child) for child in ("a", "b", "handing", "awaited")]
    links += [("a", "a1"), ("handing", "working"), ("working", "root")]

    def taken(wanted):
        return list(finished_branches(heard_at, {"root", "working"}, links, wanted))

    assert taken(1) == [["b"]]
    assert taken(2) == [["b"], ["a", "a1"]]
    assert taken(100) == [["b"], ["a", "a1"], ["handing"]]


def test_live_work_stops_at_ten_times_the_cap_but_the_latest_tree_stays():
    assert kept(made("live", 12, running=True, runs=1000)) == {"live": 10}
    assert kept(made("live", 2, running=True, runs=11_000)) == {"live": 1}


def test_size_is_shared_by_the_same_rule_and_pins_count_in_full():
    limits = replace(LIMITS, max_bytes=10_000)
    trees = made("rare", 1, "boom", size=100), made("pin", size=5000, pinned=True)
    assert kept(*trees, made("busy", 99, size=100), limits=limits) == {
        "rare": 1,
        "pin": 1,
        "busy": 49,
    }


def test_only_a_flood_is_slowed():
    assert LIMITS.pause_after(500, kept=1400, unjudged=400) == 0
    assert LIMITS.pause_after(500, kept=900, unjudged=900) == 0
    assert LIMITS.pause_after(9, kept=9000, unjudged=9000) == 0
    assert 0 < LIMITS.pause_after(500, 2000, 1000) < LIMITS.pause_after(500, 10**6, 10**6) == 2


KINDS = st.builds(Kind, st.sampled_from("abc"), st.sampled_from("xy"), st.booleans())
TREES = st.lists(
    st.builds(
        Tree,
        heard_at=st.integers(0, 40).map(lambda days: NOW - days * DAY_MS) | st.just(NOW),
        id=st.uuids().map(str),
        runs=st.integers(1, 4) | st.integers(1, 60),
        size=st.integers(1, 500),
        running=st.booleans(),
        pinned=st.sampled_from([False] * 9 + [True]),
        kinds=st.frozensets(KINDS, max_size=3),
    ),
    min_size=5,
    max_size=60,
    unique_by=lambda tree: tree.id,
)
ANY_LIMITS = st.builds(Limits, st.integers(1, 80), st.sampled_from([0, 0.2, 0.5]), st.just(900_000))


@settings(max_examples=200)
@given(TREES, ANY_LIMITS)
def test_what_holds_for_any_log(trees, limits):
    ids = trees_to_keep(trees, limits, NOW)
    assert ids == trees_to_keep(trees[::-1], limits, NOW)
    assert {tree.id for tree in trees if tree.pinned} <= ids
    live = [tree for tree in trees if limits.is_live(tree, NOW) and not tree.pinned]
    if sum(tree.runs for tree in live) <= limits.ceiling:
        assert {tree.id for tree in live} <= ids
    if sum(tree.runs for tree in trees) <= limits.cap:
        assert len(ids) == len(trees)

    # Only pinned, live and very large trees may go over the cap.
    small = [t for t in trees if t.id in ids and t.runs <= max(limits.cap // 4, 1)]
    ordinary = sum(t.runs for t in small if not (t.pinned or limits.is_live(t, NOW)))
    others = sum(tree.runs for tree in trees if tree.id in ids) - ordinary
    assert ordinary + min(others, limits.half) <= limits.cap


@given(TREES, ANY_LIMITS, st.integers(1, 5000), st.integers(0, 40))
def test_size_and_age_hold_but_for_pins_and_live_work(trees, limits, max_bytes, days):
    by_size = trees_to_keep(trees, replace(limits, max_bytes=max_bytes), NOW)
    assert by_size <= trees_to_keep(trees, limits, NOW)
    if any(t.id in by_size and not (t.pinned or limits.is_live(t, NOW)) for t in trees):
        assert sum(tree.size for tree in trees if tree.id in by_size) <= max_bytes
    by_age = trees_to_keep(trees, replace(limits, max_age_ms=days * DAY_MS), NOW)
    assert all(t.pinned or t.heard_at >= NOW - days * DAY_MS for t in trees if t.id in by_age)


@pytest.mark.parametrize(
    ("text", "size"), [("10GB", 10**10), ("20 mb", 2 * 10**7), ("1.5KiB", 1536), ("4096", 4096)]
)
def test_a_size_is_read_as_people_write_it(text, size):
    assert Settings(max_bytes=text).limits.max_bytes == size


@pytest.mark.parametrize(
    "wrong",
    [
        *({"sample_share": share} for share in (-0.1, 0.6, float("nan"))),
        *({"max_bytes": size} for size in ("0", "ten", "10,5GB", "-1GB")),
        *({"max_age": age} for age in ("30", "0s", "a month")),
    ],
)
def test_a_limit_out_of_range_is_refused_by_name(wrong):
    with pytest.raises(SetupError, match=f"RP_DAG_{min(wrong).upper()}"):
        Settings(**wrong).check()
