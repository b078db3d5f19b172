"""Runs and nodes as OpenTelemetry spans, in OTLP's JSON encoding."""

import math
import re
from collections.abc import Mapping, Sequence
from hashlib import sha256

import msgspec
from msgspec import Raw

from domain import jsontext
from domain.log.failures.error_text import read_error
from domain.log.keys import RUN_RECORD
from domain.log.log_lines import LogLine
from domain.log.optional_fields import Outcome
from domain.log.tree.facts import Facts, Findings
from domain.log.tree.run import Node, RunHead

OPENING = (
    b'{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":'
    b'{"stringValue":"rp-dag"}}]},"scopeSpans":[{"scope":{"name":"rp-dag"},"spans":['
)
CLOSING = b"]}]}]}"

_INTERNAL_KIND = 1
_UNSET = 0
_MARKS = {
    "cancelled": "cancelled",
    "handled": "handled",
    "earlierAttempt": "earlier_attempt",
    "outOfScope": "out_of_scope",
}
_STATUS_CODES = {"running": _UNSET, "done": 1, "failed": 2}
_LARGEST_COUNT = 2**32 - 1
_LAST_NANOSECOND = 2**63 - 1
_NUMBER = re.compile(r"-?[0-9]++(?P<fraction>[.eE].*)?")


class _Entry(Outcome, kw_only=True):
    started_at: float
    ended_at: float | None = None


class _Run(_Entry, kw_only=True):
    workflow: str
    status: str
    params: Raw = jsontext.NULL
    trigger: Raw = jsontext.NULL
    cause: Raw = jsontext.NULL
    event: Raw = jsontext.NULL


class _Node(_Entry, kw_only=True):
    node: str
    state: str
    input: Raw = jsontext.NULL
    result: Raw = jsontext.NULL


_RUN, _NODE = msgspec.json.Decoder(_Run), msgspec.json.Decoder(_Node)


class Trace:
    """Ids are hashes of execution ids and seqs, so every export of a run gives the same."""

    def __init__(self, findings: Findings, top_id: str) -> None:
        self._findings, self._tree = findings, findings.tree
        self._trace_id = sha256(top_id.encode()).hexdigest()[:32]

    def run_span(self, head: RunHead, record: bytes) -> bytes:
        run = jsontext.decode(record, _RUN)
        payloads = {"params": run.params, "trigger": run.trigger}
        payloads |= {"cause": run.cause, "event": run.event}
        parent = self._tree.places[head.id].under
        return self._span(head, None, parent, run.workflow, run.status, run, payloads)

    def node_span(self, node: Node, entry: bytes) -> bytes:
        own, run = jsontext.decode(entry, _NODE), self._tree.runs[node.run_id]
        # A run whose record is lost has no span, so its nodes hang under the row above them.
        parent = (
            self._tree.above(node) if node in run.enclosing or not run.head.status else run.head
        )
        payloads = {"input": own.input, "result": own.result}
        return self._span(run.head, node, parent, own.node, own.state, own, payloads)

    def _span(
        self,
        head: RunHead,
        node: Node | None,
        parent: Node | RunHead | None,
        name: str,
        state: str,
        entry: _Entry,
        payloads: dict[str, Raw],
    ) -> bytes:
        # OTLP has no open spans, so one ends with its run, or when that was last heard from.
        ended = (head.ended_at or head.heard_at) if entry.ended_at is None else entry.ended_at
        texts = {"execution_id": head.id, "state": state}
        texts |= {key: bytes(raw).decode() for key, raw in payloads.items() if raw != jsontext.NULL}
        attributes: list[dict[str, object]] = [
            {"key": f"rp_dag.{k}", "value": {"stringValue": v}} for k, v in texts.items()
        ]
        if node:
            attributes.append({"key": "rp_dag.seq", "value": {"intValue": str(node.seq)}})
        facts = self._facts(head, node) | {"cancelled": state == "failed" and entry.cancelled}
        attributes += [
            {"key": f"rp_dag.{name}", "value": {"boolValue": True}}
            for fact, name in _MARKS.items()
            if facts.get(fact)
        ]
        is_error = state == "failed" and not entry.cancelled
        status: dict[str, object] = {"code": _UNSET if facts["cancelled"] else _STATUS_CODES[state]}
        if is_error and entry.error != jsontext.NULL:
            status["message"] = jsontext.readable(entry.error)
        span: dict[str, object] = {
            "traceId": self._trace_id,
            "spanId": _span_id(node or head),
            "name": name,
            "kind": _INTERNAL_KIND,
            "startTimeUnixNano": _nanoseconds(entry.started_at),
            "endTimeUnixNano": _nanoseconds(max(ended, entry.started_at)),
            "attributes": attributes,
            "status": status,
        }
        if parent:
            span["parentSpanId"] = _span_id(parent)
        lines = entry.logs
        events = [_log_event(line) for line in lines if not line.omitted]
        if state == "failed" and entry.stack:
            events.append(_exception_event(entry, _nanoseconds(max(ended, entry.started_at))))
        if events:
            span["events"] = events
        if omitted := sum(line.omitted or 0 for line in lines):
            span["droppedEventsCount"] = min(omitted, _LARGEST_COUNT)
        return msgspec.json.encode(span)

    def _facts(self, head: RunHead, node: Node | None) -> Facts:
        findings = self._findings
        return findings.on_rows.get(node, {}) if node else findings.on_runs.get(head.id, {})


def _exception_event(entry: _Entry, time: str) -> dict[str, object]:
    """As OpenTelemetry's conventions record an exception."""
    error = read_error(entry.error)
    texts = {
        "type": error and error.kind,
        "message": error and error.message,
        "stacktrace": entry.stack,
    }
    return _event(time, "exception", "exception", texts)


def _log_event(line: LogLine) -> dict[str, object]:
    texts = {"level": line.level, "logger": line.logger}
    fields = [
        {"key": f"log.fields.{name}", "value": _any_value(value)}
        for name, value in line.field_values().items()
    ]
    return _event(_nanoseconds(line.at or 0), line.message or "log", "log", texts, fields)


def _any_value(value: Raw) -> dict[str, object]:
    """A boolean or a number keeps its type, so that a backend can compare it. The rest is text."""
    text = bytes(value).decode()
    if text in ("true", "false"):
        return {"boolValue": text == "true"}
    if number := _NUMBER.fullmatch(text):
        if not number["fraction"] and len(text) <= 20 and -(2**63) <= int(text) < 2**63:
            return {"intValue": text}
        if number["fraction"] and math.isfinite(float(text)):
            return {"doubleValue": float(text)}
    return {"stringValue": jsontext.readable(value)}


def _event(
    time: str, name: str, prefix: str, texts: Mapping[str, object], more: Sequence[object] = ()
) -> dict[str, object]:
    attributes = [
        {"key": f"{prefix}.{k}", "value": {"stringValue": v}} for k, v in texts.items() if v
    ]
    return {"timeUnixNano": time, "name": name, "attributes": [*attributes, *more]}


def _span_id(of: Node | RunHead) -> str:
    key = f"{of.seq}:{of.run_id}" if isinstance(of, Node) else f"{RUN_RECORD}:{of.id}"
    return sha256(key.encode()).hexdigest()[:16]


def _nanoseconds(milliseconds: float) -> str:
    return str(min(round(milliseconds * 1000) * 1000, _LAST_NANOSECOND))
