"""The node that explains a run: the one that ended it, or the one that it is waiting for."""

from collections.abc import Iterable
from itertools import islice, takewhile
from typing import NamedTuple

from domain.log.tree.cause import Basis, least_sure
from domain.log.tree.facts import Findings
from domain.log.tree.links import is_handed_off
from domain.log.tree.run import Node, RunHead
from domain.log.tree.silence import stuck_node
from domain.log.tree.tree import Tree

_ENCLOSING_NODES_READ = 8  # For an error, a stack or lines that the innermost node lacks.


class Ending(NamedTuple):
    node: Node | None  # Where the path from the root ends.
    basis: Basis | None = None
    child: RunHead | None = None  # That node's child run, if it failed or is outside any node.


def find_ending(findings: Findings, now: float) -> Ending:
    root, failures = findings.tree.root.head, findings.failures
    if root.status == "failed":
        return _cause(findings, root)
    # After a success, work that was handed off matters more than a failure that it survived.
    unhandled = (run for run in failures.origins if run not in failures.caught)
    if root.status == "done" and (child := _first_handed_off(findings.tree, unhandled)):
        return _cause(findings, child)
    ending = _work_in_hand(findings, now)
    return ending if ending.node or root.status == "running" else _deepest_failure(findings)


def sources_of(tree: Tree, ending: Ending) -> list[Node | RunHead]:
    """Where to look for an error, a stack or log lines, the nearest first.

    These are the node's child run, the node, the nodes around it, its run and the root.
    """
    own = tree.runs[ending.node.run_id].head if ending.node else tree.root.head
    around = takewhile(lambda node: node.run_id == own.id, tree.upwards(ending.node))
    below = [ending.child] if ending.child else []
    return [*below, *islice(around, 1 + _ENCLOSING_NODES_READ), own, tree.root.head]


def _cause(findings: Findings, failed: RunHead) -> Ending:
    """Follow each run's cause down. The answer is only as sure as its least sure step."""
    places, bases = findings.tree.places, set[Basis | None]()
    node = places[failed.id].under
    head: RunHead | None = failed
    while head and (run := findings.failures.by_run.get(head)):
        bases.add(run.cause.basis)
        if run.cause.seq is None:
            break
        node = run.run.node(run.cause.seq)
        head, basis = run.sources.get(run.cause.seq, (None, None))
        if head and places[head.id].under is not node:  # Its rows are elsewhere.
            break
        bases.add(basis)
    return Ending(node, least_sure(bases), head if node else None)


def _work_in_hand(findings: Findings, now: float) -> Ending:
    """An open node, or else work that was handed off and is running, or has not started."""
    tree = findings.tree
    if node := _current_node(tree, now):
        return Ending(node)
    absent = (run.head for run in tree.current_runs if run.head.status is None)
    for runs in findings.running, absent:
        if child := _first_handed_off(tree, runs):
            return Ending(tree.places[child.id].under, None, child)
    return Ending(None)


def _current_node(tree: Tree, now: float) -> Node | None:
    """Of the open nodes that are not just waiting for an open node below, the one most stuck."""
    nodes = {node for run in tree.current_runs for node in run.unusual if tree.is_open(node)}
    waiting: set[Node] = set()
    for node in nodes:
        waiting.update(takewhile(lambda step: step not in waiting, tree.upwards(tree.above(node))))
    return stuck_node(nodes - waiting, now) if nodes else None


def _first_handed_off(tree: Tree, runs: Iterable[RunHead]) -> RunHead | None:
    handed_off = (
        run
        for run in runs
        if (node := tree.places[run.id].under)
        and not tree.is_left_over(node)
        and is_handed_off(node, run)
    )
    return min(handed_off, key=lambda run: tree.places[run.id].first_row, default=None)


def _deepest_failure(findings: Findings) -> Ending:
    """For a run that succeeded. A failure that its parent node outlived counts least."""
    tree = findings.tree
    failed = {node for run in findings.failures.by_run.values() for node in run.failed_nodes}
    unclosed = {hole.node for hole in findings.holes if hole.code == "unclosed" and hole.node}
    propagated = {tree.root.head.id}
    for run_id, place in tree.places.items():
        node = place.under
        if node and node.run_id in propagated and (node in failed or node in unclosed):
            propagated.add(run_id)
    # Of nodes that rank alike, `max` takes the first that it meets: here the last row.
    candidates = filter((failed or unclosed).__contains__, reversed(tree.rows))
    deepest = max(candidates, key=lambda n: (n.run_id in propagated, tree.level(n)), default=None)
    below = tree.place_under(deepest) if deepest else None
    return Ending(deepest, None, below.run.head if below else None)
