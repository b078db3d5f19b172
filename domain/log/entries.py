"""Log entries: checked, and reduced to their own bytes plus the columns that queries need."""

from typing import Annotated, NamedTuple

import msgspec

from domain import jsontext
from domain.errors import InvalidError
from domain.log.keys import ID_RULE, MAX_SEQ, is_execution_id
from domain.text import NAME_COLUMN_LENGTH, column_text
from domain.times import LAST_MS

MAX_ENTRY_BYTES = 16 * 1024 * 1024
STATES = ("running", "done", "failed")

_ABSENT = msgspec.Raw()
_SEQ_DIGITS = len(str(MAX_SEQ))
_PREFIX = b"KVJ0"
_JSON_WHITESPACE = b" \t\r\n"

_Time = Annotated[float, msgspec.Meta(ge=0, le=LAST_MS)]


class RunRow(NamedTuple):
    id: str
    workflow: str
    status: str
    started_at: float
    ended_at: float | None
    parent_id: str | None
    parent_node: str | None
    trigger_id: str | None
    node_count: int | None
    entry: bytes


# A plain tuple, because there is one for every key of every commit:
# (run id, seq, name, state, started at, ended at, parent seq, child id, entry).
NodeRow = tuple[str, int, str, str, float, float | None, int | None, str | None, bytes]


class TriggerReference(msgspec.Struct, frozen=True):
    id: str
    revision: Annotated[int, msgspec.Meta(ge=0, le=2**53)]


# States are plain strings here because msgspec quotes a wrong literal, which may be a secret.
class Run(msgspec.Struct, rename="camel", gc=False):
    id: str
    workflow: str
    status: str
    started_at: _Time
    ended_at: _Time | None = None
    parent_execution_id: str | None = None
    parent_node: str | None = None
    trigger: TriggerReference | None = None
    node_count: Annotated[int, msgspec.Meta(ge=0, le=MAX_SEQ)] | None = None


class Node(msgspec.Struct, rename="camel", gc=False):
    seq: int
    node: str
    state: str
    started_at: _Time
    ended_at: _Time | None = None
    kind: str | None = None
    child_execution_id: str | None = None
    parent_seq: msgspec.Raw = _ABSENT


RUN = msgspec.json.Decoder(Run)
NODE = msgspec.json.Decoder(Node)


def read_run(run_id: str, cached: bytes) -> RunRow:
    entry = cached.removeprefix(_PREFIX).strip(_JSON_WHITESPACE)
    run = jsontext.parse(entry, RUN)
    if run.id != run_id:
        raise InvalidError("id differs from the execution id in the key")
    if run.status not in STATES:
        raise InvalidError("status must be running, done or failed")
    return RunRow(
        run_id,
        column_text(run.workflow),
        run.status,
        run.started_at,
        run.ended_at,
        _link(run.parent_execution_id, "parentExecutionId") if run.parent_execution_id else None,
        run.parent_node and column_text(run.parent_node),
        column_text(run.trigger.id) if run.trigger else None,
        run.node_count,
        entry,
    )


def read_node(run_id: str, seq: int, cached: bytes) -> NodeRow:
    entry = cached.removeprefix(_PREFIX).strip(_JSON_WHITESPACE)
    node = jsontext.parse(entry, NODE)
    if node.seq != seq:
        raise InvalidError("seq differs from the seq in the key")
    if node.state not in STATES:
        raise InvalidError("state must be running, done or failed")
    name, child_id = node.node, node.child_execution_id
    if len(name) > NAME_COLUMN_LENGTH or "\x00" in name:
        name = column_text(name)
    child_id = _link(child_id, "childExecutionId") if child_id else None
    inside = read_parent_seq(node.parent_seq, seq) if node.parent_seq else None
    return run_id, seq, name, node.state, node.started_at, node.ended_at, inside, child_id, entry


def read_parent_seq(written: msgspec.Raw, seq: int) -> int | None:
    """Anything but the seq of an earlier node is ignored, so nesting has no loops."""
    digits = bytes(written) if len(written) <= _SEQ_DIGITS else b""
    return int(digits) if digits.isdigit() and 0 < int(digits) < seq else None


def _link(run_id: str, field: str) -> str:
    if not is_execution_id(run_id):
        raise InvalidError(f"{field} must be {ID_RULE}")
    return run_id
