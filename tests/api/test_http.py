import json

import falcon.inspect
import openapi_spec_validator
import pytest
from jsonschema_rs import ValidationError

from tests.support.callers import run_path
from tests.support.databases import on_sqlite
from tests.support.entries import node, run
from tests.support.openapi import check_answer


def test_the_openapi_document_is_valid_and_lists_exactly_the_routes(api):
    document = api.get("/openapi.json")
    openapi_spec_validator.validate(document)

    served = {
        (route.path, method.method.lower())
        for route in falcon.inspect.inspect_routes(api.app)
        for method in route.methods
        if not method.internal and method.method != "HEAD"
    }
    documented = {
        (path, method)
        for path, item in document["paths"].items()
        for method in item
        if method != "parameters"
    }
    assert served == documented
    assert len([path for path, _ in served if path.startswith("/services/dag/")]) == 13


def test_reads_answer_304_until_they_change(api):
    trigger = api.create()
    api.store(run("r", "running"), node("r", 1, "running"))
    paths = [
        "/v1/triggers",
        f"/v1/triggers/{trigger['id']}",
        "/v1/history",
        "/v1/executions",
        "/v1/stats",
    ]
    paths += [run_path("r", rest) for rest in ("", "/tree", "/nodes/1")]
    held = {path: {"If-None-Match": api.request("GET", path).headers["ETag"]} for path in paths}

    assert {api.request("GET", path, headers=held[path]).status for path in paths} == {304}
    api.update(trigger, enabled=False)
    api.store(run("r"), node("r", 1))
    assert {api.request("GET", path, headers=held[path]).status for path in paths} == {200}


def test_a_bad_body_gets_each_surfaces_error(api):
    bodies = [
        b"{",
        b"[]",
        b"null",
        b"\xff",
        b'{"keys": "k"}',
        b'{"keys": [1]}',
        b"[" * 100_000,
        b"",
    ]
    for body in bodies:
        method = api.request("POST", "/services/dag/commitLog", body)
        rest = api.request("POST", "/v1/commits", body)
        assert (method.status, method.json["code"]) == (400, "BAD_REQUEST"), body
        assert (rest.status, rest.json["detail"]) == (400, method.json["error"])


def test_a_body_past_the_limit_is_refused_with_the_limit(api):
    answer = api.request("POST", "/v1/commits", b" " * (4 * 2**20 + 1))
    assert (answer.status, "4 MiB" in answer.json["detail"]) == (413, True)


def test_a_bad_query_parameter_is_named(api):
    for name, value in [
        ("limit", "0"),
        ("limit", "ten"),
        ("limit", "9" * 5000),
        ("status", "ok"),
        ("cursor", "é"),
        ("cursor", "abcd"),
    ]:
        answer = api.request("GET", "/v1/executions", **{name: value})
        assert (answer.status, answer.json["field"]) == (400, name)


def test_unknown_routes_and_methods_are_errors_of_their_surface(api):
    assert api.request("POST", "/services/dag/runWorkflow").json["code"] == "NOT_FOUND"
    assert api.request("GET", "/v1/nothing").json["status"] == 404
    assert "POST" in api.request("GET", "/v1/commits").headers["Allow"]


@on_sqlite
def test_a_large_answer_is_held_to_the_document_too(api):
    api.store(run("r"), *(node("r", seq) for seq in range(1, 1000)))
    answer = api.request("GET", run_path("r", "/tree"))
    tree = answer.json
    tree["rows"][-1]["seq"] = "last"
    answer.content = json.dumps(tree).encode()
    with pytest.raises(ValidationError, match='"last" is not of type "integer"'):
        check_answer("GET", run_path("r", "/tree"), answer)
