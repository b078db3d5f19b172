"""What is derived about a tree, its runs and its rows: the `derived` of the REST API."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice, takewhile

from domain.log.tree.failures import RunFailures
from domain.log.tree.handled import LinkedFailures
from domain.log.tree.holes import Hole, find_holes, run_shown_for
from domain.log.tree.links import is_handed_off
from domain.log.tree.marks import with_marks, with_shown_state
from domain.log.tree.run import Node, RunHead
from domain.log.tree.silence import last_heard, silent_facts
from domain.log.tree.tree import Tree

LISTED_HOLES = 100

Facts = dict[str, object]

_WAITING = {"shownState": "waiting"}


class Findings:
    """The facts that do not depend on the time, and so hold for as long as the tree does."""

    def __init__(
        self, tree: Tree, failures: Mapping[RunHead, RunFailures], root_is_caught: bool = False
    ) -> None:
        self.tree = tree
        callers = {
            head: (tree.runs[under.run_id].head, under)
            for head in failures
            if (under := tree.places[head.id].under)
        }
        self.failures = LinkedFailures(failures, callers, [tree.root.head] * root_is_caught)
        self.holes = find_holes(tree)
        self.hole_counts = Counter(sorted(hole.code for hole in self.holes))
        self.running = [run.head for run in tree.current_runs if run.head.status == "running"]
        self.on_rows: defaultdict[Node, Facts] = defaultdict(dict)
        self.on_runs: defaultdict[str, Facts] = defaultdict(dict)
        self.totals = dict.fromkeys(("failedNodes", "handledNodes", "cancelledNodes"), 0)
        self._mark_earlier_attempts()
        self._mark_out_of_scope()
        self._mark_holes()
        self._mark_failures()

    @cached_property
    def failed_rows(self) -> set[Node]:
        """A child run that failed shows as the node that leads to it."""
        rows = {node for run in self.failures.by_run.values() for node in run.failed_nodes}
        return rows.union(
            filter(None, (self.tree.places[h.id].under for h in self.failures.origins))
        )

    @cached_property
    def last_heard(self) -> dict[str, float]:
        runs = self.tree.runs
        links = ((i, node.child_id or "") for i, run in runs.items() for node in run.calls)
        return last_heard([run.head for run in runs.values()], links)

    @cached_property
    def listed_holes(self) -> list[Hole]:
        """The first hundred, and at least one of each kind."""
        firsts = {hole.code: hole for hole in reversed(self.holes)}
        later = (hole for hole in self.holes[LISTED_HOLES:] if firsts[hole.code] is hole)
        return [*self.holes[:LISTED_HOLES], *later]

    @cached_property
    def figures(self) -> Facts:
        tree = self.tree
        heads = [place.run.head for place in tree.places.values()]
        times = [head.started_at for head in heads if head.started_at is not None]
        times += [head.ended_at for head in heads if head.ended_at is not None]
        return {
            "rows": len(tree.rows),
            "runs": len(heads),
            **self.totals,
            "firstAt": min(times),
            "lastAt": max(times),
            "lastHeardAt": int(max([run.head.heard_at for run in tree.runs.values()])),
        }

    def silent_runs(self, cutoff: float) -> dict[str, float]:
        """Those last heard from before `cutoff`, with when that was. The earliest come first."""
        quiet = [(self.last_heard[h.id], h.id) for h in self.running if h.heard_at < cutoff]
        return {run_id: heard_at for heard_at, run_id in sorted(quiet) if heard_at < cutoff}

    def _mark_earlier_attempts(self) -> None:
        for run_id, place in self.tree.places.items():
            if place.is_left_over:
                self.on_runs[run_id]["earlierAttempt"] = True
            for node in place.run.nodes if place.is_left_over else place.run.left_over:
                self.on_rows[node]["earlierAttempt"] = True
                if node.state == "running":  # Its attempt is over, so it is not still at work.
                    self.on_rows[node]["unclosed"] = True

    def _mark_out_of_scope(self) -> None:
        for run_id, place in self.tree.places.items():
            if place.run.head.out_of_scope:
                self.on_runs[run_id]["outOfScope"] = True

    def _mark_holes(self) -> None:
        tree = self.tree
        marked = [hole.node for hole in self.holes if hole.node]
        for hole in self.holes:
            first, *rest = hole.code.split("_")
            mark = {"".join([first, *map(str.title, rest)]): hole.amount or True}
            (self.on_rows[hole.node] if hole.node else self.on_runs[hole.run_id]).update(mark)
            if hole.code == "lost_tail" and (own := tree.runs[hole.run_id].own):
                self.on_rows[own[-1]].update(mark)
                marked.append(own[-1])
        for node in tree.unexpanded:
            if "cycle" not in self.on_rows[node]:
                self.on_rows[node]["repeated"] = True
        runs = {run_shown_for(tree, hole) for hole in self.holes}
        for node in rows_above(tree, runs, marked):
            self.on_rows[node]["holesBelow"] = True

    def _mark_failures(self) -> None:
        failures, totals = self.failures, self.totals
        for head, run in failures.by_run.items():
            totals["failedNodes"] += len(run.failed_nodes)
            totals["cancelledNodes"] += len(run.cancelled_nodes)
            for node in run.cancelled_nodes:
                self.on_rows[node]["cancelled"] = True
            for node in run.failed_nodes:
                if failures.is_handled(head, node):
                    self.on_rows[node]["handled"] = True
                    totals["handledNodes"] += 1
            if run.cancelled:
                self.on_runs[head.id]["cancelled"] = True
            elif head.status == "failed" and head in failures.caught:
                self.on_runs[head.id]["handled"] = True
        failing = (
            h.id for h, run in failures.by_run.items() if run.failed_nodes or h in failures.origins
        )
        failed = (node for run in failures.by_run.values() for node in run.failed_nodes)
        for node in rows_above(self.tree, failing, failed):
            self.on_rows[node]["failedBelow"] = True


class TreeFacts:
    """The facts at one moment. A running run that was last heard from before `cutoff` is silent."""

    def __init__(self, findings: Findings, cutoff: float) -> None:
        self.findings, self.tree = findings, findings.tree
        self.silent = findings.silent_runs(cutoff)
        self._above_silence = rows_above(self.tree, self.silent)

    @property
    def verdict(self) -> str:
        if len(self.findings.running) > len(self.silent):
            return "in_flight"
        return "incomplete" if self.findings.holes or self.silent else "complete"

    @property
    def outcome(self) -> str | None:
        """The root's status, or else that it is silent or was cancelled."""
        root = self.tree.root.head
        return str(self.of_run(root.id).get("shownState", "")) or root.status

    def of_tree(self) -> Facts:
        message = "Nothing has been heard from the run for a while"
        silent = [Hole("silent", i, None, message) for i in islice(self.silent, LISTED_HOLES)]
        return {
            "verdict": self.verdict,
            "holes": list(map(_shown, self.findings.listed_holes + silent)),
            "holeCounts": dict(self.findings.hole_counts + Counter(silent=len(self.silent))),
            **self.findings.figures,
        }

    def of_run(self, run_id: str) -> Facts:
        facts = self.findings.on_runs.get(run_id, {})
        if run_id in self.silent:
            facts = facts | silent_facts(self.silent[run_id])
        return facts and with_shown_state(facts)

    def of_rows(self, nodes: Sequence[Node]) -> dict[Node, Facts]:
        """For some rows of one run. Most rows have no facts, and are left out."""
        tree, on_rows = self.tree, self.findings.on_rows
        head = tree.runs[nodes[0].run_id].head
        if not tree.has_nesting and head.id not in self.silent:
            calls = tree.children.get(head, ())
            nodes = [node for node in nodes if node in on_rows or node in calls]
        return {node: facts for node in nodes if (facts := self._of_row(node))}

    def _of_row(self, node: Node) -> Facts:
        tree, facts = self.tree, self.findings.on_rows.get(node, {}).copy()
        if tree.has_nesting:
            if (level := tree.level(node)) > tree.places[node.run_id].depth:
                facts["level"] = level
            if inside := tree.rows_inside(node):
                facts["rowsInside"] = inside
        if node.state == "running" and node.run_id in self.silent and tree.is_open(node):
            facts |= silent_facts(self.silent[node.run_id])
        if node in self._above_silence:
            facts["holesBelow"] = True
        if child := tree.child_at(node):
            facts |= self._of_call(node, child)
        return with_marks(facts, node.state, self.of_run(child.id) if child else {})

    def _of_call(self, node: Node, child: RunHead) -> Facts:
        facts: Facts = {} if node.child_id else {"childExecutionId": child.id}
        if node not in self.tree.unexpanded:
            facts["rowsBelow"] = self.tree.places[child.id].rows
            if is_handed_off(node, child) and not self.tree.is_left_over(node):
                facts["handedOff"] = {
                    "status": child.status,
                    "startedAt": child.started_at,
                    "endedAt": child.ended_at,
                    "derived": self.of_run(child.id) | ({} if child.status else _WAITING),
                }
        return facts


def rows_above(tree: Tree, run_ids: Iterable[str], nodes: Iterable[Node] = ()) -> set[Node]:
    """The rows that hide one of these runs or nodes when they are folded."""
    found: set[Node] = set()
    for node in (*(tree.places[run_id].under for run_id in run_ids), *map(tree.above, nodes)):
        found.update(takewhile(lambda above: above not in found, tree.upwards(node)))
    return found


def _shown(hole: Hole) -> Facts:
    seq = hole.node.seq if hole.node else None
    return {"code": hole.code, "executionId": hole.run_id, "seq": seq, "message": hole.message}
