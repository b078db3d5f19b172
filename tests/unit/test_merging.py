"""Batches place their runs in trees, and merge the trees that they link."""

import random
from collections import Counter

import pytest

from domain.log.batch import Batch, connected_groups
from domain.log.entries import RunRow
from domain.log.merging import StoredMember, TreeSize, joinings, merged_trees, place, propose_trees


def record(run_id, parent=None):
    return RunRow(run_id, "w", "done", 1, 2, parent, None, None, None, b"{}")


def node(run_id, seq=1, child=None):
    return run_id, seq, "n", "done", 1, 2, None, child, b"{}"


class Log:
    """The members and trees that a store would hold."""

    def __init__(self):
        self.tree_of, self.record_commits, self.sizes, self.commits = {}, Counter(), {}, 0

    def commit(self, runs=(), nodes=()):
        batch = Batch(list(runs), list(nodes))
        self.commits += 1
        proposed = propose_trees(batch, f"t{self.commits}-")
        self.tree_of = proposed | self.tree_of
        self.record_commits.update(run.id for run in runs)
        members = [StoredMember(i, self.tree_of[i], self.record_commits[i]) for i in batch.members]
        joined = joinings(proposed, members)
        placement = place(batch, members, joined, {i: self.sizes[i] for i in merged_trees(joined)})
        self.tree_of = {i: placement.moved.get(tree, tree) for i, tree in self.tree_of.items()}
        for tree_id in placement.moved:
            self.sizes.pop(tree_id, None)
        for tree_id, growth in placement.growth.items():
            size = self.sizes.setdefault(tree_id, TreeSize())
            size.runs, size.entries = size.runs + growth.runs, size.entries + growth.entries
        return placement


def test_a_new_child_joins_its_parents_stored_tree():
    log = Log()
    tree = log.commit([record("parent")]).tree_of["parent"]
    placement = log.commit([record("child", "parent")], [node("child")])
    assert placement.tree_of == {"parent": tree, "child": tree}
    assert log.sizes == {tree: TreeSize(runs=2, entries=3)}


def test_the_larger_of_two_merged_trees_keeps_its_id():
    log = Log()
    small = log.commit([record("a")]).tree_of["a"]
    large = log.commit([record("b")], [node("b", 1), node("b", 2)]).tree_of["b"]
    assert log.commit(nodes=[node("a", child="b")]).moved == {small: large}
    assert log.sizes == {large: TreeSize(runs=2, entries=5)}


def test_a_run_is_a_stray_once_and_opens_once():
    log = Log()
    commits = [([], [node("a", 1)]), ([], [node("a", 2)]), ([record("a")], []), ([record("a")], [])]
    placements = [log.commit(*commit) for commit in commits]
    assert [(p.strays, p.opened) for p in placements] == [(1, 0), (0, 0), (0, 1), (0, 0)]


@pytest.mark.parametrize("seed", range(20))
def test_trees_are_the_linked_sets_in_whatever_order_links_arrive(seed):
    rng, log, links, entries = random.Random(seed), Log(), [], Counter()
    ids = [f"r{n}" for n in range(40)]
    for _ in range(12):
        runs = [record(i, rng.choice([None, rng.choice(ids)])) for i in rng.sample(ids, 2)]
        nodes = [node(i, child=rng.choice([None, rng.choice(ids)])) for i in rng.sample(ids, 2)]
        log.commit(runs, nodes)
        links += Batch(runs, nodes).links
        entries.update(entry[0] for entry in runs + nodes)
    groups = connected_groups(log.tree_of, links)
    assert len(log.sizes) == len(groups)
    for group in groups:
        [tree_id] = {log.tree_of[i] for i in group}
        runs = sum(log.record_commits[i] > 0 for i in group)
        assert log.sizes[tree_id] == TreeSize(runs, sum(entries[i] for i in group))
