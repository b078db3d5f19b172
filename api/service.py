"""Everything that the routes call."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from domain.access import Right
from domain.catalogue import Catalogue
from domain.commit import Committer
from domain.editing import TriggerEditor
from domain.errors import UnavailableError
from domain.times import Clock
from projections.causes import Causes
from projections.exports import Exports
from projections.history import History
from projections.ports import Totals
from projections.runs import Runs
from projections.stats import Stats
from projections.tree_pages import TreePages
from projections.trees import Trees
from projections.trigger_table import TriggerTable

# Any one of the rights suffices.
Needs = tuple[Right, ...] | None
PUBLIC: Needs = None

LaneName = Literal["commits", "edits", "trees", "reads"]


@dataclass(frozen=True)
class Service:
    clock: Clock
    catalogue: Catalogue
    triggers: TriggerTable
    editor: TriggerEditor
    history: History
    committer: Committer
    runs: Runs
    trees: Trees
    pages: TreePages
    causes: Causes
    exports: Exports
    stats: Stats
    totals: Callable[[], Totals]
    # By dependency. Each raises UnavailableError when it is down.
    probes: Mapping[str, Callable[[], object]]

    def dependency_states(self) -> dict[str, str]:
        # Side by side, so that two frozen servers cost one timeout.
        with ThreadPoolExecutor(len(self.probes)) as threads:
            return dict(zip(self.probes, threads.map(_state, self.probes.values()), strict=True))


class Resource:
    lane: LaneName | None = "reads"

    def __init__(self, service: Service, **needs: Needs) -> None:
        """`needs` are by verb."""
        self.service = service
        self.needs = needs

    def lane_of(self, verb: str) -> LaneName | None:
        return "edits" if self.lane == "reads" and verb != "GET" else self.lane


def _state(probe: Callable[[], object]) -> str:
    try:
        probe()
    except UnavailableError:
        return "down"
    return "up"
