"""A worker that follows a tree's commits answers as one that reads it afresh."""

import itertools
import random

import pytest

from infra.db import log_store
from projections.tree import reader
from tests.support.callers import run_path
from tests.support.entries import T0, node, run


def tidy_entries(rng, name, size):
    """As a runtime would send them, though some are lost and some overtake others."""
    clock, ids = itertools.count(T0), (f"{name}-{n}" for n in itertools.count(1))

    def execute(run_id, depth, **links):
        started, error, seq = next(clock), None, 0
        yield run(run_id, "running", started, **links)
        for seq in range(1, rng.randint(0, size // 4**depth) + 1):
            began, label = next(clock), rng.choice("ab")
            child = {"childExecutionId": next(ids)} if depth < 3 and rng.random() < 0.5 else {}
            own = {"node": label, "parentSeq": rng.choice([None, seq - 1, rng.randint(0, seq)])}
            yield node(run_id, seq, "running", began, **own, **rng.choice([child, {}]))
            if child:
                above = {"parentExecutionId": run_id, "parentNode": label}
                yield from execute(child["childExecutionId"], depth + 1, **above)
            error = rng.choice([None, None, None, "boom", "bang"])
            ending = {"error": error, "endedAt": next(clock), "cancelled": rng.random() < 0.1}
            yield node(run_id, seq, "failed" if error else "done", began, **own, **ending, **child)
        ending = {"error": error, "endedAt": next(clock), "nodeCount": rng.choice([seq, None])}
        yield run(run_id, "failed" if error else "done", started, **ending, **links)

    entries = [entry for entry in execute(name, 0) if rng.random() < 0.93]
    order = sorted(range(len(entries)), key=lambda n: n + rng.choice([0, 0, 0, rng.uniform(-9, 9)]))
    return [entries[n] for n in order]


def wild_entries(rng, name, size):
    """Any links at all: cycles, repeats, new attempts and children that change parents."""
    ids = [name, *(f"{name}-{n}" for n in range(6))]
    for _ in range(size * 4):
        state, started = rng.choice(["running", "done", "failed"]), T0 + rng.choice([0] * 20 + [5])
        fields = {"error": rng.choice(["boom", "bang"]), "endedAt": started + rng.randint(-1, 9)}
        other = rng.choice([None, None, rng.choice(ids)])
        if rng.random() < 0.35:
            fields |= {
                "parentExecutionId": other,
                "parentNode": "a",
                "nodeCount": rng.choice([None, 3]),
            }
            yield run(rng.choice(ids), state, started, **fields)
        else:
            fields |= {"node": rng.choice("ab"), "childExecutionId": other}
            fields |= {"parentSeq": rng.choice([None, "1", *range(6)])}
            yield node(rng.choice(ids), rng.randint(1, 5), state, started, **fields)


def contents(api, reads):
    answers = [api.request(method, path, body, **query) for method, path, body, query in reads]
    assert {answer.status for answer in answers} == {200}
    return [answer.content for answer in answers]


@pytest.mark.parametrize(
    ("entries_of", "least_followed"), [(tidy_entries, 0.75), (wild_entries, 0.3)]
)
def test_following_commits_gives_what_a_fresh_read_gives(
    start, monkeypatch, clock, entries_of, least_followed
):
    monkeypatch.setattr(log_store, "FOLLOWED_FROM_ENTRIES", 0)
    monkeypatch.setattr(type(clock), "__call__", lambda self: self.now)
    followed = []

    def load_changes(*given, load_changes=reader.load_changes):
        followed.append(runs := load_changes(*given))
        return runs

    monkeypatch.setattr(reader, "load_changes", load_changes)
    follower, fresh, commits = start(), start(), 0

    for seed in range(8):
        rng, name = random.Random(seed), f"t{seed}"
        follower.store(run(name, "running"))
        entries = iter(entries_of(rng, name, 16))
        while batch := list(itertools.islice(entries, rng.randint(1, 7))):
            follower.store(*batch)
            clock.advance(minutes=rng.choice([0, 0, 9]))
            commits += 1
            query = rng.choice(
                [{}, {"offset": rng.randint(0, 30), "limit": 5}, {"failures": "true"}, {"depth": 1}]
            ) | rng.choice([{}, {"order": "nested"}, {"level": 1}])
            reads = [
                ("GET", run_path(name, "/tree"), None, query),
                ("GET", run_path(name, "/why"), None, {"chain": "false"}),
                ("POST", "/services/dag/executionTree", {"id": name}, {}),
            ]
            answers = contents(follower, reads)
            with monkeypatch.context() as patch:
                patch.setattr(reader, "load_changes", lambda *_: None)
                assert answers == contents(fresh, reads), (seed, batch)
    assert sum(map(bool, followed)) > commits * least_followed
