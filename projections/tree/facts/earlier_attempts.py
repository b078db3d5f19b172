"""What failed in the earlier attempts of runs, by the same rules as in the latest."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import cast

from domain.log.keys import RUN_RECORD
from projections.tree.facts.failures import RunFailures, read_failures
from projections.tree.facts.handled import LinkedFailures, is_handed_off
from projections.tree.ports import SEPARATOR, NodeHead, RunHead, TreeView


class EarlierAttempts:
    """Each is a run under an alias. This is also the part of a TreeView that finds their causes."""

    def __init__(self, view: TreeView, heads: Collection[RunHead]) -> None:
        self._view, runs = view, {head.id: head for head in heads if head.reused}
        self.heads: dict[str, RunHead] = {}
        self.records_at: dict[str, NodeHead] = {}
        self.nodes: defaultdict[str, dict[int, NodeHead]] = defaultdict(dict)
        starts = defaultdict(list)
        entries = sorted(
            view.earlier_heads(runs) if runs else (), key=lambda entry: entry.started_at
        )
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

        links = {
            (alias, seq): node.child_id
            for alias, own in self.nodes.items()
            for seq, node in own.items()
            if node.child_id
        }
        self.children = {h.id: h for h in view.heads(set(links.values()))} if links else {}
        # By alias and seq. A child that has started again since belongs to a later attempt.
        self.failed_children = {
            key: child
            for key, child_id in links.items()
            if (child := self.children[child_id]).status == "failed"
            and (child.started_at or 0) < runs[self.records_at[key[0]].run_id].attempt_start
        }

    @cached_property
    def failures(self) -> dict[str, RunFailures]:
        failed = {alias: head for alias, head in self.heads.items() if head.status == "failed"}
        nodes = [node._replace(run_id=i) for i in failed for node in self.nodes[i].values()]
        links = {key: child.id for key, child in self.failed_children.items() if key[0] in failed}
        heads = failed | {child_id: self.children[child_id] for child_id in links.values()}
        return read_failures(cast(TreeView, self), failed, heads, nodes, links) if failed else {}

    def caught(self) -> set[str]:
        """The failed child runs that these attempts handled."""
        linked = LinkedFailures(self.heads, {}, self.failures if self.failed_children else {})
        return {
            child.id
            for (alias, seq), child in self.failed_children.items()
            if linked.is_handled((alias, seq)) and not is_handed_off(self.nodes[alias][seq], child)
        }

    def records(self, run_ids: Collection[str]) -> dict[str, bytes]:
        aliases = [run_id for run_id in run_ids if run_id in self.records_at]
        entries = self._view.earlier_entries([self.records_at[alias] for alias in aliases])
        return self._view.records({*run_ids} - {*aliases}) | dict(
            zip(aliases, entries, strict=True)
        )

    def entries_in(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        wanted = [
            [self.nodes[alias][seq] for seq in range(first, last + 1) if seq in self.nodes[alias]]
            for alias, first, last in ranges
        ]
        entries = iter(self._view.earlier_entries([node for own in wanted for node in own]))
        return [SEPARATOR.join(next(entries)[:-1] for _ in own) for own in wanted]

    def small_entries_in(self, ranges: Sequence[tuple[str, int, int]], largest: int) -> list[bytes]:
        return self.entries_in(ranges)

    def entry_sizes(self, ranges: Sequence[tuple[str, int, int]]) -> list[tuple[int, int, int]]:
        return []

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
