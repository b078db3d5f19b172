"""How often the cause that was planted in a generated run is the one that is named.

python -m bench.delays [TRIALS [FIRST_SEED]]
"""

import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heapreplace
from itertools import count, product
from statistics import median
from typing import NamedTuple

from domain.log.delay import UsualStep, cause_of_delay, usual_of_counts, usual_of_run
from domain.log.tree.critical_path import critical_path, timed_runs
from domain.log.tree.run import Node, Run, RunHead
from domain.log.tree.time_profile import Profile, Step, awaited_calls, profile_of
from domain.log.tree.tree import Tree
from projections.counts.model import counted_kind

SPREAD = "spread"  # Three steps share the delay evenly, so the right answer is to blame nothing.
CAUSES = {
    "slower_step": "A slower step",
    "straggler": "A straggler",
    "more_calls": "More calls",
    "less_overlap": "Less overlap",
    "outside_steps": "Time outside any step",
    SPREAD: "No main cause",
}
WIDTHS, DEPTHS = (3, 10, 30), (0, 1, 2)
BASELINES = ("Another run", "A kept ordinary run", "The counts alone")
_USUAL_RUNS = 9


@dataclass
class Stage:
    """Some calls, of which `lanes` run at a time. Each does its own work, and then its `body`."""

    name: str
    ms: float
    calls: int = 1
    lanes: int = 1
    body: list["Stage"] = field(default_factory=list)
    is_child_run: bool = False
    is_mixed: bool = False  # Each call is a different step.
    pause_ms: float = 0.0
    straggler_ms: float = 0.0


class Simulation:
    """One run of a plan. Lengths are log-normal, and times are whole milliseconds."""

    def __init__(
        self, plan: list[Stage], rng: random.Random, noise: float, run_id: str, start: float
    ) -> None:
        self.rng, self.noise, self.runs = rng, noise, dict[str, Run]()
        self.pace = rng.lognormvariate(0, noise / 3)  # A busy machine slows the whole run.
        self.ids = (f"{run_id}-{number}" for number in count())
        self.ms = self._run(run_id, "main", plan, start, None) - start
        self.tree = Tree(self.runs, run_id)

    def profile(self) -> Profile:
        timed, root_id = timed_runs(self.tree), self.tree.root.head.id
        end = timed[root_id].last_time
        calls = awaited_calls(self.tree, timed, critical_path(timed, root_id, end), end)
        return profile_of(self.tree, calls, counted_kind)

    def _took(self, ms: float) -> int:
        return round(ms * self.pace * self.rng.lognormvariate(0, self.noise))

    def _run(
        self, run_id: str, workflow: str, plan: list[Stage], start: float, parent: str | None
    ) -> float:
        nodes: dict[int, Node] = {}
        end = self._stages(run_id, plan, start, None, nodes, count(1))
        fields = (workflow, "done", start, end, parent, None, len(nodes), 0)
        head = RunHead(run_id, 0, 0, len(nodes), 0, 0, *fields)
        self.runs[run_id] = Run(head, [nodes[seq] for seq in sorted(nodes)])
        return end

    def _stages(
        self,
        run_id: str,
        plan: list[Stage],
        at: float,
        outer: int | None,
        nodes: dict[int, Node],
        seqs: Iterator[int],
    ) -> float:
        for stage in plan:
            at += self._took(stage.pause_ms + 2)
            free, straggler = [at] * stage.lanes, self.rng.randrange(stage.calls)
            for number in range(stage.calls):
                at = start = max(free[0], at) + self.rng.randrange(2)
                seq, child = next(seqs), next(self.ids) if stage.is_child_run else None
                end = start + self._took(stage.ms + stage.straggler_ms * (number == straggler))
                if child:
                    end = self._run(child, f"{stage.name}.js", stage.body, end, run_id)
                else:
                    end = self._stages(run_id, stage.body, end, seq, nodes, seqs)
                name = f"{stage.name}{_letters(number)}" if stage.is_mixed else stage.name
                name += f":{number}" if stage.calls > 1 and not stage.is_mixed else ""
                nodes[seq] = Node(run_id, seq, name, "done", start, end, outer, child, 0)
                heapreplace(free, end)
            at = max(free)
        return at


def _letters(number: int) -> str:
    return "ghjkmnpqrs"[number // 10] + "ghjkmnpqrs"[number % 10]


def _plan(rng: random.Random, width: int, depth: int, names: Iterator[str]) -> list[Stage]:
    """Single steps, and one stage of `width` calls that holds a narrower plan."""
    plan = [Stage(next(names), rng.uniform(20, 300)) for _ in range(rng.randint(1, 3))]
    lanes = rng.choice([1, max(width // 3, 2), width, width])
    wide = Stage(next(names), rng.uniform(100, 400), width, lanes)
    if depth:
        wide.ms, wide.is_child_run = 3, rng.random() < 0.5
        wide.body = _plan(rng, rng.randint(2, 4), depth - 1, names)
    else:
        wide.is_mixed = rng.random() < 0.25
    plan.insert(rng.randint(0, len(plan)), wide)
    return plan


def _all_stages(plan: list[Stage], calls_above: int = 1) -> Iterator[tuple[Stage, int]]:
    for stage in plan:
        yield stage, calls_above
        yield from _all_stages(stage.body, calls_above * stage.calls)


def _plant(rng: random.Random, cause: str, plan: list[Stage]) -> Stage | None:
    """Make the plan take two to six times as long. None if this plan cannot have that cause."""

    def length() -> float:
        return Simulation(plan, random.Random(0), 0.0, "r", 0.0).ms

    def grow(stage: Stage, figure: str, extra_ms: float) -> None:
        goal = length() + extra_ms
        while (now := length()) < goal and stage.calls < 400:
            value = getattr(stage, figure)
            more = value // 2 + 1 if figure == "calls" else (goal - now) / in_series[stage.name] + 1
            setattr(stage, figure, value + more)

    usual, stages = length(), list(_all_stages(plan))
    extra = usual * rng.uniform(1, 5)
    in_series = {stage.name: above * -(-stage.calls // stage.lanes) for stage, above in stages}
    if cause == SPREAD:
        for stage in plan[-3:]:
            stage.ms += extra / 3
        return plan[-1]
    in_root = [stage for stage in plan if stage.calls > 1 and not stage.is_mixed]
    in_child = [inner for stage, _ in stages if stage.is_child_run for inner in stage.body]
    alike = [stage for stage, _ in stages if not stage.is_mixed]
    candidates = {
        "slower_step": alike,
        "straggler": in_root,
        "more_calls": [stage for stage in alike if stage.calls > 1],
        "less_overlap": [stage for stage, _ in stages if stage.lanes > 1],
        "outside_steps": plan + in_child,
    }[cause]
    if not candidates:
        return None
    stage = rng.choice(candidates)
    if cause == "less_overlap":
        stage.lanes = 1
    elif cause == "straggler":
        stage.straggler_ms = extra
        grow(stage, "straggler_ms", usual + extra - length())
    else:
        figures = {"slower_step": "ms", "more_calls": "calls", "outside_steps": "pause_ms"}
        grow(stage, figures[cause], extra)
    return stage if length() >= 2 * usual else None


class Trial(NamedTuple):
    planted: str
    stage: Stage
    slow: Simulation
    usual: list[Simulation]

    def verdict(self, kind: str | None, nodes: list[str | None]) -> str:
        """For the cause that was named, and its steps. The first must be the planted one."""
        if kind is None:
            return "right" if self.planted == SPREAD else "none"
        is_the_step = not nodes or nodes[0] is None or nodes[0].startswith(self.stage.name)
        return "right" if kind == self.planted and is_the_step else "wrong"

    def verdicts(self) -> list[str]:
        """Against each of the BASELINES."""
        run, typical = self.slow.profile(), sorted(self.usual, key=lambda u: u.ms)[_USUAL_RUNS // 2]
        counts = usual_of_counts(run, typical.ms, _counts(self.usual))
        baselines = self.usual[0].profile(), usual_of_run(typical.profile(), typical.ms), counts
        return [
            self.verdict(cause.kind, [step.node for step in cause.steps])
            if (cause := cause_of_delay(run, baseline))
            else self.verdict(None, [])
            for baseline in baselines
        ]


def trial(cause: str, width: int, depth: int, seed: int, start: float = 0.0) -> Trial:
    rng = random.Random(f"{cause} {width} {depth} {seed}")
    while True:
        names = (f"step{_letters(number)}" for number in count())
        plan, noise = _plan(rng, width, depth, names), rng.uniform(0.05, 0.3)
        if cause == SPREAD:
            plan += [Stage(next(names), 50) for _ in range(3)]
        usual = [
            Simulation(plan, rng, noise, f"u{n}", start - n * 60_000)
            for n in range(1, _USUAL_RUNS + 1)
        ]
        if stage := _plant(rng, cause, plan):
            slow = Simulation(plan, rng, noise, "r", start)
            if slow.ms >= 1.5 * median(run.ms for run in usual):  # Or it would not be called slow.
                return Trial(cause, stage, slow, usual)


def _counts(usual: list[Simulation]) -> dict[Step, UsualStep]:
    lengths, runs = defaultdict[Step, list[float]](list), Counter[str | None]()
    for run in (run for simulation in usual for run in simulation.runs.values()):
        workflow = run.head.workflow if run.head.parent_id else None
        runs[workflow] += 1
        for node in run.nodes:
            ms = (node.ended_at or 0) - node.started_at
            lengths[Step(workflow, counted_kind(node.name))].append(ms)
    found = {}
    for step, own in lengths.items():
        calls = len(own) / runs[step.workflow]
        found[step] = UsualStep(calls, median(own), sorted(own)[int(len(own) * 0.5 ** (1 / calls))])
    return found


def verdicts(cause: str, seeds: range) -> list[Counter[str]]:
    found = [Counter[str]() for _ in BASELINES]
    for width, depth, seed in product(WIDTHS, DEPTHS, seeds):
        for tally, verdict in zip(found, trial(cause, width, depth, seed).verdicts(), strict=True):
            tally[verdict] += 1
    return found


def main(number: int = 20, first_seed: int = 1000) -> None:
    print(f"Right and wrong answers, of {number * len(WIDTHS) * len(DEPTHS)} runs in each row:\n")
    print(f"| Planted | {' | '.join(BASELINES)} |\n|---|---|---|---|")
    totals = [Counter[str]() for _ in BASELINES]
    for cause, title in CAUSES.items():
        found = verdicts(cause, range(first_seed, first_seed + number))
        print(_row(title, found), flush=True)
        if cause != SPREAD:
            totals = [total + own for total, own in zip(totals, found, strict=True)]
    print(_row("The five causes together", totals))


def _row(title: str, found: list[Counter[str]]) -> str:
    cells = (f"{t['right'] / t.total():.1%}, {t['wrong'] / t.total():.1%}" for t in found)
    return f"| {title} | {' | '.join(cells)} |"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
