"""The walk back from a run's end."""

import random
from itertools import pairwise

import pytest

from domain.log.tree.critical_path import TimedRun, critical_path
from domain.log.tree.run import Node

T0 = 1_790_000_000_000
HOUR = 3_600_000


def at(offset):
    return None if offset is None else T0 + offset


def timed(start, end, *nodes, awaited=None):
    """Each node is (start, end) or (start, end, parent's seq), and None is a missing one."""
    rows = [
        Node("", seq, "step", "done", at(n[0]), at(n[1]), (*n, None)[2], None, 0)
        for seq, n in enumerate(nodes, 1)
        if n
    ]
    return TimedRun(at(start), at(end), rows, awaited or {})


def walk(root, now=None, **children):
    path = critical_path({"r": root, **children}, "r", root.last_time if now is None else T0 + now)
    return [(s.seq, s.ms) if s.execution_id == "r" else (s.execution_id, s.seq, s.ms) for s in path]


CASES = {
    "no nodes": ([], [(None, 100)]),
    "end to start": ([(0, 30), (30, 60), (60, 100)], [(1, 30), (2, 30), (3, 40)]),
    "pauses": ([(10, 30), (50, 90)], [(None, 10), (1, 20), (None, 20), (2, 40), (None, 10)]),
    "parallel": ([(0, 40), (0, 70), (0, 20), (70, 100)], [(2, 70), (4, 30)]),
    "a chain beside a long node": ([(0, 90), (0, 39), (40, 100)], [(2, 39), (None, 1), (3, 60)]),
    "overlapping": ([(0, 60), (0, 5), (50, 100)], [(1, 50), (3, 50)]),
    "overlapping by rounding": ([(0, 80), (80, 86), (85, 100)], [(1, 80), (2, 5), (3, 15)]),
    "zero-length": ([(0, 50), (50, 50), (50, 100), (100, 100)], [(1, 50), (3, 50)]),
    "ends before it starts": ([(0, 50), (90, 60)], [(1, 50), (None, 50)]),
    "outlives the run": ([(0, 900), (0, 100)], [(2, 100)]),
    "starts before the run": ([(-50, 100)], [(1, 100)]),
    "missing": ([(0, 30), None, (60, 100, 2)], [(1, 30), (None, 30), (3, 40)]),
    "a lost close": ([(0, None), (30, 100)], [(1, 30), (2, 70)]),
    "nested": ([(0, 100), (10, 90, 1), (20, 50, 2)], [(1, 10), (2, 10), (3, 30), (2, 40), (1, 10)]),
    "ends just after its parent": ([(0, 100), (10, 101, 1)], [(1, 10), (2, 90)]),
    "outlives its parent": ([(0, 20), (10, 100, 1)], [(1, 10), (2, 90)]),
}


@pytest.mark.parametrize(("nodes", "expected"), CASES.values(), ids=CASES)
def test_one_run(nodes, expected):
    assert walk(timed(0, 100, *nodes)) == expected


def test_an_open_node_of_a_running_run_lasts_until_now():
    root = timed(0, None, (0, 10), (10, None), (20, 30), awaited={2: "c"})
    child = timed(15, None, (20, None))
    assert walk(root, 500, c=child) == [(1, 10), (2, 5), ("c", None, 5), ("c", 1, 480)]


@pytest.mark.parametrize("skew", [-5 * HOUR, 5 * HOUR])
def test_a_child_on_another_clock_keeps_its_lengths(skew):
    child = timed(skew, skew + 80, (skew + 10, skew + 80))
    root = timed(0, 100, (0, 100), awaited={1: "c"})
    assert walk(root, c=child) == [("c", None, 10), ("c", 1, 70), (1, 20)]


def test_a_child_that_its_node_gave_up_on_counts_until_then():
    root, child = timed(0, 100, (0, 100), awaited={1: "c"}), timed(0, 900, (0, 30), (30, 900))
    assert walk(root, c=child) == [("c", 1, 30), ("c", 2, 70)]


def test_a_cycle_is_entered_once():
    root, child = (timed(0, 100, (0, 100), awaited={1: to}) for to in "cr")
    assert walk(root, c=child) == [("c", 1, 100)]


def test_depth_is_not_limited():
    spans = [(n, 10_000 - n) for n in range(5000)]
    runs = {f"c{n}": timed(*span, span, awaited={1: f"c{n + 1}"}) for n, span in enumerate(spans)}
    assert len(walk(runs["c0"], **runs, c5000=timed(5000, 5000))) == 9999
    assert len(walk(timed(0, 10_000, *((*span, n) for n, span in enumerate(spans))))) == 9999


def random_nodes(rng, offset, wild):
    nodes = []
    for seq in range(1, rng.randrange(12)):
        start = offset + rng.choice([rng.randrange(10) * 10, rng.uniform(-5, 100)])
        parent = rng.randrange(seq) if rng.random() < 0.5 else None
        if parent and not wild:
            start = max(start, nodes[parent - 1][0])
        node = (start, start + rng.choice([0, 10, 20, rng.uniform(-2, 60)]), parent)
        nodes.append(rng.choice([node] * 6 + [None, (start, None)]) if wild else node)
    return nodes


def test_any_tree_adds_up_exactly():
    for seed in range(2000):
        rng, runs = random.Random(seed), {}
        for run_id in "rabc":
            start = rng.choice([0, 0, HOUR, -HOUR]) + rng.random()
            end = rng.choice([None, start - 1, start + rng.uniform(0, 150), start + 100])
            awaited = {rng.randrange(1, 9): rng.choice("rabc") for _ in range(4)}
            runs[run_id] = timed(start, end, *random_nodes(rng, start, True), awaited=awaited)
        end = runs["r"].last_time
        lengths = [segment.ms for segment in critical_path(runs, "r", end)]
        assert sum(lengths) == end - runs["r"].start, seed
        assert all(ms > 0 for ms in lengths), seed


def test_time_goes_to_a_node_only_while_it_ran_and_to_none_only_in_a_pause():
    for seed in range(2000):
        run = timed(0, 100, *random_nodes(random.Random(seed), 0, False))
        spans, at = {n.seq: (n.started_at, n.ended_at) for n in run.nodes}, run.start
        for before, (seq, ms) in pairwise([(None, 0), *walk(run)]):
            if seq:
                assert spans[seq][0] <= at < at + ms <= spans[seq][1], seed
            elif any(start < at + ms / 2 < end for start, end in spans.values()):
                start, end = spans[before[0]]
                assert ms <= (end - start) / 10, seed
            at += ms
