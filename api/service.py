"""Everything that the routes call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from domain.catalogue import Catalogue
from domain.commit import Committer
from domain.editing import TriggerEditor
from projections.history import History
from projections.runs import Runs
from projections.stats import Stats
from projections.trees import Trees
from projections.trigger_table import TriggerTable


@dataclass(frozen=True)
class Service:
    catalogue: Catalogue
    triggers: TriggerTable
    editor: TriggerEditor
    history: History
    committer: Committer
    runs: Runs
    trees: Trees
    stats: Stats
    # By dependency. Each raises UnavailableError when it is down.
    probes: Mapping[str, Callable[[], object]]


class Resource:
    def __init__(self, service: Service) -> None:
        self.service = service
