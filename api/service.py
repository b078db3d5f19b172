"""Everything that the routes call."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from domain.access import Right
from domain.errors import UnavailableError
from domain.log.commit import Committer
from domain.log.erasure import Eraser
from domain.log.error_marks import ErrorMarks
from domain.log.pins import Pins
from domain.snoozes import Snoozes
from domain.times import Clock
from domain.triggers.catalogue import Catalogue
from domain.triggers.editing import TriggerEditor
from domain.triggers.runtime_registry import RuntimeRegistry
from projections.actions import Actions
from projections.owners import Owners
from projections.problems.listing import Problems
from projections.projector.lag import Lag
from projections.runs.erasure_plans import ErasurePlans
from projections.runs.listing import Runs
from projections.runs.stats import Stats
from projections.sql import Database
from projections.tree.reader import TreeReader
from projections.triggers.events import TriggerEvents
from projections.triggers.history import History
from projections.triggers.runtimes import Runtimes
from projections.triggers.table import TriggerTable

# The rights that open a route. A caller needs any one of them.
Needs = tuple[Right, ...] | None
PUBLIC: Needs = None

READ_VERBS = ("GET", "HEAD")

# Each kind has its own limit in api/middleware/concurrency.py.
RequestKind = Literal["commits", "edits", "trees", "reads"]


@dataclass(frozen=True)
class Service:
    clock: Clock
    catalogue: Catalogue
    events: TriggerEvents
    triggers: TriggerTable
    editor: TriggerEditor
    history: History
    owners: Owners
    runtimes: Runtimes
    runtime_registry: RuntimeRegistry
    committer: Committer
    pins: Pins
    erasure_plans: ErasurePlans
    eraser: Eraser
    error_marks: ErrorMarks
    problems: Problems
    snoozes: Snoozes
    actions: Actions
    lag: Lag
    runs: Runs
    trees: TreeReader
    stats: Stats
    database: Database
    # A health check for each dependency, by name. It raises UnavailableError when that is down.
    probes: Mapping[str, Callable[[], object]]

    def outages(self) -> dict[str, UnavailableError | None]:
        """Why each dependency is down, or None for one that is up."""
        # The probes run in parallel, so that two unresponsive servers take one timeout, not two.
        with ThreadPoolExecutor(len(self.probes)) as threads:
            return dict(zip(self.probes, threads.map(_outage, self.probes.values()), strict=True))


class Resource:
    kind: RequestKind | None = "reads"

    def __init__(self, service: Service, **needs: Needs) -> None:
        """`needs` maps each HTTP verb to its rights, as in GET=(READ_RUNS,)."""
        self.service = service
        self.needs = needs
        if on_get := getattr(self, "on_get", None):
            # Falcon runs the handler and leaves out the body.
            self.on_head, self.needs["HEAD"] = on_get, needs.get("GET", ())

    def clock(self) -> float:
        return self.service.clock()

    def handler_of(self, verb: str) -> Callable[..., object]:
        handler: Callable[..., object] = getattr(self, f"on_{verb.lower()}")
        return handler

    def kind_of(self, verb: str) -> RequestKind | None:
        return "edits" if self.kind == "reads" and verb not in READ_VERBS else self.kind


class UnlimitedResource(Resource):
    """The concurrency limits skip it, so that it answers even while the worker is busy."""

    kind = None


def _outage(probe: Callable[[], object]) -> UnavailableError | None:
    try:
        probe()
    except UnavailableError as error:
        return error
    return None
