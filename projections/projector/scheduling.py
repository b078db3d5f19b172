"""Which pending commits the projector summarises next, and how long it then lets others gather.

Any order is right, since a summary is made from what is stored and not from the commit.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from projections.projector.summaries import Summary

# This many runs with long errors take a second or two, well within what one tree is allowed.
RUNS_A_STEP = 250

# A read waits three seconds, which leaves time for the steps before and after a rest.
LONGEST_REST_SECONDS = 2.0

_REST_FACTOR = 20
_NEGLIGIBLE_SECONDS = 0.02  # Saving less than this is not worth making a read wait.
_NODES_AS_COSTLY_AS_A_RUN = 100


class PendingCommit(NamedTuple):
    """The runs that one commit changed."""

    id: int
    record_ids: set[str]
    node_ids: set[str]  # Runs of which only nodes changed.


class Step(NamedTuple):
    commit_ids: list[int]
    run_ids: set[str]
    record_ids: set[str]  # Those of the runs whose record was committed.


def next_step(
    commits: Sequence[PendingCommit],
    workflows_of: Callable[[set[str]], Mapping[str, str]],
    linked: set[str],
) -> Step:
    """Choose whole commits, and at least one. A run counts once, however many name it.

    The `linked` runs take no room. The last step had to read them along with its own, so each
    step that took only some of them would read them all again.
    """
    waiting = {run_id for commit in commits for run_id in commit.record_ids | commit.node_ids}
    if len(waiting) > RUNS_A_STEP:
        commits = _in_fair_order(commits, workflows_of(waiting))
    step, size = Step([], set(), set()), 0
    for commit in commits:
        added = (commit.record_ids | commit.node_ids) - step.run_ids
        room_needed = len(added - linked)
        if size and room_needed and size + room_needed > RUNS_A_STEP:
            break
        size += room_needed
        step.commit_ids.append(commit.id)
        step.run_ids.update(added)
        step.record_ids.update(commit.record_ids)
    return step


def _in_fair_order(
    commits: Sequence[PendingCommit], workflows: Mapping[str, str]
) -> list[PendingCommit]:
    """Order commits as if each workflow had a queue, and all queues moved at the same pace."""
    queued, places = Counter[str | None](), {}
    for commit in commits:
        own = Counter(map(workflows.get, commit.record_ids | commit.node_ids))
        queued.update(own)
        places[commit.id] = min((queued[workflow] for workflow in own), default=0)
    return sorted(commits, key=lambda commit: places[commit.id])


def rest_after(seconds: float, summaries: Collection[Summary], record_ids: set[str]) -> float:
    """How long to let commits gather, after these summaries took so many seconds.

    A run that is summarised without a new record is being summarised again, for a late node or
    a linked failure. That costs as much for one commit as for a thousand, so waiting saves work.
    """
    costs = {s.run_id: _NODES_AS_COSTLY_AS_A_RUN + s.nodes_read for s in summaries}
    again = sum(cost for run_id, cost in costs.items() if run_id not in record_ids)
    repeated = seconds * again / sum(costs.values()) if again else 0.0
    if repeated < _NEGLIGIBLE_SECONDS:
        return 0.0
    return min(_REST_FACTOR * repeated, LONGEST_REST_SECONDS)
