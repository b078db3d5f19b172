"""What a tree lacks, or holds that cannot be right. docs/runs.md lists the kinds."""

from collections.abc import Iterator
from typing import NamedTuple

from domain.errors import counted
from domain.log.tree.run import Node, Run
from domain.log.tree.tree import Tree


class Hole(NamedTuple):
    code: str
    run_id: str
    node: Node | None  # None if it concerns the run as a whole.
    message: str
    amount: int | None = None  # Of what is missing.


def find_holes(tree: Tree) -> list[Hole]:
    """In the order of their runs in the tree. Silence depends on the time, and is not here."""
    holes = [*_in_links(tree)]
    for run in tree.current_runs:
        if not _is_plain(run):
            holes += (*_missing_nodes(run), *_in_run(tree, run))

    def position(hole: Hole) -> tuple[int, str, int, str]:
        first_row = tree.places[run_shown_for(tree, hole)].first_row
        return first_row, hole.run_id, hole.node.seq if hole.node else 0, hole.code

    return sorted(holes, key=position)


def run_shown_for(tree: Tree, hole: Hole) -> str:
    """A detached run has no rows, so its parent stands for it."""
    return (
        hole.run_id if hole.run_id in tree.places else tree.runs[hole.run_id].head.parent_id or ""
    )


def _is_plain(run: Run) -> bool:
    """Most runs have no hole, and this is quick to see."""
    head = run.head
    return (
        len(run.own) == head.last_seq >= (head.node_count or 0)
        and head.started_at is not None
        and (head.ended_at is None or head.ended_at >= head.started_at)
        and not (run.unusual or head.pruned_children)
    )


def _missing_nodes(run: Run) -> Iterator[Hole]:
    """A row that an earlier attempt left does not stand in for a node."""
    run_id, last = run.head.id, run.own[-1].seq if run.own else 0
    expected = 1
    for node in run.own if len(run.own) < last else ():
        if node.seq > expected:
            message = f"{_nodes(expected, node.seq - 1)} never arrived"
            yield Hole("gap", run_id, node, message, node.seq - expected)
        expected = node.seq + 1
    if (count := run.head.node_count or 0) > last:
        message = f"{_nodes(last + 1, count)}, at its end, never arrived"
        yield Hole("lost_tail", run_id, None, message, count - last)


def _in_run(tree: Tree, run: Run) -> Iterator[Hole]:
    head, under = run.head, tree.places[run.head.id].under
    for node in run.unusual:
        if node.ended_at is not None and node.ended_at < node.started_at:
            yield Hole("clock_skew", head.id, node, "The node ends before it starts")
        if node.state == "running" and head.has_closed:
            message = "The run closed, but this node's close never arrived"
            yield Hole("unclosed", head.id, node, message)
    if head.ended_at is not None and head.ended_at < (head.started_at or 0):
        yield Hole("clock_skew", head.id, None, "The run ends before it starts")
    if lost := head.pruned_children:
        message = f"To make room, {counted(lost, 'finished child run')} had to be pruned"
        yield Hole("children_pruned", head.id, None, message, lost)
    if head.status is None and under:
        if run.nodes or head.out_of_scope:
            message = "The child run's own record never arrived"
            yield Hole("record_lost", under.run_id, under, message)
        elif not tree.is_open(under):  # An open node's child may just be on its way.
            message = "The child run has not started, or its log never arrived"
            yield Hole("child_missing", under.run_id, under, message)


def _in_links(tree: Tree) -> Iterator[Hole]:
    for node, why in tree.unexpanded.items():
        if why == "cycle" and not tree.is_left_over(node):
            yield Hole("cycle", node.run_id, node, "The node delegates to a run that it is part of")
    for run_id in tree.runs.keys() - tree.places if len(tree.runs) > len(tree.places) else ():
        head = tree.runs[run_id].head
        parent = tree.places.get(head.parent_id or "")
        is_current = parent and (head.started_at or 0) >= parent.run.head.attempt_start
        if parent and is_current and not parent.is_left_over:
            yield Hole("child_detached", run_id, None, "No node of its parent leads to this run")


def _nodes(first: int, last: int) -> str:
    return f"Node {first}" if first == last else f"Nodes {first} to {last}"
