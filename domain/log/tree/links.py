"""Which node leads to which child run, and whether it waited for that run."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping

from domain.log.tree.run import Node, Run, RunHead

_ROUNDING_MS = 2
_HAND_OFF_MS = 1000  # A node that took longer, and whose child is absent, may have waited for it.

# For each run that has any: its nodes that lead to a child run, in order of seq.
Children = Mapping[RunHead, Mapping[Node, RunHead]]
# For a child run: the attempt that called it, and the node in which it did.
Callers = Mapping[RunHead, tuple[RunHead, Node]]


def find_children(
    runs: Collection[Run], heads: Mapping[str, RunHead], root_id: str | None = None
) -> Children:
    """`heads` holds every run that these name, and every run that names one of them as parent."""
    named = {root_id, *(node.child_id for run in runs for node in run.calls)}
    unnamed = defaultdict(list)
    for head in map(heads.__getitem__, heads.keys() - named):
        if head.parent_node:
            unnamed[head.parent_id].append(head)
    children = {}
    for run in runs:
        if run.calls:
            children[run.head] = {node: heads[node.child_id or ""] for node in run.calls}
        if run.head.id in unnamed:
            pairs = (
                *children.get(run.head, {}).items(),
                *_attached_by_name(run, unnamed[run.head.id]),
            )
            children[run.head] = dict(sorted(pairs, key=lambda pair: pair[0].seq))
        for attempt in run.earlier:
            # A child that has started again since then belongs to a later attempt.
            children[attempt.head] = {
                node: child
                for node in attempt.calls
                if (child := heads[node.child_id or ""]).started_at is not None
                and child.started_at < run.head.attempt_start
            }
    return children


def find_callers(children: Children) -> Callers:
    """Where several nodes lead to a run, the first stands for them all."""
    callers: dict[RunHead, tuple[RunHead, Node]] = {}
    for run in sorted(children, key=lambda head: (head.replaced, head.id)):
        for node, child in children[run].items():
            is_of_this_attempt = child.started_at is None or child.started_at >= run.attempt_start
            if child.id != run.id and is_of_this_attempt:
                callers.setdefault(child, (run, node))
    return callers


def is_handed_off(node: Node, child: RunHead) -> bool:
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


def _attached_by_name(run: Run, unnamed: Iterable[RunHead]) -> Iterator[tuple[Node, RunHead]]:
    """The original's runtime names a child only as its node closes. Until then, go by the name."""
    waiting = [child for child in unnamed if (child.started_at or 0) >= run.head.attempt_start]
    candidates = {child.parent_node: deque[Node]() for child in waiting}
    for node in run.own:
        if node.name in candidates and not node.child_id:
            candidates[node.name].append(node)
    # Several nodes may share a name: the earliest child takes the earliest that was still open.
    for child in sorted(waiting, key=lambda head: (head.started_at, head.id)):
        nodes, began = candidates[child.parent_node], child.started_at or 0
        while len(nodes) > 1 and (nodes[0].ended_at or began) < began:
            nodes.popleft()
        if nodes:
            yield nodes.popleft(), child
