"""Error groups from before an upgrade that changed how patterns are made.

A group's id is a hash of its pattern, so the same error may now have another. The new group
takes over when the former was first seen, and so does not read as new.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from domain.log.failures.error_groups import ErrorGroup
from projections.counts.ports import GroupTotal
from projections.counts.tally import Cell, Tally
from projections.projector.ports import CountStore
from projections.projector.summarise import Summary


def succeed_former_groups(
    counts: CountStore, summaries: Iterable[Summary], grouped_before: Mapping[str, str]
) -> dict[Cell, Tally]:
    """`grouped_before` is by run. Gives the changes that move pruned runs' counts along."""
    successors: defaultdict[str, set[ErrorGroup]] = defaultdict(set)
    for summary in summaries:
        if (group := summary.attempts[0].group) and summary.attempts[0].began_here:
            for former_id in _former_ids(summary.run_id, group, grouped_before):
                successors[former_id].add(group)
    changed = [i for i, groups in successors.items() if any(group.id != i for group in groups)]
    moves: dict[Cell, Tally] = {}
    totals: dict[str, GroupTotal] = {}
    for former, has_kept_runs in counts.former_groups(changed) if changed else ():
        group, *others = successors[former.id]
        # The pruned failures of a group that splits cannot be shared out, so they stay with it.
        moving = not (others or has_kept_runs) and group == group.without_codes()
        for each in (group, *others):
            _add(totals, former._replace(id=each.id, failures=former.failures * moving))
        if moving:
            _add(totals, former._replace(failures=-former.failures))
            for cell, tally in counts.cells_of_group(former.id).items():
                moves[cell] = Tally(failed=-tally.failed)
                moved = cell._replace(name=group.id)
                moves[moved] = Tally(failed=moves.get(moved, Tally()).failed + tally.failed)
    counts.add_to_groups(list(totals.values()))
    return moves


def _former_ids(run_id: str, group: ErrorGroup, grouped_before: Mapping[str, str]) -> set[str]:
    """Codes were masked, so a group with one is part of a former group, kept or not."""
    return {grouped_before.get(run_id, group.id), group.without_codes().id}


def _add(totals: dict[str, GroupTotal], more: GroupTotal) -> None:
    known = totals.get(more.id, more._replace(failures=0))
    earlier = min(known, more, key=lambda total: total.first_seen_at)
    last_seen_at = max(known.last_seen_at, more.last_seen_at)
    totals[more.id] = earlier._replace(
        last_seen_at=last_seen_at, failures=known.failures + more.failures
    )
