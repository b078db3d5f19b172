"""A member is a run id that the log knows of, whether or not the run's own record has arrived."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Literal, NamedTuple

from domain.batching import batches

# Pruning and erasing hide a run at once. Its entries are deleted afterwards, a slice at a time.
MemberState = Literal[
    "kept",
    "pruning",  # A commit of its id finishes the deleting, and then starts the run afresh.
    "erasing",  # This state and the next are the only ones in which a commit is discarded.
    "erased",  # It has no entries left, and its id is blocked for a day.
]

BYTES_A_SLICE = 1024 * 1024  # One transaction deletes only this much, since commits wait for it.
_BYTES_A_ROW = 500  # What a row costs beyond its bytes.
NODES_A_SLICE = BYTES_A_SLICE // _BYTES_A_ROW


class HiddenRun(NamedTuple):
    id: str
    state: MemberState
    last_seq: int
    largest_entry: int

    @property
    def most_bytes(self) -> int:
        return (self.last_seq + 1) * (self.largest_entry + _BYTES_A_ROW)


def first_slice(runs: Iterable[HiddenRun]) -> list[HiddenRun]:
    """The runs to delete in one transaction. A run that is larger than a slice stands alone."""
    return next(batches(runs, attrgetter("most_bytes"), BYTES_A_SLICE), [])
