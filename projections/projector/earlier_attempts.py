"""How the earlier attempts of runs ended, by the same rules as the latest."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import cast

from domain.log.keys import RUN_RECORD
from projections.projector.attempt import Attempt, attempt_of
from projections.tree.facts.failures import read_failures
from projections.tree.ports import SEPARATOR, NodeHead, RunHead, TreeView


def read_earlier_attempts(view: TreeView, runs: Mapping[str, RunHead]) -> dict[str, list[Attempt]]:
    """By run, the latest first."""
    log = _AttemptsAsRuns(view, runs)
    failed = {alias: head for alias, head in log.heads.items() if head.status == "failed"}
    nodes = [node._replace(run_id=alias) for alias in failed for node in log.nodes[alias].values()]
    found = read_failures(cast(TreeView, log), failed, failed, nodes, {}) if failed else {}
    child_ids = {
        alias: log.nodes[alias][seq].child_id
        for alias, run in found.items()
        if (seq := run.cause.seq)
    }
    children = view.heads(set(filter(None, child_ids.values())))
    # Such a child's own attempt is counted in the error group, and the failure counts once.
    has_failed = {child.id for child in children if child.status == "failed" or child.reused}

    attempts = defaultdict(list)
    for alias, head in reversed(log.heads.items()):
        origin = None if child_ids.get(alias) in has_failed else found.get(alias)
        attempts[log.records_at[alias].run_id].append(attempt_of(head, found.get(alias), origin))
    return attempts


class _AttemptsAsRuns:
    """The part of a TreeView that finds causes, with each attempt as a run under an alias."""

    def __init__(self, view: TreeView, runs: Mapping[str, RunHead]) -> None:
        self._view = view
        self.heads: dict[str, RunHead] = {}
        self.records_at: dict[str, NodeHead] = {}
        self.nodes: defaultdict[str, dict[int, NodeHead]] = defaultdict(dict)
        starts = defaultdict(list)
        entries = sorted(view.earlier_heads(runs), key=lambda entry: entry.started_at)
        for record in (entry for entry in entries if entry.seq == RUN_RECORD):
            starts[record.run_id].append(record.started_at)
            alias = _alias(record.run_id, record.started_at)
            self.records_at[alias] = record
            self.heads[alias] = runs[record.run_id]._replace(
                id=alias,
                status=record.state,
                started_at=record.started_at,
                ended_at=record.ended_at,
                node_count=None,
                reused=0,
            )
        for node in (entry for entry in entries if entry.seq != RUN_RECORD):
            if index := bisect_right(starts[node.run_id], node.started_at):
                alias = _alias(node.run_id, starts[node.run_id][index - 1])
                is_later = node.started_at >= (runs[node.run_id].started_at or 0)
                if not is_later and node.started_at <= (
                    self.heads[alias].ended_at or node.started_at
                ):
                    self.nodes[alias][node.seq] = node

    def records(self, run_ids: Collection[str]) -> dict[str, bytes]:
        entries = self._view.earlier_entries([self.records_at[alias] for alias in run_ids])
        return dict(zip(run_ids, entries, strict=True))

    def entries_in(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        wanted = [
            [self.nodes[alias][seq] for seq in range(first, last + 1) if seq in self.nodes[alias]]
            for alias, first, last in ranges
        ]
        entries = iter(self._view.earlier_entries([node for own in wanted for node in own]))
        return [SEPARATOR.join(next(entries)[:-1] for _ in own) for own in wanted]

    def last_nodes(self, instants: Sequence[tuple[str, float]]) -> dict[str, tuple[int, float]]:
        last = {alias: max(self.nodes[alias].items()) for alias, _ in instants if self.nodes[alias]}
        return {alias: (seq, node.started_at) for alias, (seq, node) in last.items()}

    def nested_nodes(self, run_ids: Collection[str]) -> list[NodeHead]:
        return [node._replace(run_id=i) for i in run_ids for node in self.nodes[i].values()]

    def done_nodes(self, run_id: str, names: Collection[str], after: int) -> list[int]:
        nodes = self.nodes[run_id].values()
        return [n.seq for n in nodes if n.seq > after and n.state == "done" and n.name in names]


def _alias(run_id: str, start: float) -> str:
    return f"{run_id}\n{start}"  # No real id holds a line break.
