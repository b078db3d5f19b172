"""`runs export --to`, against a collector that holds requests to OTLP's definitions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.callers import run_path
from tests.support.cli import Cli
from tests.support.entries import node, run

MIB = 2**20


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.headers, body))
        status, reply = self.server.replies.pop(0) if self.server.replies else (200, b"{}")
        self.send_response(400 if len(body) > 20 * MIB else status)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def collector():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.requests, server.replies = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1/traces"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def spans_of(request):
    return json.loads(request)["resourceSpans"][0]["scopeSpans"][0]["spans"]


@pytest.mark.slow
def test_60000_nodes_load_in_a_collector_that_takes_20_mib(api, collector):
    api.store(run("r"), *(node("r", seq, result="a\nb" * 10) for seq in range(1, 60_001)))
    whole = api.request("GET", run_path("r", "/export"), format="otlp").content
    assert len(whole) > 20 * MIB

    said = Cli(api.url, RP_DAG_TOKEN="ours")("runs", "export", "r", "--to", collector.url)

    headers, bodies = zip(*collector.requests, strict=True)
    spans = [span for body in bodies for span in spans_of(body)]
    assert spans == spans_of(whole)
    assert said == f"Sent 60,001 spans of trace {spans[0]['traceId']}.\n"
    assert max(map(len, bodies)) <= MIB
    assert {(h["Content-Type"], h["Authorization"]) for h in headers} == {
        ("application/json", None)
    }
    Parse(bodies[-1], ExportTraceServiceRequest())


def test_a_busy_collector_is_tried_again_and_a_refusal_is_told(api, cli, collector):
    api.store(run("r"), node("r", 1, result="x" * 2 * MIB), node("r", 2))
    export = ("runs", "export", "r")
    lines = api.request("GET", run_path("r", "/export"), format="otlp-lines").content
    assert [len(spans_of(line)) for line in lines.splitlines()] == [1, 1, 1]
    assert cli(*export, "--format", "otlp-lines").encode() == lines

    collector.replies = [(503, b"")]
    assert json.loads(cli(*export, "--to", collector.url, "--json"))["spans"] == 3
    assert len(collector.requests) == 4

    rejected = b'{"partialSuccess": {"rejectedSpans": "1", "errorMessage": "too old"}}'
    for reply, told in [
        ((200, rejected), "too old"),
        ((413, b"too large"), "answered 413"),
        ((200, b"<html>"), "/v1/traces"),
    ]:
        collector.replies = [(200, b"{}"), reply]
        error = cli.fails(*export, "--to", collector.url)
        assert (told in error, "1 span went before" in error) == (True, True), error
