"""Looking for words in all that is stored of runs. No index holds that, so time is limited."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, NamedTuple

import msgspec

from domain import jsontext
from domain.log.keys import MAX_SEQ, RUN_RECORD
from domain.log.optional_fields import read_labels
from domain.log.search_text import whole_text
from domain.log.tree.facts import Facts
from domain.log.tree.run import Node, RunHead
from domain.text import column_text
from projections.sql import SEPARATOR, Session
from projections.tree.entries import BATCH_BYTES, StoredEntries, fetch_records, fetch_stretches
from projections.tree.loading import SeqRange, load_nodes, load_replaced

SECONDS_A_REQUEST = 1.0
_RUNS_AT_ONCE = 100
_NODES_AT_ONCE = 500  # This many nodes of each run are loaded at a time.
# A large entry is searched a slice at a time. The overlap holds the longest word, however escaped.
_SLICE_BYTES = 256 * 1024
_OVERLAP_BYTES = 32 * 1024

# Every entry has these names, and a number that people look for turns up in times by chance.
_NOT_USERS = {"seq", "kind", "state", "status", "startedAt", "endedAt", "nodeCount", "failedSeq"}
_USERS_VALUES = {
    *("id", "workflow", "params", "labels", "trigger", "cause", "parentExecutionId", "parentNode"),
    *("event", "node", "input", "result", "error", "stack", "logs", "childExecutionId"),
}
_NOTHING = b"{}"

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Progress(NamedTuple):
    """How far the search of one run has come, so that the next request can resume it."""

    missing: list[_Count]  # The positions of the words that are still to be found.
    entry: _Count = RUN_RECORD  # A seq. Earlier attempts' entries are numbered on from MAX_SEQ.
    offset: _Count = 0  # The position in that entry's text.
    first_match: tuple[_Count, str] | None = None  # A node's seq and name.

    def fits(self, words: Sequence[str]) -> bool:
        return bool(self.missing) and max(self.missing) < len(words)


class _Node(msgspec.Struct):
    node: str


_NODE = msgspec.json.Decoder(_Node)
_FIELDS = msgspec.json.Decoder(jsontext.Fields)


class NodeSearch:
    def __init__(self, session: Session, words: Sequence[str]) -> None:
        self._session, self._words = session, words
        self._deadline = time.monotonic() + SECONDS_A_REQUEST
        # Where time ran out: a run, and how far into it unless it is finished.
        self.stopped_at: tuple[RunHead, Progress | None] | None = None

    def matches(
        self, runs: Iterable[tuple[RunHead, Facts]], resumed: dict[str, Progress]
    ) -> Iterator[tuple[RunHead, Facts]]:
        rest, start = iter(runs), Progress(list(range(len(self._words))))
        while batch := dict(islice(rest, _RUNS_AT_ONCE)):
            begins = {run: resumed.get(run.id, start) for run in batch}
            nodes = load_nodes(self._session, [_slice(r, at.entry) for r, at in begins.items()])
            # A node that ran again has earlier entries, even if its run did not.
            earlier = load_replaced(self._session, [run.id for run in batch])
            records = fetch_records(self._session, [run for run in batch if run.status])
            for run, begin in begins.items():
                record = next(records)[1] if run.status else _NOTHING
                entries = self._entries(run, record, nodes[run.id], earlier[run.id], begin)
                for progress in self._steps(entries, begin):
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
        """Yield the progress after each step. Every step is short, whatever the run holds."""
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
        self, run: RunHead, record: bytes, nodes: list[Node], earlier: list[Node], start: Progress
    ) -> Iterator[tuple[int, bytes]]:
        """The run's entries, numbered. An empty one stands for a stretch with none of the words.

        `nodes` are the first that are to be searched. The rest are loaded as they are reached.
        """
        if start.entry == RUN_RECORD:
            yield RUN_RECORD, record
        _, first, last = _slice(run, start.entry)
        while first <= last:
            for stretch, entries in fetch_stretches(self._session, nodes):
                if self._may_match(entries, start.missing):
                    for node, entry in zip(stretch, entries.split(SEPARATOR), strict=True):
                        yield node.seq, entry + b"}"
                yield stretch[-1].seq, _NOTHING
            yield last, _NOTHING
            _, first, last = following = _slice(run, last + 1)
            nodes = load_nodes(self._session, [following])[run.id]
        skipped = max(start.entry - MAX_SEQ - 1, 0)
        earlier = sorted(earlier, key=lambda node: (node.started_at, node.seq))[skipped:]
        yield from enumerate(StoredEntries(self._session).nodes(earlier), MAX_SEQ + 1 + skipped)

    def _may_match(self, entries: bytes, missing: list[int]) -> bool:
        """One search of many small entries costs far less than one of each."""
        return len(entries) > BATCH_BYTES or self._missing(entries, missing) != missing

    def _missing(self, stored: bytes, missing: list[int], is_cut: bool = False) -> list[int]:
        text = whole_text(stored, is_cut) if stored else ""
        return [position for position in missing if self._words[position] not in text]


def _slice(run: RunHead, entry: int) -> SeqRange:
    first = max(entry, 1)
    return run.id, first, min(first + _NODES_AT_ONCE - 1, run.last_seq)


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
