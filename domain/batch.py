"""The entries of one transaction, and the trees that they belong to.

A tree is a set of runs joined by parent and child links, in whatever order those arrive.
Each run is labelled with its tree, so that a tree has one version and one age at any size.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from domain.entries import NodeRow, RunRow


@dataclass(slots=True)
class Member:
    """What a batch says of one run, if only its name."""

    entries: int = 0
    has_record: bool = False
    last_seq: int = 0
    largest_entry: int = 0
    saw_failure: bool = False


@dataclass
class Batch:
    runs: list[RunRow] = field(default_factory=list)
    nodes: list[NodeRow] = field(default_factory=list)
    members: dict[str, Member] = field(default_factory=dict)
    links: list[tuple[str, str]] = field(default_factory=list)

    def add_run(self, run: RunRow) -> None:
        self.runs.append(run)
        self._note(run.id, run.entry, run.parent_id).has_record = True

    def add_node(self, node: NodeRow) -> None:
        self.nodes.append(node)
        member = self._note(node.run_id, node.entry, node.child_id)
        if node.seq > member.last_seq:
            member.last_seq = node.seq
        if node.state == "failed":
            member.saw_failure = True

    def _note(self, run_id: str, entry: bytes, relative: str | None) -> Member:
        member = self.members.get(run_id) or self.members.setdefault(run_id, Member())
        member.entries += 1
        if len(entry) > member.largest_entry:
            member.largest_entry = len(entry)
        if relative:
            self.members.setdefault(relative, Member())
            self.links.append((run_id, relative))
        return member


def families(names: Iterable[str], links: Iterable[tuple[str, str]]) -> list[list[str]]:
    """Group names that are linked, directly or not, in the order that they first appear."""
    neighbours: dict[str, list[str]] = {name: [] for name in names}
    for left, right in links:
        neighbours.setdefault(left, []).append(right)
        neighbours.setdefault(right, []).append(left)
    groups, seen = [], set()
    for first in neighbours:
        if first in seen:
            continue
        seen.add(first)
        group = [first]
        for name in group:
            for other in neighbours[name]:
                if other not in seen:
                    seen.add(other)
                    group.append(other)
        groups.append(group)
    return groups
