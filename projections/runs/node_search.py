"""Looking for words in all that is stored of runs. No index holds that, so time is limited."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, NamedTuple

import msgspec

from domain import jsontext
from domain.log.keys import MAX_SEQ, RUN_RECORD
from domain.log.optional_fields import read_labels
from domain.log.search_text import whole_text
from domain.text import column_text
from projections.runs.ports import RunView
from projections.tree.facts.silence import Facts
from projections.tree.ports import SEPARATOR, NodeHead, RunHead
from projections.tree.shape.outline import RowRange
from projections.tree.stored_bytes import BATCH_BYTES, fetch_ranges, fetch_records, range_batches

SECONDS_A_REQUEST = 1.0
_RUNS_AT_ONCE = 100
# A large entry is searched a slice at a time. The overlap holds the longest word, however escaped.
_SLICE_BYTES = 256 * 1024
_OVERLAP_BYTES = 32 * 1024

# Every entry has these names, and a number that people look for turns up in times by chance.
_NOT_USERS = {"seq", "kind", "state", "status", "startedAt", "endedAt", "nodeCount", "failedSeq"}
_USERS_VALUES = {
    *("id", "workflow", "params", "labels", "trigger", "cause", "parentExecutionId", "parentNode"),
    *("node", "input", "result", "error", "stack", "logs", "childExecutionId"),
}
_NOTHING = b"{}"

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Progress(NamedTuple):
    """Where the search of one run goes on."""

    missing: list[_Count]  # The positions of the words that are still to be found.
    entry: _Count = RUN_RECORD  # A seq. Earlier attempts' entries are numbered on from MAX_SEQ.
    offset: _Count = 0  # Into that entry's text.
    first_match: tuple[_Count, str] | None = None  # A node's seq and name.

    def fits(self, words: Sequence[str]) -> bool:
        return bool(self.missing) and max(self.missing) < len(words)


class _Node(msgspec.Struct):
    seq: int
    node: str


_NODE = msgspec.json.Decoder(_Node)
_FIELDS = msgspec.json.Decoder(jsontext.Fields)


class NodeSearch:
    def __init__(self, view: RunView, words: Sequence[str]) -> None:
        self._view, self._words = view, words
        self._deadline = time.monotonic() + SECONDS_A_REQUEST
        # Where time ran out: a run, and how far into it unless it is finished.
        self.stopped_at: tuple[RunHead, Progress | None] | None = None

    def matches(
        self, runs: Iterable[tuple[RunHead, Facts]], resumed: dict[str, Progress]
    ) -> Iterator[tuple[RunHead, Facts]]:
        rest, start = iter(runs), Progress(list(range(len(self._words))))
        while batch := dict(islice(rest, _RUNS_AT_ONCE)):
            # A node that ran again has earlier entries, even if its run did not.
            earlier = defaultdict(list)
            for head in self._view.earlier_heads([run.id for run in batch]):
                earlier[head.run_id].append(head)
            records = fetch_records(self._view, [run for run in batch if run.status])
            for run in batch:
                record, begin = (
                    next(records)[1] if run.status else _NOTHING,
                    resumed.get(run.id, start),
                )
                for progress in self._steps(
                    self._entries(run, record, earlier[run.id], begin), begin
                ):
                    if not progress.missing:
                        yield run, batch[run] | _match_facts(progress)
                        break
                    if time.monotonic() > self._deadline:
                        self.stopped_at = run, progress
                        return
                if time.monotonic() > self._deadline:
                    self.stopped_at = run, None
                    return

    def _steps(self, entries: Iterable[tuple[int, bytes]], start: Progress) -> Iterator[Progress]:
        """The progress after each step. None takes long, whatever the run holds."""
        missing, first_match = start.missing, start.first_match
        for number, entry in entries:
            text = _users_part(entry)
            first = min(start.offset, len(text)) if number == start.entry else 0
            for offset in range(first, len(text) + 1, _SLICE_BYTES):
                end = offset + _SLICE_BYTES
                left = self._missing(text[offset : end + _OVERLAP_BYTES], missing, offset > 0)
                if left != missing and not first_match and RUN_RECORD < number <= MAX_SEQ:
                    first_match = number, column_text(jsontext.decode(entry, _NODE).node)
                missing, place = left, (number, end) if end <= len(text) else (number + 1, 0)
                yield Progress(missing, *place, first_match)

    def _entries(
        self, run: RunHead, record: bytes, earlier: list[NodeHead], start: Progress
    ) -> Iterator[tuple[int, bytes]]:
        """Each with its number. An empty one stands for a stretch that holds none of the words."""
        if start.entry == RUN_RECORD:
            yield RUN_RECORD, record
        runs, nodes = {run.id: run}, RowRange(run.id, max(start.entry, 1), run.last_seq, 0)
        for batch in range_batches([nodes] if nodes.first <= nodes.last else [], runs):
            for piece, entries in fetch_ranges(self._view, batch, runs):
                if self._may_match(entries, start.missing):
                    for entry in entries.split(SEPARATOR):
                        yield jsontext.decode(entry + b"}", _NODE).seq, entry + b"}"
                yield piece.last, _NOTHING
            yield batch[-1].last, _NOTHING
        earlier.sort(key=lambda head: (head.started_at, head.seq))
        for number, head in enumerate(earlier, MAX_SEQ + 1):
            if number >= start.entry:
                yield number, self._view.earlier_entries([head])[0]

    def _may_match(self, entries: bytes, missing: list[int]) -> bool:
        """One search of many small entries costs far less than one of each."""
        return len(entries) > BATCH_BYTES or self._missing(entries, missing) != missing

    def _missing(self, stored: bytes, missing: list[int], is_cut: bool = False) -> list[int]:
        text = whole_text(stored, is_cut) if stored else ""
        return [position for position in missing if self._words[position] not in text]


def _users_part(entry: bytes) -> bytes:
    """The entry's JSON without what the format itself puts there."""
    parts, fields = [], jsontext.decode(entry, _FIELDS)
    for name, value in fields.items():
        if name not in _USERS_VALUES and name not in _NOT_USERS:
            parts.append(name.encode())
        if name not in _NOT_USERS and value != jsontext.NULL:
            parts.append(bytes(value))
    if labels := read_labels(fields.get("labels", jsontext.NULL)):  # As the summary has them.
        parts.append(msgspec.json.encode([f"{name}={text}" for name, text in labels.items()]))
    return b"\n".join(parts)


def _match_facts(progress: Progress) -> Facts:
    match = progress.first_match
    return {"matchedNode": {"seq": match[0], "node": match[1]}} if match else {}
