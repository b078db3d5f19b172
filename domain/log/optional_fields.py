"""Fields that rp-dag understands but does not insist on.

Runtimes may have used these names for other things, so a value of another shape is ignored.
"""

import re
from typing import Annotated, TypeVar

import msgspec
from msgspec import Raw

from domain import jsontext
from domain.log.entries import TriggerReference
from domain.log.keys import MAX_ID_LENGTH
from domain.log.log_lines import LOG_LINES, LogLine
from domain.log.logged_event import LOGGED_EVENT, LoggedEvent

T = TypeVar("T")

MAX_CAUSE_TOPIC_LENGTH = 4096
MAX_EVENT_ID_LENGTH = 4096
MAX_STREAM_NAME_LENGTH = 255
MAX_LABELS = 16
MAX_LABEL_NAME_LENGTH = 64
MAX_LABEL_VALUE_LENGTH = 256

_Name = Annotated[str, msgspec.Meta(max_length=MAX_LABEL_NAME_LENGTH)]
_SCALAR = re.compile(rb"[^n[{]")
_LABELS = msgspec.json.Decoder(Annotated[dict[_Name, Raw], msgspec.Meta(max_length=MAX_LABELS)])


def _if_well_formed(value: Raw, decoder: msgspec.json.Decoder[T]) -> T | None:
    if not value or value == jsontext.NULL:
        return None
    try:
        return jsontext.decode(bytes(value), decoder)
    except msgspec.ValidationError:
        return None


def read_labels(labels: Raw) -> dict[str, str]:
    """A number or a boolean counts as it is written. A null, array or object is no label."""
    given = _if_well_formed(labels, _LABELS) or {}
    texts = {name: jsontext.readable(raw) for name, raw in given.items() if _SCALAR.match(raw)}
    return texts if all(len(text) <= MAX_LABEL_VALUE_LENGTH for text in texts.values()) else {}


def read_logs(logs: Raw) -> list[LogLine]:
    return _if_well_formed(logs, LOG_LINES) or []


class _Origin(msgspec.Struct, rename="camel", omit_defaults=True):
    topic: Annotated[str, msgspec.Meta(max_length=MAX_CAUSE_TOPIC_LENGTH)]
    execution_id: Annotated[str, msgspec.Meta(max_length=MAX_ID_LENGTH)] | None = None
    hops: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None


class FiringEvent(_Origin):
    """The event that fired a run, where JetStream keeps it, and the run that published it."""

    id: str | None = None
    stream: str | None = None
    sequence: int | None = None


class _Identity(msgspec.Struct):
    id: Raw = jsontext.NULL
    stream: Raw = jsontext.NULL
    sequence: Raw = jsontext.NULL


_ORIGIN = msgspec.json.Decoder(_Origin)
_IDENTITY = msgspec.json.Decoder(_Identity)
_EVENT_ID = msgspec.json.Decoder(Annotated[str, msgspec.Meta(max_length=MAX_EVENT_ID_LENGTH)])
_STREAM = msgspec.json.Decoder(Annotated[str, msgspec.Meta(max_length=MAX_STREAM_NAME_LENGTH)])
_SEQUENCE = msgspec.json.Decoder(Annotated[int, msgspec.Meta(ge=1, le=2**53)])


def read_cause(cause: Raw) -> FiringEvent | None:
    """An id, stream or sequence of another shape is ignored alone, and the rest still counts."""
    if not (origin := _if_well_formed(cause, _ORIGIN)):
        return None
    given = jsontext.decode(bytes(cause), _IDENTITY)
    return FiringEvent(
        origin.topic,
        origin.execution_id,
        origin.hops,
        _if_well_formed(given.id, _EVENT_ID),
        _if_well_formed(given.stream, _STREAM),
        _if_well_formed(given.sequence, _SEQUENCE),
    )


class Outcome(msgspec.Struct, rename="camel", gc=False):
    """What a run's or a node's entry says about how it ended."""

    error: Raw = jsontext.NULL
    raw_cancelled: Raw = msgspec.field(name="cancelled", default=jsontext.NULL)
    raw_stack: Raw = msgspec.field(name="stack", default=jsontext.NULL)
    raw_failed_seq: Raw = msgspec.field(name="failedSeq", default=jsontext.NULL)
    raw_logs: Raw = msgspec.field(name="logs", default=jsontext.NULL)

    @property
    def cancelled(self) -> bool:
        """Whether the entry says it was cancelled. That matters only if it also failed."""
        return self.raw_cancelled == jsontext.TRUE

    @property
    def stack(self) -> str | None:
        is_text = bytes(self.raw_stack).startswith(b'"')
        return jsontext.readable(self.raw_stack) if is_text else None

    @property
    def logs(self) -> list[LogLine]:
        return read_logs(self.raw_logs)

    @property
    def failed_seq(self) -> int | None:
        digits = re.fullmatch(rb"[0-9]{1,6}", self.raw_failed_seq)
        return int(digits[0]) if digits else None


class RunDetails(Outcome, kw_only=True):
    """What a run's record holds beyond its columns."""

    workflow: str
    trigger: TriggerReference | None = None
    params: Raw = jsontext.NULL
    raw_labels: Raw = msgspec.field(name="labels", default=jsontext.NULL)
    raw_cause: Raw = msgspec.field(name="cause", default=jsontext.NULL)
    raw_event: Raw = msgspec.field(name="event", default=jsontext.NULL)

    @property
    def cause(self) -> FiringEvent | None:
        return read_cause(self.raw_cause)

    @property
    def event(self) -> LoggedEvent | None:
        event = _if_well_formed(self.raw_event, LOGGED_EVENT)
        return None if event is None or event.is_empty else event

    @property
    def labels(self) -> dict[str, str]:
        return read_labels(self.raw_labels)


OUTCOME = msgspec.json.Decoder(Outcome)
RUN_DETAILS = msgspec.json.Decoder(RunDetails)
