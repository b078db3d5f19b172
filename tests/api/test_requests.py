"""HEAD, ignored query parameters, and requests at the limits of size."""

import http.client
import json
import logging
import re
from contextlib import closing

import click

from rp_dag.cli.options import with_session
from rp_dag_client import Client
from tests.support.callers import SCRIPT, run_path
from tests.support.cli import Cli
from tests.support.databases import on_sqlite
from tests.support.entries import node, raw_node, run
from tests.support.openapi import DOCUMENT

MIB = 2**20
REQUIRED = {
    "/v1/triggers/match": {"topic": "a"},
    "/v1/history/diff": {"from": "0"},
    "/v1/stats/steps": {"workflow": SCRIPT},
}


def reads(api):
    """The template, a path and the least query of every documented GET."""
    trigger = api.create()
    api.store(run("r"), node("r", 1))
    for template, item in DOCUMENT["paths"].items():
        if "get" in item:
            folder = "{file}" in template
            values = {
                "id": trigger["id"] if template.startswith("/v1/triggers") else "r",
                "seq": 1,
                "name": "pages" if folder else "index.html",
                "file": "runs.js",
            }
            yield template, template.format(**values), REQUIRED.get(template, {})


def warnings_of(answer):
    return json.loads(answer.headers.get("Rp-Dag-Warnings", "[]"))


def test_head_is_get_without_the_body(serve):
    api = serve()

    def headers(answer):
        varying = {"date", "x-request-id", "transfer-encoding"}
        return {k.lower(): v for k, v in answer.headers.items() if k.lower() not in varying}

    csv = ("", "/v1/history", {"format": "csv"})
    for _, path, query in [*reads(api), csv]:
        got, head = (api.request(method, path, **query) for method in ("GET", "HEAD"))
        assert (got.status, head.status, head.content) == (200, 200, b""), path
        assert path == "/metrics" or headers(head) == headers(got), path
    # More than a worker has connections or slots, in case an unread stream kept one.
    for _ in range(40):
        assert api.request("HEAD", run_path("r", "/export")).status == 200
    held = {"If-None-Match": api.request("HEAD", "/v1/triggers").headers["ETag"]}
    assert api.request("HEAD", "/v1/triggers", headers=held).status == 304
    assert api.request("HEAD", run_path("absent")).status == 404
    assert api.request("HEAD", "/v1/commits").status == 405


@on_sqlite
def test_head_needs_the_rights_of_get(start):
    guarded, statuses = start({"ACCESS_JWT_SECRET": "made-up-" * 5}), set()
    for _, path, query in reads(start()):
        got, head = (guarded.request(method, path, **query).status for method in ("GET", "HEAD"))
        assert head == got, path
        statuses.add(head)
    assert statuses == {200, 401}


@on_sqlite
def test_every_read_warns_of_an_unknown_parameter(api):
    for _, path, query in reads(api):
        plain, answer = api.request("GET", path, **query), api.request("GET", path, zz=1, **query)
        [warning] = warnings_of(answer)
        assert (answer.status, warnings_of(plain)) == (200, []), path
        assert (warning["code"], "'zz'" in warning["message"]) == ("unknown_parameter", True)
        if re.fullmatch(r"/v1/(?!executions/r$).*(?<!export)(?<!nodes/1)", path):
            assert answer.json["warnings"] == [warning], path
        elif path != "/metrics":
            assert answer.content == plain.content, path


@on_sqlite
def test_every_read_keeps_to_the_bounds_and_choices_that_it_documents(api):
    checked = 0
    for template, path, query in reads(api):
        for parameter in DOCUMENT["paths"][template]["get"].get("parameters", []):
            name, schema = parameter["name"], parameter["schema"]
            schema = schema.get("items", schema)
            if parameter["in"] != "query" or schema.get("type") == "string":
                continue
            steps = {"minimum": -1, "maximum": 1}
            beyond = [schema[bound] + step for bound, step in steps.items() if bound in schema]
            for value in ["", "neither", *beyond]:
                answer = api.request("GET", path, **query, **{name: value})
                assert (answer.status, answer.json["field"]) == (400, name), (path, value)
                checked += 1
    assert checked > 50


@on_sqlite
def test_warnings_suggest_a_name_and_report_a_dropped_value(api):
    api.store(run("r"), run("s"))
    [warning] = api.get("/v1/executions", stauts="failed")["warnings"]
    assert re.search("'stauts'.*did you mean 'status'", warning["message"])
    page = api.get("/v1/executions", limit=[2, 1])
    assert (len(page["items"]), page["warnings"][0]["code"]) == (1, "repeated_parameter")
    assert "warnings" not in api.get(run_path("r", "/tree"), fold=["a", "b"], limit=[5, 5])

    many = api.request("GET", "/v1/stats", **{f"{n}\r\n" + "😀" * 99: 1 for n in range(9)})
    assert many.json["warnings"][-1]["message"].endswith(": 4")
    assert len(many.headers["Rp-Dag-Warnings"]) < 3000


@on_sqlite
def test_warnings_join_an_answers_own_and_change_no_entry(api):
    fields = {"name": "a", "topic": "a", "script": "absent.js", "params": {"n": 2**70}}
    trigger = api.ok("POST", "/v1/triggers", fields, reasn="x")
    assert [w["code"] for w in trigger["warnings"]] == ["workflow_missing", "unknown_parameter"]
    assert trigger["params"] == fields["params"]
    assert warnings_of(api.request("DELETE", f"/v1/triggers/{trigger['id']}", reasn="x"))

    members = rb'"result":["\ud83d",1.10,1e999],"deep":' + b"[" * 255 + b"]" * 255
    api.store(run("r", warnings="its own"), raw_node("r", 1, members))
    assert members in api.request("GET", run_path("r", "/tree"), zz=1).content
    assert api.get(run_path("r"), zz=1)["warnings"] == "its own"


@on_sqlite
def test_the_client_passes_warnings_on(serve, caplog):
    with Client(serve().url) as client:
        answer = client.runs(state="failed")
        assert answer.warnings == answer["warnings"] != []
        assert list(client.history_csv(actr="x"))
        assert client.runs().warnings == []
    assert re.search("'state'.*'status'.*'actr'.*'actor'", caplog.text, re.DOTALL)


@on_sqlite
def test_the_cli_prints_each_warning_once(serve, monkeypatch, capsys):
    @click.command()
    @with_session
    def newer_command(session):
        for _ in range(2):
            session.api.runs(colour="red")

    # The command sets this logger's handlers; put them back afterwards.
    monkeypatch.setattr(logging.getLogger("rp_dag_client.transport"), "handlers", [])
    newer_command.main(["--url", serve().url], standalone_mode=False)
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("Warning: The parameter 'colour'")) == ("", 1)


@on_sqlite
def test_the_longest_reason_is_saved(serve):
    api, chinese, widest = serve(), "解" * 1000, "😀" * 1000
    with Client(api.url) as client:
        client.create_trigger({"name": "a", "topic": "a", "script": SCRIPT}, reason=chinese)
    cli = Cli(api.url)
    cli("triggers", "disable", "a", "--reason", chinese)
    cli("triggers", "enable", "a", "--reason", widest)
    assert [e["reason"] for e in api.get("/v1/history")["items"]] == [chinese, chinese, widest]
    assert "1000 characters" in cli.fails("triggers", "disable", "a", "-m", chinese + "解")
    assert "16,384" in api.request("GET", "/v1/history", actor="x" * 16_384).json["detail"]


@on_sqlite
def test_a_client_that_sends_a_whole_body_first_can_read_its_refusal(serve):
    with closing(http.client.HTTPConnection(serve().url.removeprefix("http://"))) as connection:
        for path, body, status in [
            ("/v1/commits", b" " * (4 * MIB + 1), 413),
            ("/v1/commits", b" " * 32 * MIB, 413),
            ("/v1/commits", iter([b" " * MIB] * 16), 413),
            ("/v1/nothing", b" " * 4 * MIB, 404),
            ("/v1/commits", b'{"keys":[]}'.ljust(4 * MIB), 200),
        ]:
            connection.request("POST", path, body)
            answer = connection.getresponse()
            assert (answer.status, json.load(answer).get("status", 200)) == (status, status)
