"""Entries without their payloads: the contract's own small fields, and the start of the error."""

import msgspec
from msgspec import Raw

from domain import jsontext
from domain.log.entries import read_parent_seq
from domain.log.optional_fields import read_labels
from projections.sql import SEPARATOR

_ABSENT = Raw()
_MAX_ERROR_BYTES = 2000


class _BareNode(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    seq: int
    node: Raw
    state: Raw
    started_at: Raw
    ended_at: Raw = _ABSENT
    kind: Raw = _ABSENT
    parent_seq: Raw = _ABSENT
    child_execution_id: Raw = _ABSENT
    cancelled: Raw = _ABSENT
    error: Raw = _ABSENT


class _BareRun(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    id: Raw
    workflow: Raw
    status: Raw
    started_at: Raw
    ended_at: Raw = _ABSENT
    parent_execution_id: Raw = _ABSENT
    parent_node: Raw = _ABSENT
    trigger: Raw = _ABSENT
    node_count: Raw = _ABSENT
    labels: Raw = _ABSENT
    cancelled: Raw = _ABSENT
    error: Raw = _ABSENT


class _StubRun(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    id: Raw
    workflow: Raw
    status: Raw
    started_at: Raw
    ended_at: Raw = _ABSENT
    parent_execution_id: Raw = _ABSENT
    cancelled: Raw = _ABSENT


_STUB = msgspec.json.Decoder(_StubRun)
_NODES = msgspec.json.Decoder(list[_BareNode])
_RUN = msgspec.json.Decoder(_BareRun)
_encode = msgspec.json.Encoder().encode


def bare_nodes(entries: bytes) -> bytes:
    """From joined entries to joined entries."""
    nodes = jsontext.decode(b"[%b}]" % entries.replace(SEPARATOR, b"},"), _NODES)
    for node in nodes:
        if node.error or node.cancelled:
            _shorten(node)
        if node.parent_seq and not read_parent_seq(node.parent_seq, node.seq):
            node.parent_seq = _ABSENT
    return SEPARATOR.join([text[:-1] for text in map(_encode, nodes)])


def bare_run(record: bytes) -> bytes:
    run = jsontext.decode(record, _RUN)
    _shorten(run)
    labels = read_labels(run.labels)
    run.labels = Raw(_encode(labels)) if labels else _ABSENT
    return _encode(run)


def stub_run(record: bytes) -> bytes:
    """All that may be seen of a run outside the scope: its place, workflow, state and times."""
    run = jsontext.decode(record, _STUB)
    if run.cancelled != jsontext.TRUE:
        run.cancelled = _ABSENT
    return _encode(run)


def short_error(error: Raw) -> Raw:
    if len(error) <= _MAX_ERROR_BYTES:
        return error
    text = jsontext.readable(error)
    return Raw(_encode(text[:_MAX_ERROR_BYTES] + "…" * (len(text) > _MAX_ERROR_BYTES)))


def _shorten(entry: _BareNode | _BareRun) -> None:
    if entry.cancelled != jsontext.TRUE:
        entry.cancelled = _ABSENT
    entry.error = short_error(entry.error)
