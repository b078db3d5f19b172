"""A tree's runs and nodes as names and times, without the rows of earlier attempts."""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from domain.errors import InvalidError
from domain.log.critical_path import TimedNode, TimedRun
from projections.slowness.ports import TimeView
from projections.tree.facts.handled import is_handed_off
from projections.tree.ports import NodeHead, RunHead, TreeView
from projections.tree.shape.outline import Outline
from projections.tree.whole import MAX_WHOLE_ROWS


class TimedTree(NamedTuple):
    runs: dict[str, TimedRun]  # Each comes after the one above it.
    workflows: dict[str, str]  # Of those whose record is stored.
    incomplete: set[str]  # Runs that lack a record, a node, or a node's end.


def read_timed_tree(view: TimeView, outline: Outline) -> TimedTree:
    heads = {i: head for i, head in outline.runs.items() if i not in outline.earlier_runs}
    _refuse_if_huge(view, heads)
    stored = {i: list(own) for i, own in groupby(view.timed_nodes(heads), itemgetter(0))}
    tree = TimedTree({}, view.workflows(heads), set())
    for run_id, head in heads.items():
        nodes = stored.get(run_id, [])
        if earlier := outline.earlier_nodes.get(run_id):
            nodes = [node for node in nodes if node[1] not in earlier]
        expected = head.node_count or (nodes[-1][1] if nodes else 0)
        has_ended = head.status != "running"
        if head.status is None or len(nodes) < expected or (has_ended and _has_open(nodes)):
            tree.incomplete.add(run_id)
        start = head.started_at
        if start is None:
            start = min((node[4] for node in nodes), default=0.0)
        run = TimedRun(start, None, nodes, _awaited(outline, run_id, nodes))
        if has_ended:
            run = run._replace(end=run.last_time if head.ended_at is None else head.ended_at)
        tree.runs[run_id] = run
    return tree


def _has_open(nodes: list[TimedNode]) -> bool:
    return None in map(itemgetter(5), nodes)


def _awaited(outline: Outline, run_id: str, nodes: list[TimedNode]) -> dict[int, str]:
    if run_id not in outline.branches:
        return {}
    children = dict(zip(*outline.branches[run_id], strict=True))
    return {
        node[1]: child_id
        for node in nodes
        if (child_id := children.get(node[1]))
        and not is_handed_off(NodeHead(*node, child_id), outline.runs[child_id])
    }


def _refuse_if_huge(view: TreeView, heads: dict[str, RunHead]) -> None:
    may_be_huge = sum(head.last_seq for head in heads.values()) > MAX_WHOLE_ROWS
    if may_be_huge and (rows := sum(view.node_counts(heads).values())) > MAX_WHOLE_ROWS:
        raise InvalidError(
            f"This tree has {rows:,} nodes, and at most {MAX_WHOLE_ROWS:,} are timed or compared. "
            "Ask about one of its child runs"
        )
