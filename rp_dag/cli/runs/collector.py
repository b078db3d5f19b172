"""Posting an `otlp-lines` export to an OpenTelemetry collector, a line in each request."""

from collections.abc import Iterable, Iterator

import click
import msgspec
import urllib3

from domain.errors import InvalidError, counted, quoted
from rp_dag.cli.output import note

# The statuses after which OTLP/HTTP has a client try again.
_RETRY = urllib3.Retry(
    4,
    redirect=False,
    allowed_methods=None,
    status_forcelist=[429, 502, 503, 504],
    backoff_factor=0.25,
    raise_on_status=False,
)


class Sent(msgspec.Struct, rename="camel"):
    trace_id: str = ""
    spans: int = 0


class _PartialSuccess(msgspec.Struct, rename="camel"):
    rejected_spans: int = 0
    error_message: str = ""


class _Reply(msgspec.Struct, rename="camel"):
    partial_success: _PartialSuccess | None = None


class _RefusedError(Exception):
    pass


def send_trace(export: Iterable[bytes], endpoint: str) -> Sent:
    if not endpoint.startswith(("http://", "https://")):
        raise InvalidError("--to must be a URL such as http://localhost:4318/v1/traces")
    sent = Sent()
    with urllib3.PoolManager(timeout=30, retries=_RETRY) as pool:
        for request in _lines(export):
            try:
                _post(pool, endpoint, request)
            except _RefusedError as error:
                before = counted(sent.spans, "span")
                raise click.ClickException(f"The collector {error}; {before} went before") from None
            spans = msgspec.json.decode(request)["resourceSpans"][0]["scopeSpans"][0]["spans"]
            sent = Sent(spans[0]["traceId"], sent.spans + len(spans))
    return sent


def _post(pool: urllib3.PoolManager, endpoint: str, request: bytes) -> None:
    headers = {"Content-Type": "application/json"}
    try:
        answer = pool.request("POST", endpoint, body=request, headers=headers, redirect=False)
    except urllib3.exceptions.HTTPError as error:
        raise _RefusedError(f"cannot be reached: {error.__cause__ or 'bad URL'}") from None
    if not 200 <= answer.status < 300:
        text = quoted(answer.data.decode(errors="replace"))
        raise _RefusedError(f"answered {answer.status} to {len(request):,} bytes: {text}")
    try:
        # The decoder is not strict, because OTLP writes its counts as strings.
        reply = msgspec.json.decode(answer.data or b"{}", type=_Reply, strict=False)
    except msgspec.DecodeError:
        raise _RefusedError("does not answer in OTLP; its URL usually ends in /v1/traces") from None
    partial = reply.partial_success or _PartialSuccess()
    if partial.rejected_spans:
        rejected = counted(partial.rejected_spans, "span")
        raise _RefusedError(f"rejected {rejected}: {quoted(partial.error_message)}")
    if partial.error_message:
        note(f"The collector warns: {partial.error_message}")


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = bytearray()
    for chunk in chunks:
        unfinished += chunk
        if b"\n" in chunk:
            *lines, unfinished = unfinished.split(b"\n")
            yield from map(bytes, lines)
