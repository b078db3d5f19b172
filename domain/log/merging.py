"""Which tree each run of a batch belongs to, and which stored trees the batch merges.

A writer does not know a run's tree until it has locked the run's row. So it proposes a new tree
for each linked set of runs, and a run that is already stored answers with the tree that it has.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from domain.log.batch import Batch, connected_groups


class StoredMember(NamedTuple):
    """A run's row once the batch has been added to it."""

    run_id: str
    tree_id: str
    record_commits: int


@dataclass(slots=True)
class TreeSize:
    runs: int = 0
    entries: int = 0  # Rewrites count too, so this is also the tree's version.


@dataclass(slots=True)
class Placement:
    tree_of: dict[str, str] = field(default_factory=dict)  # By run id.
    # The new id of each tree, stored or proposed, whose runs must move.
    moved: dict[str, str] = field(default_factory=dict)
    growth: defaultdict[str, TreeSize] = field(default_factory=lambda: defaultdict(TreeSize))
    opened: int = 0  # Runs whose record is stored for the first time.
    strays: int = 0  # New runs that have nodes and no record.


class Joining(NamedTuple):
    """Trees that a batch makes into one."""

    stored: list[str]
    proposed: list[str]


def propose_trees(batch: Batch, prefix: str) -> dict[str, str]:
    """By run id, a new tree id for each linked set of runs."""
    return {
        run_id: f"{prefix}{number:04x}"
        for number, group in enumerate(connected_groups(batch.members, batch.links))
        for run_id in group
    }


def joinings(proposed: Mapping[str, str], members: Sequence[StoredMember]) -> list[Joining]:
    fresh = set(proposed.values())
    links = [(proposed[run_id], tree_id) for run_id, tree_id, _ in members]
    return [
        Joining([i for i in ids if i not in fresh], [i for i in ids if i in fresh])
        for ids in connected_groups((), links)
    ]


def merged_trees(joined: Sequence[Joining]) -> list[str]:
    """The stored trees that are joined to another stored tree. Usually there are none."""
    return [tree_id for stored, _ in joined if len(stored) > 1 for tree_id in stored]


def place(
    batch: Batch,
    members: Sequence[StoredMember],
    joined: Sequence[Joining],
    sizes: Mapping[str, TreeSize],
) -> Placement:
    """`sizes` holds each of the `merged_trees`."""
    placement, final, fresh = Placement(), dict[str, str](), set[str]()
    for stored, proposed in joined:
        survivor = (stored or proposed)[0]
        if len(stored) > 1:
            # The largest keeps its id, so that no run is moved often.
            survivor, *absorbed = sorted(stored, key=lambda i: (-sizes[i].entries, i))
            placement.growth[survivor] = TreeSize(
                sum(sizes[i].runs for i in absorbed), sum(sizes[i].entries for i in absorbed)
            )
        final |= dict.fromkeys(stored + proposed, survivor)
        fresh.update(proposed)
    for run_id, tree_id, record_commits in members:
        member, survivor = batch.members[run_id], final[tree_id]
        is_new = member.has_record and record_commits == 1
        placement.tree_of[run_id] = survivor
        if tree_id != survivor:
            placement.moved[tree_id] = survivor
        placement.opened += is_new
        placement.strays += bool(member.entries) and not record_commits and tree_id in fresh
        growth = placement.growth[survivor]
        growth.runs += is_new
        growth.entries += member.entries
    return placement
