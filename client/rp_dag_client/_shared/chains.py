"""The bus headers by which an event names the run that published it."""

from collections.abc import Mapping
from typing import Any, Protocol
from urllib.parse import quote, unquote

from rp_dag_client._shared.text import as_text

EXECUTION_ID_HEADER = "Rp-Dag-Execution-Id"  # Percent-encoded, since an id may hold a line break.
HOPS_HEADER = "Rp-Dag-Hops"

Headers = Mapping[str, str]


class BusEvent(Protocol):
    @property
    def topic(self) -> str: ...

    @property
    def headers(self) -> Headers | None: ...


def hops_of(headers: Headers | None) -> int:
    """How many runs in a row led to this event. 0 if it does not say."""
    return parse_hops(_header(headers, HOPS_HEADER))


def parse_hops(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 9 else 0


def headers_for(run_id: str, hops: int) -> dict[str, str]:
    return {EXECUTION_ID_HEADER: quote(run_id, safe=""), HOPS_HEADER: str(hops)}


def cause_of(event: BusEvent) -> dict[str, Any] | None:
    topic, headers = getattr(event, "topic", None), getattr(event, "headers", None)
    if not isinstance(topic, str):  # It is not an event, and logging never raises into a workflow.
        return None
    cause: dict[str, Any] = {"topic": as_text(topic)}
    stream, sequence = getattr(event, "stream", None), getattr(event, "sequence", None)
    if isinstance(stream, str) and isinstance(sequence, int):
        cause |= {"stream": as_text(stream), "sequence": sequence}
    if run_id := unquote(_header(headers, EXECUTION_ID_HEADER)):
        cause["executionId"] = run_id
    if hops := hops_of(headers):
        cause["hops"] = hops
    return cause


def _header(headers: Headers | None, name: str) -> str:
    for key, value in (headers or {}).items():
        if key.lower() == name.lower():
            return as_text(value).strip()
    return ""
