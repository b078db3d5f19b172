"""A running run is silent when nothing has been heard from it or its descendants for a while."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from domain.times import Clock
from projections.tree.ports import Link, RunHead, TreeView
from projections.tree.shape.outline import NodeKey

Facts = dict[str, object]


class Silence:
    def __init__(self, clock: Clock, after_ms: int) -> None:
        self.clock = clock
        self._after_ms = after_ms

    def cutoff(self) -> float:
        """What was last heard from before this is silent."""
        return self.clock() - self._after_ms

    def among(self, view: TreeView, quiet_ids: Collection[str], cutoff: float) -> dict[str, Facts]:
        """The facts of those that are silent, among running runs that are themselves quiet."""
        if not quiet_ids:
            return {}
        heads, heard = view.descendants(quiet_ids), LastHeard()
        heard.add(heads, view.links([head.id for head in heads]))
        silent = {
            run_id: silent_facts(heard[run_id]) for run_id in quiet_ids if heard[run_id] < cutoff
        }
        nodes = {(n.run_id, n.seq): n for n in view.notable_nodes(silent) if n.state == "running"}
        starts: defaultdict[str, dict[NodeKey, float]] = defaultdict(dict)
        by_id = {head.id: head for head in heads}
        for key, node in nodes.items():
            if not by_id[node.run_id].is_from_earlier_attempt(node.seq, node.started_at):
                starts[node.run_id][key] = node.started_at
        for run_id, own in starts.items():
            around = {(run_id, nodes[key].parent_seq) for key in own}
            innermost = {key: start for key, start in own.items() if key not in around}
            node = nodes[stuck_node(innermost, self.clock())]
            silent[run_id]["openNode"] = {"seq": node.seq, "node": node.name}
        return silent


def stuck_node(starts: Mapping[NodeKey, float], now: float) -> NodeKey:
    """Of open nodes, the latest that has been open at least half as long as the oldest.

    The oldest may only be waiting for a node that does not say it is inside it. The latest may be
    work that goes on beside a stuck node.
    """
    oldest = min(starts.values())
    halfway = max((oldest + now) / 2, oldest)
    return max((start, key) for key, start in starts.items() if start <= halfway)[1]


def silent_facts(heard_at: float) -> Facts:
    return {"silent": True, "lastHeardAt": int(heard_at)}


class LastHeard(dict[str, float]):
    """For each run, the latest that it or any descendant was heard from."""

    def __init__(self) -> None:
        self._above: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, heads: Collection[RunHead], links: Collection[Link]) -> None:
        for run_id, _, child_id in links:
            self._above[child_id].add(run_id)
        for head in heads:
            self[head.id] = max(head.heard_at, self.get(head.id, 0.0))
            if head.parent_id:
                self._above[head.id].add(head.parent_id)
        news = {*(head.id for head in heads), *(child_id for _, _, child_id in links)}
        # Latest first, so that no run's time is raised twice.
        for start in sorted(news, key=self.__getitem__, reverse=True):
            climbing = [start]
            while climbing:
                for run_id in self._above.get(climbing.pop(), ()):
                    if self.get(run_id, 0.0) < self[start]:
                        self[run_id] = self[start]
                        climbing.append(run_id)
