"""What these reads need from storage. Any of these calls may raise UnavailableError."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from domain.log.critical_path import TimedNode
from projections.counts.ports import OpenCountView
from projections.runs.ports import RunView
from projections.tree.facts.silence import Silence


class TimeView(RunView, Protocol):
    def timed_nodes(self, run_ids: Collection[str]) -> list[TimedNode]:
        """In order of run id and seq."""


class Sources(NamedTuple):
    """Not the tree cache: these read every node, and would hold up its other readers."""

    open_view: Callable[[], AbstractContextManager[TimeView]]
    open_counts: OpenCountView
    silence: Silence
