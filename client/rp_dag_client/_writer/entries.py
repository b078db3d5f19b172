"""Log entries and their lines, as they wait in the queue."""

import json
from collections.abc import Callable, Mapping
from copy import copy
from itertools import count
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from rp_dag_client._shared.text import CUT, cut, without_colours
from rp_dag_client._writer.logged_events import LoggedEvent
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.stacks import Stack
from rp_dag_client._writer.values import ABSENT, freeze, left_out, small_fields

FIRST_LINES, LAST_LINES = 50, 50
MAX_LOGGER_LENGTH = 200
MAX_MESSAGE_LENGTH = 4_000
MAX_FIELDS_BYTES = 8_000  # A hundred lines must fit in one entry, beside its payloads.
_MAX_MASKED_LENGTH = 64_000  # Masked before the cut, so that a long secret is learned whole.


class Line(msgspec.Struct, omit_defaults=True, gc=False):
    at: float
    level: str
    logger: str
    message: Raw
    fields: Raw = ABSENT  # An object: what was logged beside the message.
    omitted: int = 0  # How many lines this one stands for.


class RunEntry(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    id: str
    workflow: str
    status: str
    started_at: float
    ended_at: float | None
    params: Raw = ABSENT
    error: Raw = ABSENT
    parent_execution_id: str | None = None
    parent_node: str | None = None
    trigger: Raw = ABSENT
    node_count: int | None = None
    stack: Stack | Raw | None = None
    cancelled: bool = False
    failed_seq: int | None = None
    labels: dict[str, str] | None = None
    cause: dict[str, Any] | None = None
    event: LoggedEvent | None = None
    logs: list[Line] | None = None

    def set_event(self, event: LoggedEvent) -> None:
        self.event = event
        self.cause = {name: value for name, value in (self.cause or {}).items() if name != "id"}
        if message_id := event.message_id():
            self.cause["id"] = message_id


class NodeEntry(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    seq: int
    node: str
    kind: str
    state: str
    started_at: float
    ended_at: float | None
    parent_seq: int | None = None
    child_execution_id: str | None = None
    input: Raw = ABSENT
    result: Raw = ABSENT
    error: Raw = ABSENT
    stack: Stack | Raw | None = None
    cancelled: bool = False
    logs: list[Line] | None = None


Entry = RunEntry | NodeEntry
# An entry, and its run's masker unless masking is off.
Logged = tuple[Entry, Masker | None]

OWN_LOGGER = "rp_dag_client"

_QUEUE_FULL = "the writer's queue was full"
_SHORT_ERROR_LENGTH = 300
_LINE_OVERHEAD_BYTES = 200
_LINES_IN_A_FULL_QUEUE = 5

_PAYLOADS = {
    RunEntry: ("params", "error", "stack"),
    NodeEntry: ("input", "result", "error", "stack"),
}


def with_payloads(entry: Entry, change: Callable[[Raw], Raw]) -> Entry:
    """A copy, with each payload changed. A stack that is not yet formatted is given as empty."""
    entry = copy(entry)
    for name in _PAYLOADS[type(entry)]:
        if payload := getattr(entry, name):
            setattr(entry, name, change(ABSENT if isinstance(payload, Stack) else payload))
    if isinstance(entry, RunEntry) and entry.event:
        entry.set_event(entry.event.changed(change))
    if entry.logs:
        entry.logs = [line if line.omitted else _changed_line(line, change) for line in entry.logs]
    return entry


def _changed_line(line: Line, change: Callable[[Raw], Raw]) -> Line:
    fields = _as_object(change(line.fields)) if line.fields else ABSENT
    return replace(line, message=_as_string(change(line.message)), fields=fields)


def size_of(entry: Entry) -> int:
    """About how much memory its payloads and lines take."""
    size = len(entry.error)
    size += (
        len(entry.params) if isinstance(entry, RunEntry) else len(entry.input) + len(entry.result)
    )
    if isinstance(entry, RunEntry) and (event := entry.event):
        size += len(event.headers) + len(event.data) + len(event.text)
    if entry.stack:
        size += entry.stack.size if isinstance(entry.stack, Stack) else len(entry.stack)
    for line in entry.logs or ():
        size += len(line.message) + len(line.fields) + _LINE_OVERHEAD_BYTES
    return size


def in_place_of(omitted: int, at: float) -> Line:
    note = "1 line is left out" if omitted == 1 else f"{omitted:,} lines are left out"
    return Line(at, "INFO", OWN_LOGGER, freeze(note), omitted=omitted)


def shrunk(entry: Entry) -> tuple[Entry, int]:
    """For a full queue: small fields, the error's start and the last lines; and their size."""
    small = with_payloads(entry, lambda payload: small_fields(payload, _QUEUE_FULL))
    if entry.stack:
        small.stack = left_out(_QUEUE_FULL)
    if bytes(entry.error).startswith(b'"'):
        small.error = freeze(cut(json.loads(bytes(entry.error)), _SHORT_ERROR_LENGTH))
    if small.logs and (earlier := small.logs[:-_LINES_IN_A_FULL_QUEUE]):
        note = in_place_of(sum(line.omitted or 1 for line in earlier), earlier[0].at)
        small.logs = [note, *small.logs[-_LINES_IN_A_FULL_QUEUE:]]
    return small, size_of(small)


def _as_string(message: Raw) -> Raw:
    """A line's message is text, whatever `redact` has made of it."""
    return message if (text := bytes(message)).startswith(b'"') else freeze(text.decode())


def _as_object(fields: Raw) -> Raw:
    """A line's fields are an object, even where a note or `redact`'s result has replaced them."""
    text = bytes(fields)
    return Raw(b'{"fields":%b}' % text) if text and not text.startswith(b"{") else fields


class Lines:
    """A node's or run's first and last lines. It takes no lock, as signal handlers log too."""

    __slots__ = ("_lines", "_numbers", "has_news")

    def __init__(self) -> None:
        self.has_news = False  # Whether its entry is due to be sent again.
        self._numbers = count()
        # A slot holds a line and its number. The last lines take turns in the later slots.
        self._lines: dict[int, tuple[int, Line]] = {}

    def add(self, line: Line) -> None:
        number = next(self._numbers)
        slot = number if number < FIRST_LINES else FIRST_LINES + number % LAST_LINES
        self._lines[slot] = number, line

    def sort_by_time(self) -> None:
        """For lines that were added later than they happened."""
        held = sorted((number, slot, line) for slot, (number, line) in self._lines.copy().items())
        by_time = sorted((line for _, _, line in held), key=lambda line: line.at)
        for (number, slot, _), line in zip(held, by_time, strict=True):
            self._lines[slot] = number, line

    def kept(self) -> list[Line]:
        # A dict is copied in one step even without the GIL, while other threads add lines.
        numbered = sorted(self._lines.copy().values())
        lines = [line for _, line in numbered]
        if len(lines) > FIRST_LINES and (omitted := numbered[-1][0] + 1 - len(lines)):
            lines.insert(FIRST_LINES, in_place_of(omitted, lines[FIRST_LINES - 1].at))
        return lines


def message_of(text: str, masker: Masker | None) -> str:
    text = without_colours(_ends(text, _MAX_MASKED_LENGTH))
    if masker:
        text = masker.text(text)
    return _ends(text, MAX_MESSAGE_LENGTH)


def fields_of(given: Mapping[str, object], masker: Masker | None) -> Raw:
    fields = freeze(given, masker)
    if len(fields) > MAX_FIELDS_BYTES:
        fields = small_fields(fields, f"the line's fields are over {MAX_FIELDS_BYTES:,} bytes")
    return _as_object(fields)


def _ends(text: str, length: int) -> str:
    """Without its middle, since a traceback ends in what matters most."""
    half = (length - len(CUT)) // 2
    return text if len(text) <= length else text[:half] + CUT + text[-half:]
