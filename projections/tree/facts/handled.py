"""Which failures were handled, and in which run each began. Trees and counts both ask here."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from domain.log.entries import Node
from domain.log.keys import RUN_RECORD
from projections.tree.facts.failures import RunFailures
from projections.tree.ports import NodeHead, RunHead, TreeView
from projections.tree.shape.outline import NodeKey

_ROUNDING_MS = 2
_HAND_OFF_MS = 1000  # A node that took longer, and whose child is absent, may have waited for it.


@dataclass
class LinkedFailures:
    """What failed in some runs, and how those are linked."""

    heads: Mapping[str, RunHead]
    parents: Mapping[str, NodeKey]  # The node that each hangs under.
    failures: Mapping[str, RunFailures]
    caught: set[str] = field(default_factory=set)  # Failed runs that a run above them handled.

    def is_handled(self, key: NodeKey) -> bool:
        """Its run closed for another reason, or a run above caught that run's failure."""
        run = self.failures.get(key[0])
        has_closed = self.heads[key[0]].status in ("done", "failed")
        return key[0] in self.caught or (has_closed and not (run and key[1] in run.cause.shown_by))

    def find_caught(self, view: TreeView, known: Collection[str] = ()) -> None:
        """`known` were caught by runs that are not among these."""
        under = {
            run_id: key
            for run_id in self.failures
            if self.heads[run_id].status in ("failed", None) and (key := self.parents.get(run_id))
        }
        closed = {key for key in under.values() if self.heads[key[0]].status != "running"}
        nodes = {node[:2]: node for node in view.nodes_at(sorted(closed))}
        awaited = defaultdict(list)
        for run_id, key in under.items():
            if key in nodes and not is_handed_off(nodes[key], self.heads[run_id]):
                awaited[key[0]].append(run_id)
        found = [*known, *(i for own in awaited.values() for i in own if self.is_handled(under[i]))]
        for run_id in found:
            self.caught.add(run_id)
            found += awaited.pop(run_id, ())

    @cached_property
    def origins(self) -> dict[str, str]:
        """For each run that failed and was not cancelled, the run in which that failure began."""
        failed = {
            run_id: run
            for run_id, run in self.failures.items()
            if self.heads[run_id].status == "failed" and not run.cancelled
        }
        origins: dict[str, str] = {}
        for run_id in failed:
            path: dict[str, int] = {}
            while run_id not in origins and run_id not in path:
                path[run_id] = len(path)
                child_id = failed[run_id].passed_up_from(self.heads)
                run_id = child_id if child_id and child_id in failed else run_id
            # The path ends in a ring, as a rule of one run. Any one of a ring stands for it.
            origin = origins.get(run_id) or min(list(path)[path[run_id] :])
            origins |= dict.fromkeys(path, origin)
        return origins


def is_handed_off(node: NodeHead | Node, child: RunHead) -> bool:
    """Whether the node closed without waiting for its child, and so cannot have caught anything.

    Lengths are compared as well as ends, since the child's clock may be another machine's.
    """
    if node.state != "done" or node.ended_at is None:
        return False
    took = node.ended_at - node.started_at
    if child.started_at is None:
        return not child.last_seq and took < _HAND_OFF_MS
    if child.ended_at is None:
        return child.status == "running"
    longer_by = child.ended_at - child.started_at - took
    if child.ended_at > node.ended_at:
        return longer_by > 0 or child.started_at >= node.ended_at
    return took >= 0 and longer_by > _ROUNDING_MS


class Failed:
    """Nodes and runs of the latest attempt whose state is failed. A run's seq is RUN_RECORD."""

    def __init__(self, linked: LinkedFailures) -> None:
        self.real: set[NodeKey] = set()  # All that were not cancelled.
        self.handled: set[NodeKey] = set()  # Some of those.
        self.cancelled: set[NodeKey] = set()
        for run_id, run in linked.failures.items():
            nodes = {(run_id, seq) for seq, node in run.failures.items() if node.state == "failed"}
            self.real.update(nodes)
            self.handled.update(filter(linked.is_handled, nodes))
            self.cancelled.update((run_id, seq) for seq in run.cancelled_nodes)
            if run.cancelled:
                self.cancelled.add((run_id, RUN_RECORD))
            elif linked.heads[run_id].status == "failed":
                self.real.add((run_id, RUN_RECORD))
                if run_id in linked.caught:
                    self.handled.add((run_id, RUN_RECORD))


def nodes_among(keys: set[NodeKey]) -> set[NodeKey]:
    return {key for key in keys if key[1] != RUN_RECORD}
