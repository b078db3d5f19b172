"""What a runtime says about the triggers that it holds."""

import heapq
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from domain.errors import InvalidError, counted
from domain.masking import CONTEXT_LENGTH
from rp_dag_client.secrets import mask_text

MAX_NAME_LENGTH = 200
MAX_LISTED = 50
MAX_LISTED_LENGTH = 256
MAX_SCRIPTS_BYTES = 32 * 1024
_MISSED_REFRESHES = 3
_LEAST_SILENCE_MS = 60_000

State = Literal["current", "behind", "unheard"]

_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_NAME = re.compile(f"[^\x00-\x1f\x7f]{{1,{MAX_NAME_LENGTH}}}")


class FailedFirings(msgspec.Struct, frozen=True, rename="camel"):
    """How often a runtime's callback has raised for one trigger, and the last error's type."""

    count: _Count
    error: str
    last_at: _Count


class GivenUp(msgspec.Struct, frozen=True, rename="camel"):
    """How many events of one trigger a runtime has stopped trying to fire, and the last of them."""

    count: _Count
    last_at: _Count
    sequence: _Count


class RuntimeReport(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """A field that the runtime left out is None. With no `revision`, it holds no triggers yet."""

    revision: _Count | None
    hash: Annotated[str, msgspec.Meta(max_length=64)] | None = None
    bus: Literal["up", "down", "off"] | None = None
    refresh_seconds: Annotated[float, msgspec.Meta(ge=0, le=2**53)] | None = None
    queue: str | None = None
    scripts: list[str] | None = None
    denied: list[str] | None = None
    left_out: list[str] | None = None
    failed_firings: dict[str, FailedFirings] | None = None
    held_back: dict[str, _Count] | None = None
    dropped_events: _Count | None = None
    dropped_entries: _Count | None = None
    disconnections: _Count | None = None
    last_held_back_at: _Count | None = None
    last_dropped_event_at: _Count | None = None
    last_dropped_entry_at: _Count | None = None
    last_disconnected_at: _Count | None = None
    sent_at: _Count | None = None
    stream: str | None = None
    stream_error: str | None = None
    not_durable: list[str] | None = None
    backlog: dict[str, _Count] | None = None
    given_up: dict[str, GivenUp] | None = None
    listening_since: _Count | None = None
    listened_until: _Count | None = None


class Reason(msgspec.Struct, frozen=True):
    code: str
    message: str


class Loss(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    message: str
    last_at: int | None = None


class ShownRuntime(RuntimeReport, frozen=True, kw_only=True):
    """A report, with what the service makes of it."""

    name: str
    state: State
    last_heard_at: int
    reasons: list[Reason]
    losses: list[Loss] = []
    truncated: bool = False
    delivery: str | None = None  # Its stream and the triggers that are not durable, in words.
    clock_offset_ms: int | None = None  # Its clock minus the service's, at its last report.


def losses(report: RuntimeReport, truncated: bool, names: Mapping[str, str]) -> Iterator[Loss]:
    """What a runtime did not fire or log. `names` has the triggers' names by their ids."""
    for trigger_id, failed in (report.failed_firings or {}).items():
        firings = f"{counted(failed.count, 'firing')} of {names.get(trigger_id, trigger_id)}"
        yield Loss(f"{firings} failed with {failed.error}", failed.last_at)
    for trigger_id, given_up in (report.given_up or {}).items():
        events_of = f"{counted(given_up.count, 'event')} of {names.get(trigger_id, trigger_id)}"
        yield Loss(f"gave up {events_of}", given_up.last_at)
    if held_back := report.held_back:
        each = (f"{counted(n, 'event')} of {names.get(id_, id_)}" for id_, n in held_back.items())
        yield Loss(f"held back {', '.join(each)}", report.last_held_back_at)
    if events := report.dropped_events:
        yield Loss(f"dropped {counted(events, 'event')}", report.last_dropped_event_at)
    if times := report.disconnections:
        yield Loss(f"lost the bus {counted(times, 'time')}", report.last_disconnected_at)
    if entries := report.dropped_entries:
        noun = "entry" if entries == 1 else "entries"
        yield Loss(f"dropped {entries:,} log {noun}", report.last_dropped_entry_at)
    if truncated:
        yield Loss("its report was cut")


def can_run(report: RuntimeReport, script: str) -> bool:
    """A runtime that names no scripts fires every trigger."""
    return report.scripts is None or script in report.scripts


def is_durable(report: RuntimeReport, trigger_id: str) -> bool:
    """Whether its stream keeps the trigger's events. False too if the list may have been cut."""
    others = report.not_durable or ()
    return bool(report.stream) and trigger_id not in others and len(others) < MAX_LISTED


def delivery(report: RuntimeReport, names: Mapping[str, str]) -> str | None:
    """`names` has the triggers' names by their ids."""
    if not report.stream:
        return None
    others = ", ".join(sorted(names.get(id_, id_) for id_ in report.not_durable or ()))
    return f"{report.stream}; not durable: {others}" if others else report.stream


def is_unheard(report: RuntimeReport, heard_at: int, now: int) -> bool:
    refresh_ms = (report.refresh_seconds or 0) * 1000
    return now - heard_at > max(refresh_ms * _MISSED_REFRESHES, _LEAST_SILENCE_MS)


def is_runtime_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def check_runtime_name(name: str) -> None:
    if not is_runtime_name(name):
        raise InvalidError(
            f"A runtime's name is 1 to {MAX_NAME_LENGTH} characters, with no control characters",
            "name",
        )


def with_errors_masked(report: RuntimeReport) -> RuntimeReport:
    """Mask a report before it is shortened, since a secret that is cut may not be recognised."""

    def masked(error: str) -> str:
        return mask_text(error[:CONTEXT_LENGTH])

    failed = report.failed_firings and {
        trigger_id: replace(each, error=masked(each.error))
        for trigger_id, each in report.failed_firings.items()
    }
    stream_error = report.stream_error and masked(report.stream_error)
    return replace(report, failed_firings=failed, stream_error=stream_error)


def shortened(report: RuntimeReport) -> RuntimeReport:
    """Long lists are cut, not refused: a refusal would hide the runtime that is worst off."""
    latest = _highest(report.failed_firings, lambda each: each.last_at)
    failed = latest and {
        trigger_id: replace(each, error=each.error[:MAX_LISTED_LENGTH])
        for trigger_id, each in latest.items()
    }
    # Keep all of the scripts or none, since any that were cut would seem to have no runtime.
    scripts_fit = len(msgspec.json.encode(report.scripts)) <= MAX_SCRIPTS_BYTES
    return replace(
        report,
        scripts=report.scripts if scripts_fit else None,
        queue=report.queue and report.queue[:MAX_LISTED_LENGTH],
        denied=_cut(report.denied),
        left_out=_cut(report.left_out),
        held_back=_highest(report.held_back, int),
        failed_firings=failed,
        stream=report.stream and report.stream[:MAX_LISTED_LENGTH],
        stream_error=report.stream_error and report.stream_error[:MAX_LISTED_LENGTH],
        not_durable=_cut(report.not_durable),
        backlog=_highest(report.backlog, int),
        given_up=_highest(report.given_up, lambda each: each.last_at),
    )


def on_service_clock(report: RuntimeReport, now: int) -> RuntimeReport:
    """The report with its times, except `sent_at`, on the service's clock and capped at `now`."""
    offset = 0 if report.sent_at is None else now - report.sent_at

    def corrected(at: int) -> int:
        return max(0, min(at + offset, now))

    held_back_at, event_at, entry_at, disconnected_at, since, until = (
        None if at is None else corrected(at)
        for at in (
            report.last_held_back_at,
            report.last_dropped_event_at,
            report.last_dropped_entry_at,
            report.last_disconnected_at,
            report.listening_since,
            report.listened_until,
        )
    )
    failed = report.failed_firings and {
        trigger_id: replace(each, last_at=corrected(each.last_at))
        for trigger_id, each in report.failed_firings.items()
    }
    given_up = report.given_up and {
        trigger_id: replace(each, last_at=corrected(each.last_at))
        for trigger_id, each in report.given_up.items()
    }
    return replace(
        report,
        failed_firings=failed,
        given_up=given_up,
        listening_since=since,
        listened_until=until,
        last_held_back_at=held_back_at,
        last_dropped_event_at=event_at,
        last_dropped_entry_at=entry_at,
        last_disconnected_at=disconnected_at,
    )


def _highest(by_id: dict[str, _T] | None, rank: Callable[[_T], int]) -> dict[str, _T] | None:
    if not by_id:
        return by_id
    kept = heapq.nlargest(MAX_LISTED, by_id.items(), key=lambda item: rank(item[1]))
    return {trigger_id[:MAX_LISTED_LENGTH]: value for trigger_id, value in kept}


def _cut(texts: list[str] | None) -> list[str] | None:
    return texts and [text[:MAX_LISTED_LENGTH] for text in texts[:MAX_LISTED]]
