"""Which failures were handled, and in which run each began. Trees and counts both ask here."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

from domain.log.tree.failures import RunFailures
from domain.log.tree.links import Callers, is_handed_off
from domain.log.tree.run import Node, RunHead


class LinkedFailures:
    """What failed in some linked runs. `caught_above` were handled by runs outside these."""

    def __init__(
        self,
        by_run: Mapping[RunHead, RunFailures],
        callers: Callers,
        caught_above: Collection[RunHead] = (),
    ) -> None:
        self.by_run = by_run
        self.caught: set[RunHead] = set()  # Failed runs that a run above them handled.
        awaited, found = defaultdict(list), list(caught_above)
        for child in by_run:
            if child.may_have_failed and child in callers:
                parent, node = callers[child]
                if parent.status != "running" and not is_handed_off(node, child):
                    awaited[parent].append(child)
                    if self.is_handled(parent, node):
                        found.append(child)
        for run in found:
            self.caught.add(run)
            found += awaited.pop(run, ())

    def is_handled(self, run: RunHead, node: Node) -> bool:
        """Its run closed for another reason, or a run above caught that run's failure."""
        ended_the_run = run in self.by_run and node.seq in self.by_run[run].cause.shown_by
        return run in self.caught or (run.has_closed and not ended_the_run)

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
