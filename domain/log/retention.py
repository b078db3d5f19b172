"""Retention: which trees are kept. docs/retention.md states the same rule in words."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from operator import attrgetter
from typing import NamedTuple

from domain.log.batch import connected_groups
from domain.times import DAY_MS

OPENS_BETWEEN_PASSES = 100
SAMPLES_LAST_MS = 30 * DAY_MS

_FIRST_FAILURES = 5  # Each error group keeps this many trees before room is shared out evenly.
_NEVER_PACED = 10  # A commit that opens fewer runs than this is no flood.
_LONGEST_PAUSE_SECONDS = 2.0


class Kind(NamedTuple):
    workflow: str
    outcome: str  # An error group's id, or else done, running or cancelled.
    failed: bool = False


class Tree(NamedTuple):
    """Runs that parent and child links join. Trees sort by age."""

    heard_at: float
    id: str
    runs: int  # This includes runs of which only nodes have arrived.
    size: int = 0  # In bytes, if there is a limit on those.
    running: int = 0  # How many of its runs are running.
    pinned: bool = False
    kinds: Collection[Kind] = ()


@dataclass(frozen=True)
class Limits:
    cap: int
    sample_share: float
    silent_after_ms: int
    max_age_ms: int | None = None
    max_bytes: int | None = None

    @property
    def pins(self) -> int:
        return self.cap // 10

    @property
    def half(self) -> int:
        return self.cap // 2

    @property
    def ceiling(self) -> int:
        return self.cap * 10

    @property
    def flood_from(self) -> int:
        """How many runs may arrive between two passes before their commits are slowed."""
        return max(self.cap // 10, 5 * OPENS_BETWEEN_PASSES)

    def is_live(self, tree: Tree, now: float) -> bool:
        return tree.running > 0 and tree.heard_at >= now - self.silent_after_ms

    def room_beside(self, exempt_runs: int) -> int:
        return self.cap - min(exempt_runs, self.half)

    def for_newest(self, room: int) -> int:
        return ceil(room * (1 - self.sample_share))

    def pause_after(self, opened: int, kept: int, unjudged: int) -> float:
        """Seconds to hold back the answer to a commit that opened `opened` runs.

        Replicas can open runs faster than one projector prunes them. `unjudged` runs have
        arrived since its last pass.
        """
        overrun = unjudged / self.flood_from - 1
        if opened < _NEVER_PACED or kept <= self.cap or overrun <= 0:
            return 0.0
        return min(opened * overrun * 0.001, _LONGEST_PAUSE_SECONDS)


Weight = Callable[[Tree], int]
_RUNS: Weight = attrgetter("runs")
_SIZE: Weight = attrgetter("size")


class Plan(NamedTuple):
    kept: set[str]  # The ids of the trees that stay.
    to_trim: dict[str, int]  # How many finished runs to prune from a tree that stays.


def plan(trees: Collection[Tree], limits: Limits, now: float) -> Plan:
    """A tree that is too large and may still be running loses its finished runs, and stays."""
    live = [tree for tree in trees if limits.is_live(tree, now) and not tree.pinned]
    to_trim, excess = {}, sum(map(_RUNS, live)) - limits.ceiling
    if excess > 0:
        excess += limits.cap  # Trim extra, so that the next pass has nothing to trim.
        for tree in sorted(live, key=lambda tree: (tree.running - tree.runs, tree.id)):
            if (runs := min(excess, tree.runs - tree.running)) > 0:
                to_trim[tree.id], excess = runs, excess - runs
    trimmed = [tree._replace(runs=tree.runs - to_trim.get(tree.id, 0)) for tree in trees]
    kept = trees_to_keep(trimmed, limits, now)

    # A silent root may only be idle: the original's runtime sends nothing while it waits.
    for tree in trees:
        is_silent = tree.running and not limits.is_live(tree, now)
        if is_silent and tree.id not in kept and tree.runs - tree.running > limits.half:
            kept.add(tree.id)
            to_trim[tree.id] = tree.runs - tree.running
    return Plan(kept, {tree_id: runs for tree_id, runs in to_trim.items() if tree_id in kept})


def finished_branches(
    heard_at: Mapping[str, float],
    running: Collection[str],
    links: Collection[tuple[str, str]],
    wanted: int,
) -> Iterator[list[str]]:
    """The oldest `wanted` finished runs of a tree, each with what is linked to it and finished.

    `links` are (parent, child). A run that leads to a running one goes last, and alone.
    """
    parents = defaultdict(list)
    for parent_id, child_id in links:
        parents[child_id].append(parent_id)
    leading = list(running)
    for run_id in leading:
        leading += parents.pop(run_id, ())
    finished = heard_at.keys() - leading
    branches = connected_groups(sorted(finished), filter(finished.issuperset, links))
    above = [[run_id] for run_id in sorted({*leading} - {*running})]

    def last_heard(branch: list[str]) -> float:
        return max(map(heard_at.__getitem__, branch))

    # A run that was never heard from is a child that is on its way.
    for branch in filter(
        last_heard, sorted(branches, key=last_heard) + sorted(above, key=last_heard)
    ):
        if wanted <= 0:
            return
        wanted -= len(branch)
        yield branch


def trees_to_keep(trees: Iterable[Tree], limits: Limits, now: float) -> set[str]:
    newest_first = sorted(trees, reverse=True)
    live = [tree for tree in newest_first if limits.is_live(tree, now) and not tree.pinned]
    spared = [*_up_to_ceiling(live, limits.ceiling), *(t for t in newest_first if t.pinned)]
    rest = _without(newest_first, [*live, *spared])
    if limits.max_age_ms is not None:
        rest = [tree for tree in rest if tree.heard_at >= now - limits.max_age_ms]

    large = _very_large(rest, sum(map(_RUNS, spared)), limits)
    room = limits.room_beside(sum(map(_RUNS, [*spared, *large])))
    kept = [*large, *_fill(room, _without(rest, large), _RUNS, limits, now)]
    if limits.max_bytes is not None:
        room = limits.max_bytes - sum(map(_SIZE, spared))
        kept = _fill(room, sorted(kept, reverse=True), _SIZE, limits, now)
    return {tree.id for tree in (*spared, *kept)}


def _up_to_ceiling(trees: Iterable[Tree], ceiling: int) -> Iterator[Tree]:
    """The trees that fit. The first stays at any size, since somebody may be watching it."""
    used = 0
    for tree in trees:
        if not used or used + tree.runs <= ceiling:
            used += tree.runs
            yield tree


def _very_large(newest_first: list[Tree], spared_runs: int, limits: Limits) -> list[Tree]:
    """Trees that overflow the newest trees' share. Each stays until newer runs fill that share."""

    def room_for_newest(exempt_runs: int) -> int:
        return limits.for_newest(limits.room_beside(spared_runs + exempt_runs))

    large, newer = list[Tree](), 0
    for tree in newest_first:
        if tree.runs <= (max(limits.half, 1) if newer or large else room_for_newest(0)):
            newer += tree.runs
        elif newer < room_for_newest(tree.runs + sum(map(_RUNS, large))):
            large.append(tree)
    return list(_up_to_ceiling(large, limits.ceiling - spared_runs))


def _fill(
    room: int, newest_first: list[Tree], weight: Weight, limits: Limits, now: float
) -> list[Tree]:
    """The newest trees, then the samples, and then the newest again in any room that is left."""
    kept = list(_that_fit(limits.for_newest(room), newest_first, weight))
    recent = [t for t in _without(newest_first, kept) if t.heard_at >= now - SAMPLES_LAST_MS]
    kept += _samples(room - sum(map(weight, kept)), recent, weight)
    return [*kept, *_that_fit(room - sum(map(weight, kept)), _without(newest_first, kept), weight)]


def _samples(share: int, newest_first: list[Tree], weight: Weight) -> list[Tree]:
    """Max-min sharing: the kind that would then hold least takes its next tree.

    A flood of new names makes more kinds than there is room for. So before any sharing, each kind
    gets one small tree and each error group gets a few. If even those do not fit, the kinds that
    have been kept longest are served first.
    """
    waiting: defaultdict[Kind, list[Tree]] = defaultdict(list)
    for tree in reversed(newest_first):
        for kind in tree.kinds:
            waiting[kind].append(tree)
    oldest = {kind: own[0].heard_at for kind, own in waiting.items()}

    def turn(kind: Kind, trees: int, held: int) -> tuple[int, bool, float, Kind, int, int]:
        """A kind's entry in the heap: its priority, lowest first, and then these arguments."""
        size = weight(waiting[kind][-1])
        comes_first = trees < (_FIRST_FAILURES if kind.failed else 1) and size <= share // 10
        is_new_error = kind.failed and not trees
        return 0 if comes_first else held + size, not is_new_error, oldest[kind], kind, trees, held

    taken, left = dict[str, Tree](), share
    heapq.heapify(turns := [turn(kind, 0, 0) for kind in waiting])
    while turns and left > 0:
        *_, kind, trees, held = heapq.heappop(turns)
        tree = waiting[kind].pop()
        if tree.id not in taken and weight(tree) <= left:
            taken[tree.id], left = tree, left - weight(tree)
        if tree.id in taken:
            trees, held = trees + 1, held + weight(tree)
        if waiting[kind]:
            heapq.heappush(turns, turn(kind, trees, held))
    return list(taken.values())


def _that_fit(room: int, trees: Iterable[Tree], weight: Weight) -> Iterator[Tree]:
    for tree in trees:
        if (size := weight(tree)) <= room:
            room -= size
            yield tree


def _without(trees: Iterable[Tree], others: Iterable[Tree]) -> list[Tree]:
    ids = {tree.id for tree in others}
    return [tree for tree in trees if tree.id not in ids]
