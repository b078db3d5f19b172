"""The shape of a run's tree: which stretches of which runs come in which order."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from projections.ports import LogView, RunHead


class Span(NamedTuple):
    """Nodes of one run that follow each other in the tree."""

    run_id: str
    first: int
    last: int
    depth: int


@dataclass(frozen=True)
class Outline:
    root_id: str
    runs: dict[str, RunHead]  # In the order that the tree reaches them.
    spans: list[Span]


def read_outline(view: LogView, root_id: str) -> Outline:
    heads = {head.id: head for head in view.descendants(root_id)}
    links: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for run_id, seq, child_id in view.links(heads):
        links[run_id].append((seq, child_id))

    runs, spans = {root_id: heads[root_id]}, []
    # An explicit stack, because depth is not limited: (run, next seq, links still to follow).
    stack = [(root_id, 1, iter(sorted(links[root_id])))]
    while stack:
        run_id, first, remaining = stack.pop()
        depth = len(stack)
        seq, child_id = next((link for link in remaining if link[1] not in runs), (0, ""))
        last = seq or heads[run_id].last_seq
        if first <= last:
            spans.append(Span(run_id, first, last, depth))
        if child_id:
            runs[child_id] = heads[child_id]
            stack += [(run_id, seq + 1, remaining), (child_id, 1, iter(sorted(links[child_id])))]
    return Outline(root_id, runs, spans)
