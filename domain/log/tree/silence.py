"""A running run is silent when nothing has been heard from it or its descendants for a while."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from domain.log.tree.run import Node, RunHead


def last_heard(heads: Collection[RunHead], links: Iterable[tuple[str, str]]) -> dict[str, float]:
    """For each run, the latest that it or a descendant was heard from. `links`: (parent, child)."""
    above = defaultdict(list)
    for parent_id, child_id in (*links, *((h.parent_id, h.id) for h in heads if h.parent_id)):
        above[child_id].append(parent_id)
    heard: dict[str, float] = {}
    # The latest first, so that each run is given its time once.
    for head in sorted(heads, key=lambda head: head.heard_at, reverse=True):
        climbing = [head.id]
        while climbing:
            if (run_id := climbing.pop()) not in heard:
                heard[run_id] = head.heard_at
                climbing += above.get(run_id, ())
    return heard


def stuck_node(open_nodes: Collection[Node], now: float) -> Node:
    """Of open nodes, the latest that has been open at least half as long as the oldest.

    The oldest may only be waiting for a node that does not say it is inside it. The latest may be
    work that goes on beside a stuck node.
    """
    oldest = min(node.started_at for node in open_nodes)
    halfway = max((oldest + now) / 2, oldest)
    candidates = (node for node in open_nodes if node.started_at <= halfway)
    return max(candidates, key=lambda node: (node.started_at, node.run_id, node.seq))


def silent_facts(heard_at: float) -> dict[str, object]:
    return {"silent": True, "lastHeardAt": int(heard_at)}
