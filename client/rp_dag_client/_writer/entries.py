"""Log entries in the queue, and the bytes that the writer's thread makes of them."""

import json
from collections.abc import Callable
from copy import copy
from typing import Any

import msgspec
from msgspec import Raw

from rp_dag_client._writer import labels
from rp_dag_client._writer.redaction import Hider, Redactor
from rp_dag_client._writer.stacks import Stack
from rp_dag_client._writer.values import ABSENT, encode, freeze, left_out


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


class NodeEntry(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    seq: int
    node: str
    kind: str
    state: str
    started_at: float
    ended_at: float | None
    child_execution_id: str | None = None
    input: Raw = ABSENT
    result: Raw = ABSENT
    error: Raw = ABSENT
    stack: Stack | Raw | None = None
    cancelled: bool = False


Entry = RunEntry | NodeEntry

_PAYLOADS = {
    RunEntry: ("params", "error", "stack"),
    NodeEntry: ("input", "result", "error", "stack"),
}


def render(entry: Entry, redact: Redactor | None) -> bytes:
    if redact:
        entry = with_payloads(entry, lambda payload: _redacted(payload, redact))
        if isinstance(entry, RunEntry) and entry.labels:
            entry.labels = _redacted_labels(entry.labels, redact)
        if isinstance(redact, Hider):
            _hide_in_names(entry, redact)
    elif entry.stack is not None:
        entry = with_payloads(entry, lambda payload: payload)
    return encode(entry)


def with_payloads(entry: Entry, change: Callable[[Raw], Raw]) -> Entry:
    """A copy, with its stack formatted and each payload changed."""
    entry = copy(entry)
    if isinstance(entry.stack, Stack):
        entry.stack = _formatted(entry.stack)
    for name in _PAYLOADS[type(entry)]:
        if payload := getattr(entry, name):
            setattr(entry, name, change(payload))
    return entry


def _formatted(stack: Stack) -> Raw:
    try:
        return freeze(stack.format())
    except Exception as error:  # It reads source files, and must not stall the writer.
        return left_out(f"formatting it raised {type(error).__name__}")


def _redacted(payload: Raw, redact: Redactor) -> Raw:
    try:
        return freeze(redact(json.loads(bytes(payload))))
    except Exception as error:
        return left_out(f"redact raised {type(error).__name__}")


def _redacted_labels(given: dict[str, str], redact: Redactor) -> dict[str, str] | None:
    try:
        return labels.merged(None, redact(dict(given)))
    except Exception:
        return None


def _hide_in_names(entry: Entry, hider: Hider) -> None:
    if isinstance(entry, NodeEntry):
        entry.node = hider.text(entry.node)
        return
    entry.workflow = hider.text(entry.workflow)
    entry.parent_node = entry.parent_node and hider.text(entry.parent_node)
    if entry.cause:
        entry.cause = entry.cause | {"topic": hider.text(entry.cause["topic"])}
