"""Log entries in the queue, and the bytes that the writer's thread makes of them."""

import json
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from rp_dag_client._shared.text import cut
from rp_dag_client._writer import labels
from rp_dag_client._writer.masking import Masker, SecondPass
from rp_dag_client._writer.redaction import Hider, Redactor
from rp_dag_client._writer.stacks import Stack
from rp_dag_client._writer.values import ABSENT, encode, freeze, left_out, small_fields


class Line(msgspec.Struct, omit_defaults=True, gc=False):
    at: float
    level: str
    logger: str
    message: Raw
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
    logs: list[Line] | None = None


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


def render(logged: Logged, second_pass: SecondPass, redact: Redactor | None) -> bytes:
    entry, masker = logged
    if isinstance(entry.stack, Stack):
        entry = replace(entry, stack=_formatted(entry.stack, masker))
    if isinstance(redact, Hider):  # First, so that what it masks is masked elsewhere too.
        hide = partial(redact, found=masker.remember if masker else None)
        entry, redact = _with_names(_redacted_entry(entry, hide), redact.text), None
    if masker:
        entry = _masked_entry(entry, masker, second_pass)
    return encode(_redacted_entry(entry, redact) if redact else entry)


def with_payloads(entry: Entry, change: Callable[[Raw], Raw]) -> Entry:
    """A copy, with each payload changed. A stack that is not yet formatted is given as empty."""
    entry = copy(entry)
    for name in _PAYLOADS[type(entry)]:
        if payload := getattr(entry, name):
            setattr(entry, name, change(ABSENT if isinstance(payload, Stack) else payload))
    if entry.logs:
        entry.logs = [
            line if line.omitted else replace(line, message=_as_string(change(line.message)))
            for line in entry.logs
        ]
    return entry


def size_of(entry: Entry) -> int:
    """About how much memory its payloads and lines take."""
    payloads = (getattr(entry, name) or b"" for name in _PAYLOADS[type(entry)])
    lines = sum(len(line.message) + _LINE_OVERHEAD_BYTES for line in entry.logs or ())
    return lines + sum(each.size if isinstance(each, Stack) else len(each) for each in payloads)


def in_place_of(omitted: int, at: float) -> Line:
    note = "1 line is left out" if omitted == 1 else f"{omitted:,} lines are left out"
    return Line(at, "INFO", OWN_LOGGER, freeze(note), omitted)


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


def _formatted(stack: Stack, masker: Masker | None) -> Raw:
    try:
        return freeze(stack.format(), masker)
    except Exception as error:  # It reads source files, and must not stall the writer.
        return left_out(f"formatting it raised {type(error).__name__}")


def _masked_entry(entry: Entry, masker: Masker, second_pass: SecondPass) -> Entry:
    entry = _with_names(entry, masker.name)
    if isinstance(entry, RunEntry) and entry.labels:
        named = {masker.name(name): text for name, text in entry.labels.items()}
        entry.labels = labels.merged(None, named)
    second_pass.learn_from(masker)  # Only now, since a name may hold a secret too.
    if not second_pass.has_secrets():
        return entry
    entry = with_payloads(_with_names(entry, second_pass.name), partial(_masked, second_pass))
    if isinstance(entry, RunEntry) and entry.labels:
        named = {second_pass.name(k): second_pass.label(text) for k, text in entry.labels.items()}
        entry.labels = labels.merged(None, named)
    return entry


def _redacted_entry(entry: Entry, redact: Redactor) -> Entry:
    entry = with_payloads(entry, lambda payload: _redacted(payload, redact))
    if isinstance(entry, RunEntry) and entry.labels:
        entry.labels = _redacted_labels(entry.labels, redact)
    return entry


def _masked(second_pass: SecondPass, payload: Raw) -> Raw:
    try:
        return second_pass.payload(payload)
    except Exception as error:
        return left_out(f"masking it raised {type(error).__name__}")


def _redacted(payload: Raw, redact: Redactor) -> Raw:
    try:
        return freeze(redact(json.loads(bytes(payload))))
    except BaseException as error:  # It is the user's code, which may even call `sys.exit`.
        return left_out(f"redact raised {type(error).__name__}")


def _redacted_labels(given: dict[str, str], redact: Redactor) -> dict[str, str] | None:
    try:
        return labels.merged(None, redact(dict(given)))
    except BaseException:
        return None


def _with_names(entry: Entry, change: Callable[[str], str]) -> Entry:
    if entry.logs:
        names = {name: change(name) for name in {line.logger for line in entry.logs}}
        entry = replace(entry, logs=[replace(x, logger=names[x.logger]) for x in entry.logs])
    if isinstance(entry, NodeEntry):
        return entry if (name := change(entry.node)) is entry.node else replace(entry, node=name)
    return replace(
        entry,
        workflow=change(entry.workflow),
        parent_node=entry.parent_node and change(entry.parent_node),
        cause=entry.cause and entry.cause | {"topic": change(entry.cause["topic"])},
    )
