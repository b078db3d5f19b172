"""The entries of one transaction, and how their runs are linked.

A tree is a set of runs joined by parent and child links, in whatever order those arrive.
Each run carries its tree's id, so that a tree has one version at any size.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from domain.log.entries import NodeRow, RunRow


@dataclass(slots=True)
class Member:
    """A batch's totals for one run. All are zero for a run that is only linked to."""

    entries: int = 0
    has_record: bool = False
    last_seq: int = 0
    largest_entry: int = 0


class Batch:
    def __init__(self, runs: list[RunRow], nodes: list[NodeRow]) -> None:
        # Sorted, so that writers lock rows in one order.
        self.runs, self.nodes = sorted(runs), sorted(nodes)
        self.members: defaultdict[str, Member] = defaultdict(Member)
        self.links = [(run.id, run.parent_id) for run in runs if run.parent_id]
        for run_id, own in groupby(self.nodes, itemgetter(0)):
            _, seqs, *_, child_ids, entries = zip(*own, strict=True)
            self.members[run_id] = Member(len(seqs), False, seqs[-1], max(map(len, entries)))
            self.links += [(run_id, child_id) for child_id in filter(None, child_ids)]
        for run in runs:
            member = self.members[run.id]
            member.entries, member.has_record = member.entries + 1, True
            member.largest_entry = max(member.largest_entry, len(run.entry))
        for _, relative in self.links:
            self.members.setdefault(relative, Member())


def connected_groups(names: Iterable[str], links: Iterable[tuple[str, str]]) -> list[list[str]]:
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
