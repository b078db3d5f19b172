import json
import re
import time

import falcon.inspect
import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from infra.tokens import Tokens
from tests.support.cli import Cli
from tests.support.entries import T0, run

SECRET = "s" * 64
SECURED = {"ACCESS_JWT_SECRET": SECRET}
OPEN_ROUTES = {
    "/",
    "/console/x",
    "/console/x/x",
    "/healthz",
    "/readyz",
    "/openapi.json",
    "/services/dag/listAvailableWorkflows",
}
EDITS = {
    "POST /v1/triggers",
    "PATCH /v1/triggers/x",
    "DELETE /v1/triggers/x",
    "POST /v1/triggers/apply",
    "POST /v1/triggers/restore",
}
EDITS |= {f"POST /services/dag/{verb}Trigger" for verb in ("create", "update", "delete")}
EDITS |= {"DELETE /v1/executions", "DELETE /v1/executions/x", "POST /v1/erasures"}
EDITS |= {"PUT /v1/executions/x/pin", "DELETE /v1/executions/x/pin"}
EDITS |= {
    f"{verb} /v1/errors/x/{mark}" for verb in ("PUT", "DELETE") for mark in ("resolution", "mute")
}
EDITS |= {"PUT /v1/problems/x/snooze", "DELETE /v1/problems/x/snooze"}
COMMITS = {"POST /v1/commits", "POST /services/dag/commitLog", "PUT /v1/runtimes/x"}
FORGET = {"DELETE /v1/runtimes/x"}
HISTORY = {f"GET /v1/history{rest}" for rest in ("", "/diff", "/export", "/verification")}
HISTORY |= {"GET /v1/actions"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def role(name, subject="someone"):
    return bearer(Tokens(SECURED, None).mint(name, subject, 600))


def signed(key=SECRET, algorithm="HS256", kid=None, **claims):
    claims = {"sub": "someone", "exp": time.time() + 600, "perm": ["*/*"]} | claims
    present = {name: value for name, value in claims.items() if value is not None}
    return bearer(jwt.encode(present, key, algorithm, {"kid": kid} if kid else None))


def answers(api, headers):
    """The answer of every route and verb that the application has, but HEAD, which has no body."""
    calls = [
        (method.method, re.sub(r"\{\w+\}", "x", route.path))
        for route in falcon.inspect.inspect_routes(api.app)
        for method in route.methods
        if not method.internal and method.method != "HEAD"
    ]
    return {f"{verb} {path}": api.request(verb, path, headers=headers) for verb, path in calls}


def forbidden(api, headers):
    return {call for call, answer in answers(api, headers).items() if answer.status == 403}


def test_every_route_is_closed_unless_it_is_known_to_be_open(start):
    api = start(SECURED)
    for headers, status, code in [
        ({}, 401, "UNAUTHORIZED_MISSING_TOKEN"),
        (bearer("nonsense"), 401, "UNAUTHORIZED_INVALID_TOKEN"),
        (signed(perm=["other/*"]), 403, "FORBIDDEN_PERMISSION"),
    ]:
        for call, answer in answers(api, headers).items():
            if call.split()[1] in OPEN_ROUTES:
                assert answer.status != status
            else:
                assert (answer.status, answer.json["code"]) == (status, code), call
            if call.startswith("GET "):
                assert api.request("HEAD", call[4:], headers=headers).status == answer.status, call


def test_each_role_can_do_its_job_and_no_more(start):
    api = start(SECURED)
    assert forbidden(api, role("operator")) == COMMITS
    assert forbidden(api, role("auditor")) == COMMITS | EDITS | FORGET
    assert forbidden(api, role("viewer")) == COMMITS | EDITS | FORGET | HISTORY
    closed_to_runtimes = forbidden(api, role("runtime"))
    assert closed_to_runtimes > EDITS | HISTORY | {"GET /v1/executions"}
    assert not closed_to_runtimes & {
        *COMMITS,
        *FORGET,
        "GET /v1/triggers",
        "POST /services/dag/activeTriggers",
    }


def test_a_deployer_applies_and_waits_and_reaches_no_run(start):
    api = start(SECURED)
    api.headers = role("deployer")
    api.create("old")
    api.ok("POST", "/v1/triggers/apply", [{"name": "a", "topic": "t", "script": "s"}], prune="true")
    assert api.get("/v1/runtimes")["revision"] == 3
    allowed = answers(api, api.headers).keys() - forbidden(api, api.headers)
    others = {call for call in allowed if not re.search("trigger|runtime|workflow", call.lower())}
    assert {call.split()[1] for call in others} <= OPEN_ROUTES | {"/v1/me", "/v1/times"}
    assert not allowed & (COMMITS | {"GET /v1/stats/triggers", "GET /v1/stats/workflows"})


def test_a_viewer_sees_no_history_by_any_other_door(start):
    api = start(SECURED)
    api.headers = signed()
    api.delete(trigger := api.create(topic="t"))
    api.store(run("r", started=T0 + 1000, trigger={"id": trigger["id"], "revision": 1}))

    api.headers = role("viewer")
    for query in ({"revision": 1}, {"at": "now"}, {"deleted": "true"}):
        assert api.request("GET", "/v1/triggers", **query).status == 403
    assert api.request("GET", "/v1/triggers/match", topic="t", revision=1).status == 403
    assert api.get("/v1/triggers/match", topic="t")["misses"] == []
    assert "triggerEdit" not in api.get("/v1/executions/r")["derived"]


def test_a_problem_quotes_an_error_only_to_those_who_may_read_trees(start):
    api = start(SECURED)
    api.headers = signed()
    api.store(run("r", "failed", error="Card declined"))
    assert "declined" in api.get("/v1/problems")["items"][0]["message"]
    api.headers = signed(perm=["dag/stats(r)"])
    assert "declined" not in api.get("/v1/problems")["items"][0]["message"]


def test_apply_and_restore_need_the_rights_of_their_edits(start):
    api = start(SECURED)
    api.headers = signed(perm=["dag/createTrigger(w)", "dag/listTriggerHistory(r)"])
    api.ok("POST", "/v1/triggers/apply", [{"name": "a", "topic": "t", "script": "s"}])
    assert (
        "deleteTrigger"
        in api.request("POST", "/v1/triggers/apply", [], prune="true").json["detail"]
    )
    assert "deleteTrigger" in api.request("POST", "/v1/triggers/restore", to=0).json["detail"]
    assert api.get("/v1/history")["revision"] == 1


def test_pinning_and_erasing_each_need_their_own_grant(start):
    api = start(SECURED)
    pins = {"PUT /v1/executions/x/pin", "DELETE /v1/executions/x/pin"}
    erase = {"DELETE /v1/executions", "DELETE /v1/executions/x", "POST /v1/erasures"}
    trigger_editor = ["dag/*(r)", "dag/executionTree", "dag/deleteTrigger", "dag/updateTrigger"]
    for perm, closed in [
        (trigger_editor, pins | erase),
        (["dag/pinExecution(w)"], erase),
        (["dag/eraseExecution(w)", "dag/listExecutions(r)"], pins),
        (["dag/*(w)"], {"DELETE /v1/executions"}),  # Its filters read runs.
    ]:
        assert forbidden(api, signed(perm=perm)) & (pins | erase) == closed, perm


def test_a_token_that_edits_triggers_can_forget_a_runtime(start):
    edits = [f"dag/{verb}Trigger(w)" for verb in ("create", "update", "delete")]
    closed = forbidden(start(SECURED), signed(perm=["dag/listTriggers(r)", *edits]))
    assert not closed & {*FORGET, "GET /v1/runtimes"}


def test_the_actor_comes_from_the_token_that_the_cli_mints(start):
    api = start(SECURED)
    token = Cli("", **SECURED)("token", "--role", "operator", "--subject", "on-call").strip()
    api.headers = bearer(token) | {"X-Actor": "forged"}
    api.ok("POST", "/v1/triggers", {"name": "a", "topic": "t", "script": "s"}, actor="forged")
    assert api.get("/v1/history")["items"][0]["actor"] == "on-call"
    assert "ACCESS_JWT_SECRET" in Cli("").fails("token", "--role", "viewer", "--subject", "x")


def test_only_a_sound_token_gets_in(start):
    private = {
        "EdDSA": ed25519.Ed25519PrivateKey.generate(),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
        "RS256": rsa.generate_private_key(65537, 2048),
    }
    keys = [
        jwt.get_algorithm_by_name(alg).to_jwk(key.public_key(), True) | {"kid": alg}
        for alg, key in private.items()
    ]
    settings = {
        "ACCESS_JWT_PUBLIC_JWKS": json.dumps({"keys": keys}),
        "ACCESS_JWT_ISSUER": "i",
        "ACCESS_JWT_AUDIENCE": "a",
    }
    api = start(SECURED | settings, scope="tenant")

    def status(*signing, **claims):
        token = signed(*signing, **{"iss": "i", "aud": "a", "scope": "tenant"} | claims)
        return api.request("GET", "/v1/stats", headers=token).status

    assert {status(), *(status(key, alg, alg) for alg, key in private.items())} == {200}
    assert {
        status(exp=time.time() - 1),
        status(exp=None),
        status(sub=None),
        status(sub=" "),
        status(iss="other"),
        status(aud=None),
        status(scope="other"),
        status(None, "none"),
        status("x" * 64),
        status(SECRET, "HS512"),
        status(private["ES256"], "ES256", "RS256"),
        status(private["RS256"], "PS256", "RS256"),
        status(ed25519.Ed25519PrivateKey.generate(), "EdDSA", "EdDSA"),
    } == {401}


def test_a_token_that_was_accepted_still_expires(start, monkeypatch):
    api, token, later = start(SECURED), signed(), time.time() + 601
    assert api.request("GET", "/v1/stats", headers=token).status == 200
    monkeypatch.setattr(time, "time", lambda: later)
    assert api.request("GET", "/v1/stats", headers=token).status == 401


def test_without_a_key_another_sites_page_is_refused(start):
    api = start(cors_origins="https://ops.example.com/")
    for headers, status in [
        ({"Origin": "http://localhost"}, 200),
        ({"Origin": "https://ops.example.com"}, 200),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example.com"}, 403),
        ({"Host": "[::1]:8470"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
    ]:
        assert api.request("POST", "/services/dag/stats", headers=headers).status == status, headers


def test_cors_allows_only_the_listed_origins(start):
    api = start(SECURED, cors_origins="https://ops.example.com")
    for origin, allowed in [
        ("https://ops.example.com", "https://ops.example.com"),
        ("https://x.example.com", None),
    ]:
        preflight = {"Origin": origin, "Access-Control-Request-Method": "PATCH"}
        answer = api.request("OPTIONS", "/v1/triggers/x", headers=preflight)
        assert answer.headers.get("Access-Control-Allow-Origin") == allowed
