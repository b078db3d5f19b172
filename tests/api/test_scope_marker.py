"""One team's token calls everything in the OpenAPI document, and never sees another team's text.

A new route or parameter joins by itself. If it needs a value that is not known here, the test
fails until `candidates` or `bodies` gives one.
"""

from itertools import product
from pprint import pformat
from urllib.parse import quote

import pytest

from api.routes.methods import METHODS
from tests.api.test_access import SECURED, signed
from tests.support.callers import InProcess, run_path
from tests.support.entries import T0, node, run, sub
from tests.support.openapi import DOCUMENT

MARKER = "zebrafish"
SEARCH = MARKER[:5]  # An answer may repeat what was asked, so a search gives only the start.

OURS = "shop/order.js"
THEIRS = "billing/charge.js"  # Its name is visible, since a trigger and our own runs lead to it.
HIDDEN = f"billing/{MARKER}.js"

OUR_RUNS = ["our-parent", "our-child", "our-publisher", "our-listener", "reused", "abandoned"]
THEIR_RUNS = ["their-child", "their-parent", "their-listener", "taken"]
THEIR_RUNS += [f"{MARKER}-{name}" for name in ("alone", "silent", "stray", "erased")]

# Where the team that owns the marker must see it. This shows that the calls reach the data.
SHOWING = {
    *(f"GET /v1/executions/{{id}}{rest}" for rest in ("", "/event", "/nodes/{seq}", "/export")),
    *(f"GET /v1/executions/{{id}}/{rest}" for rest in ("tree", "why", "time", "diff")),
    *(f"GET /v1/{path}" for path in ("executions", "errors", "problems", "history", "triggers")),
    *(f"GET /v1/stats{rest}" for rest in ("", "/workflows", "/steps")),
    *(f"POST /services/dag/{name}" for name in ("listExecutions", "executionTree", "stats")),
    *(f"POST /services/dag/{name}" for name in ("listTriggers", "activeTriggers")),
    "GET /v1/actions",
    "GET /metrics",
}


def text():
    line = {"at": T0, "message": MARKER, "logger": MARKER, "fields": {MARKER: MARKER}}
    return {"error": f"{MARKER} broke", "stack": MARKER, "logs": [line], MARKER: MARKER}


def their_run(run_id, workflow=THEIRS, status="failed", publisher=None, started=T0, **fields):
    cause = {"topic": f"{SEARCH}.{MARKER}", "id": MARKER, "stream": MARKER}
    marked = text() | {
        "params": {MARKER: MARKER},
        "labels": {SEARCH: SEARCH, MARKER: MARKER, "release": MARKER},
        "cause": cause | {"executionId": publisher or MARKER},
        "event": {"headers": {MARKER: MARKER}, "data": MARKER},
    }
    return [
        run(run_id, status, started, workflow=workflow, **marked | fields),
        *their_nodes(run_id, started),
    ]


def their_nodes(run_id, started=T0):
    marked = text() | {"node": MARKER, "input": MARKER, "result": MARKER}
    return [
        node(run_id, seq, state, started, **marked) for seq, state in ((1, "done"), (2, "failed"))
    ]


def team(api, name):
    caller = InProcess(api.app, api.cache)
    caller.headers = signed(sub=name, workflows=[f"{name}/*"], owners=[name])
    return caller


@pytest.fixture
def api(start, clock):
    api = start(SECURED)
    api.headers = signed()
    billing, later = team(api, "billing"), T0 + 9000
    fields = {"owner": "billing", "params": {MARKER: MARKER}, "reason": MARKER}
    trigger = billing.create("Charge", "order.paid", THEIRS, **fields)
    billing.update(trigger, MARKER, params={MARKER: [MARKER]})
    billing.delete(billing.create("Refund", "order.paid", THEIRS, **fields))
    team(api, "shop").create("Order", "order.paid", OURS, owner="shop")
    fired = {"trigger": {"id": trigger["id"], "revision": 2}}
    api.store(
        *(entry for n in range(5) for entry in their_run(f"{MARKER}-{n}", HIDDEN)),
        *their_run(f"{MARKER}-alone", HIDDEN, **fired),
        *their_run(f"{MARKER}-silent", HIDDEN, "running"),
        *their_run(f"{MARKER}-erased", HIDDEN),
        *their_nodes(f"{MARKER}-stray"),
        run("our-parent", "failed", workflow=OURS),
        sub("our-parent", 1, "their-child", "failed", endedAt=T0 + 500),
        sub("our-parent", 2, "recordless"),
        *their_nodes("recordless"),
        *their_run("their-child", parentExecutionId="our-parent"),
        sub("their-child", 3, f"{MARKER}-below", node=MARKER),
        *their_run(f"{MARKER}-below", HIDDEN, parentExecutionId="their-child"),
        *their_run("their-parent", **fired),
        sub("their-parent", 3, "our-child", node=MARKER),
        run("our-child", "failed", workflow=OURS, parentExecutionId="their-parent", error="ours"),
        run("our-publisher", workflow=OURS),
        *their_run("their-listener", publisher="our-publisher", **fired),
        run("our-listener", workflow=OURS, cause={"topic": "a", "executionId": "their-listener"}),
        *their_run("reused", HIDDEN),
        *their_run("abandoned", HIDDEN, "running"),
        run("taken", "failed", workflow=OURS, error="ours"),
    )
    for run_id in "reused", "abandoned":
        api.store(run(run_id, started=later, workflow=OURS), node(run_id, 1, started=later))
    api.store(*their_run("taken", HIDDEN, started=later))
    clock.advance(hours=1)
    billing.ok("DELETE", run_path(f"{MARKER}-erased"), reason=MARKER)
    for run_id in f"{MARKER}-alone", "their-child":
        api.ok("PUT", run_path(run_id, "/pin"), reason=MARKER)
    for group in billing.get("/v1/errors")["items"]:
        if group["workflow"] == THEIRS:
            api.ok("PUT", f"/v1/errors/{group['id']}/mute", reason=MARKER, **{"for": "1h"})
    problem = next(p for p in billing.get("/v1/problems")["items"] if HIDDEN in str(p))
    api.ok("PUT", f"/v1/problems/{problem['id']}/snooze", reason=MARKER, **{"for": "1h"})
    return api


def candidates(api):
    """Values for each parameter, by its name. An id's depend on what comes before it."""

    def ids(path, **query):
        return [item["id"] for item in api.get(path, **query)["items"]]

    runs, groups = OUR_RUNS + THEIR_RUNS, ids("/v1/errors")
    triggers = ids("/v1/triggers") + ids("/v1/triggers", deleted="true")
    return {
        "executions/id": runs,
        "triggers/id": triggers,
        "errors/id": groups,
        "problems/id": ids("/v1/problems") + ids("/v1/problems", snoozed="true"),
        **{name: ["main.js"] for name in ("name", "file")},
        "with": runs[::3],
        "causedBy": runs[::3],
        **{name: [SEARCH] for name in ("q", "error", "find")},
        **{name: [1] for name in ("from", "to", "revision", "earlier")},
        "seq": [1, 2],
        "workflow": [OURS, THEIRS, HIDDEN],
        "trigger": triggers,
        "errorGroup": groups,
        "label": [f"{SEARCH}={SEARCH}"],
        "topic": ["order.paid", f"{SEARCH}.*"],
        "owner": ["billing"],
        "actor": ["billing"],
        "for": ["1h"],
    }


def bodies(known):
    """Each route that takes a body is sent all of these."""
    trigger = {"name": "Charge", "topic": "order.paid", "script": THEIRS, "owner": "billing"}
    triggers = known["triggers/id"]
    return [
        {},
        trigger,
        {"revision": 1},
        {"keys": []},
        {"filter": {"workflow": {"contains": SEARCH}}},
        {"owner": "billing", "triggers": [trigger]},
        {"owner": "shop", "triggers": [trigger | {"id": triggers[0], "owner": "shop"}]},
        {"items": [{"id": run_id, "runs": None, "pinned": True} for run_id in THEIR_RUNS]},
        *({"objectType": f"dag.{kind}"} for kind in ("execution", "trigger", "workflow")),
        *({"id": i, "updates": {"enabled": False}} for i in known["executions/id"] + triggers),
    ]


def values_of(parameter, known):
    schema = parameter["schema"].get("items", parameter["schema"])
    if schema.get("type") == "boolean":
        return ["false" if schema.get("default") else "true"]
    return schema.get("enum") or known.get(parameter["name"], [])


def requests(template, verb, known):
    """Every path, with the required parameters, and then with each other parameter in turn."""
    operation = DOCUMENT["paths"][template][verb.lower()]
    parts = template.split("/")
    choices = [
        known.get(f"{before}/{part[1:-1]}") or known[part[1:-1]] if "{" in part else [part]
        for before, part in zip(["", *parts], parts, strict=False)
    ]
    named = [p for p in operation.get("parameters", ()) if p.get("in") == "query"]
    required = {p["name"]: values_of(p, known)[0] for p in named if p.get("required")}
    queries = [{}, *({p["name"]: value} for p in named for value in values_of(p, known))]
    if "q" in [p["name"] for p in named]:
        queries += [{"q": SEARCH, "in": "nodes"}, {"q": SEARCH, "dryRun": "true"}]
    sent = bodies(known) if "requestBody" in operation else [None]
    for path in product(*choices):
        path = "/".join(quote(str(part), safe="") for part in path)
        # A tree's body only repeats its parameters, so the two need not be combined.
        pairs = product([{}], queries) if template.endswith("/tree") else product(sent, queries)
        yield from ((path, body, required | query) for body, query in pairs)


def answers(caller, known, wanted=None):
    """(operation, request, status, the answer's text), with the verbs that may destroy last."""
    for verb, template in product(["GET", "POST", "PUT", "PATCH", "DELETE"], DOCUMENT["paths"]):
        name = f"{verb} {template}"
        if verb.lower() in DOCUMENT["paths"][template] and (wanted is None or name in wanted):
            for path, body, query in requests(template, verb, known):
                answer = caller.request(verb, path, body, **query)
                said = f"{dict(answer.headers)} {answer.content.decode(errors='replace')}"
                asked = [*path.split("/"), *query.values(), (body or {}).get("id")]
                for value in asked:
                    said = said.replace(value, "") if MARKER in str(value) else said
                yield name, (path, body, query), answer.status, said.lower()


def test_no_answer_holds_another_teams_text(api):
    known, billing = candidates(api), team(api, "billing")
    # The owner goes first, so that whatever the service caches holds the marker.
    shown = {name for name, *_, said in answers(billing, known, SHOWING) if MARKER in said}
    assert shown == SHOWING
    before = billing.run_ids(), billing.get("/v1/triggers", owner="billing")["items"]

    leaks, understood = {}, set()
    for name, request, status, said in answers(team(api, "shop"), known):
        assert status < 500 or name == "GET /readyz", (name, request)
        if status != 400:
            understood.add(name)
        if (at := said.find(MARKER)) >= 0:
            leaks.setdefault(name, (request, said[max(at - 150, 0) : at + 50]))
    assert not leaks, pformat(leaks, width=400)
    assert understood == {
        f"{verb.upper()} {template}"
        for template, operations in DOCUMENT["paths"].items()
        for verb in operations.keys() - {"parameters"}
    }
    assert {f"POST /services/dag/{name}" for name in METHODS} <= understood
    assert (billing.run_ids(), billing.get("/v1/triggers", owner="billing")["items"]) == before


def test_no_search_confirms_another_teams_text(api):
    billing, shop = team(api, "billing"), team(api, "shop")
    searches = [{name: SEARCH} for name in ("q", "error")] + [{"q": SEARCH, "in": "nodes"}]
    searches += [{"label": f"{SEARCH}={SEARCH}"}, {"topic": f"{SEARCH}.*"}, {"workflow": HIDDEN}]
    searches += [{"errorGroup": group["id"]} for group in billing.get("/v1/errors")["items"]]
    for search in searches:
        assert billing.get("/v1/executions", **search)["items"], search
        page = shop.get("/v1/executions", count="true", **search)
        assert not any(map(page.get, ("items", "totalCount", "withoutRecord"))), search
    for run_id in OUR_RUNS:
        assert shop.get(run_path(run_id, "/tree"), find=SEARCH)["rows"] == []
    for run_id in THEIR_RUNS:
        answer, unknown = (shop.request("GET", run_path(i)) for i in (run_id, "unknown"))
        assert answer.status == 404
        assert answer.json["detail"].replace(run_id, "unknown") == unknown.json["detail"]
