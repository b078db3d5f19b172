"""What a token that is limited to some workflows sees of runs and trees."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from domain.log.tree.run import Node, Run, RunHead, earlier_attempts
from domain.scope import Scope


def seen_head(head: RunHead, scope: Scope) -> RunHead:
    """Nodes whose run has no record may be anyone's, so they are outside every scope."""
    if scope.has_workflow(head.workflow) if head.workflow is not None else not head.last_seq:
        return head
    return replace(head, out_of_scope=True, node_count=None, pruned_children=0)


def seen_entries(
    head: RunHead, entries: Collection[Node], records: Collection[Node], scope: Scope
) -> list[Node]:
    """Of one id's entries, those of the attempts that are known to be in the scope.

    `records` are those of its earlier attempts, since another workflow may have used the id.
    """
    if head.out_of_scope:
        return []
    nodes = [entry for entry in entries if entry.seq]
    seen = set(Run(head, nodes).own)
    for attempt in earlier_attempts(head, [*records, *nodes]):
        if scope.has_workflow(attempt.head.workflow or ""):
            seen.update(attempt.nodes)
    return [e for e in entries if (e in seen if e.seq else scope.has_workflow(e.name))]


def seen_tree(runs: Mapping[str, Run], root_id: str, heard: Mapping[str, float]) -> dict[str, Run]:
    """A run outside the scope is a leaf. It was last heard from when any run below it was."""
    claiming = defaultdict(list)
    for run in runs.values():
        claiming[run.head.parent_id].append(run.head.id)

    def below(run: Run) -> Iterable[str]:
        return (*(node.child_id or "" for node in run.calls), *claiming[run.head.id])

    seen: dict[str, Run] = {}
    reached = [root_id]
    for run_id in reached:
        if run_id in seen:
            continue
        if (run := runs[run_id]).head.out_of_scope:
            seen[run_id] = Run(replace(run.head, heard_at=heard[run_id]), [])
        else:
            seen[run_id] = run
            reached += below(run)
    return seen
