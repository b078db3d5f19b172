"""Which failures were handled, and in which run each began. Trees and counts both ask here.

A failure is handled if a run above it went on regardless, or if another try followed: a node
that was repeated, or a run whose id was used again, as by a task queue's attempts.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property

from domain.log.attempts import EARLIER_ATTEMPTS_KEPT
from domain.log.tree.failures import RunFailures
from domain.log.tree.links import Callers, is_handed_off
from domain.log.tree.run import Node, Run, RunHead

# What fails this many more times is not being retried. It is new work, which fails on and on.
_FAILURES_IN_A_ROW = 5


def was_retried(later_tries: Sequence[str]) -> bool:
    """Whether a later try stands in place of a failure, given each one's outcome in order."""
    ended = [outcome for outcome in later_tries[:EARLIER_ATTEMPTS_KEPT] if outcome != "running"]
    return "done" in ended or (bool(ended) and ended.count("failed") < _FAILURES_IN_A_ROW)


class LinkedFailures:
    """What failed in some linked runs.

    `caught_above` were handled by runs outside these. `reused` are the runs that have earlier
    attempts. `open_ids` are runs that have not closed, for the children that no node leads to yet.
    """

    def __init__(
        self,
        by_run: Mapping[RunHead, RunFailures],
        callers: Callers,
        caught_above: Collection[RunHead] = (),
        reused: Iterable[Run] = (),
        open_ids: Container[str | None] = (),
    ) -> None:
        self.by_run = by_run
        self.caught: set[RunHead] = set()  # Failed runs that were handled, in either way.
        self._awaited = defaultdict[RunHead, list[RunHead]](list)
        caught, retried, waiting = list(caught_above), list[RunHead](), list[RunHead]()
        for run in reused:
            for attempt, later in self._later_attempts(run).items():
                if was_retried(later):
                    retried.append(attempt)
                elif later == ["running"]:
                    waiting.append(attempt)
        for child in (head for head in by_run if head.may_have_failed):
            if child not in callers:
                if child.parent_id in open_ids and not child.replaced:
                    waiting.append(child)
                continue
            parent, node = callers[child]
            if not parent.has_closed:
                waiting.append(child)
            if not is_handed_off(node, child):
                self._awaited[parent].append(child)
                if self.is_handled(parent, node):
                    (retried if self.is_retried(parent, node) else caught).append(child)

        self.retried = self._with_those_below(retried)  # Those of `caught` that a try followed.
        self.caught = self._with_those_below(caught) | self.retried
        # Failed runs that stand for now, while a run above them or their next attempt goes on.
        self.may_be_retried = self._with_those_below(waiting) - self.caught

    def is_handled(self, run: RunHead, node: Node) -> bool:
        """Its run has retried it, closed for another reason, or failed and is itself handled."""
        if run in self.caught:
            return True
        if not run.has_closed:
            return self.is_retried(run, node)
        return run not in self.by_run or node.seq not in self.by_run[run].cause.shown_by

    def is_retried(self, run: RunHead, node: Node) -> bool:
        return run in self.by_run and was_retried(self.by_run[run].later_tries.get(node, ()))

    def _later_attempts(self, run: Run) -> dict[RunHead, list[str]]:
        """For each earlier attempt that failed, the outcomes of its workflow's later ones."""
        found, outcomes = {}, defaultdict[str | None, list[str]](list)
        for head in (run.head, *(attempt.head for attempt in run.earlier)):
            later = outcomes[head.workflow]
            if head.status == "failed" and head.replaced:
                found[head] = later[: -EARLIER_ATTEMPTS_KEPT - 1 : -1]
            is_cancelled = head in self.by_run and self.by_run[head].cancelled
            later.append("cancelled" if is_cancelled else head.status or "")
        return found

    def _with_those_below(self, runs: Iterable[RunHead]) -> set[RunHead]:
        """These, and the failed runs that they waited for, at any depth."""
        found, unread = set[RunHead](), list(runs)
        for run in unread:
            if run not in found:
                found.add(run)
                unread += self._awaited.get(run, ())
        return found

    @cached_property
    def origins(self) -> dict[RunHead, RunFailures]:
        """For each run that failed and was not cancelled, the run in which that failure began."""
        failed = {h: f for h, f in self.by_run.items() if h.status == "failed" and not f.cancelled}
        origins: dict[RunHead, RunFailures] = {}
        for run in failed:
            path: dict[RunHead, int] = {}
            while run not in origins and run not in path:
                path[run] = len(path)
                child = failed[run].passed_up_from
                run = child if child and child in failed else run
            # The path ends in a ring, as a rule of one run. Any one of a ring stands for it.
            origin = origins.get(run) or failed[min(list(path)[path[run] :], key=lambda h: h.id)]
            origins |= dict.fromkeys(path, origin)
        return origins
