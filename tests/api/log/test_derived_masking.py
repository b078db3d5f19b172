"""What rp-dag derives from another runtime's entries is masked. The entries are not."""

import pytest

from tests.support.callers import SCRIPT, run_path
from tests.support.entries import node, run

SECRET = "swordfishes"  # Letters alone, which a pattern would otherwise keep.
MASK = "<redacted>"


def preview_of(api, **fields):
    api.store(run("r", **fields))
    [item] = api.get("/v1/executions", payloads="false")["items"]
    return item["derived"]["preview"]


def test_a_preview_is_masked_and_the_entry_is_served_as_it_came(api):
    params = {"user": "ann", "password": SECRET}
    assert preview_of(api, params=params) == {"user": "ann", "password": MASK}
    assert api.get(run_path("r"))["params"] == params


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": {"api_key": SECRET}},
        {"params": {"env": [{"value": SECRET, "name": "DB_PASSWORD"}]}},
        # A preview shows the two ends of a long text, and the name is in neither.
        {"params": {"note": f"{'a ' * 50}password={'x' * 70}{SECRET}"}},
        {"params": {"password": SECRET, "rows": [{"text": "b" * 9000}] * 100}},
    ],
)
def test_a_value_is_masked_in_its_context_and_before_it_is_cut(api, fields):
    shown = str(preview_of(api, **fields))
    assert (SECRET in shown, MASK in shown) == (False, True)


def test_patterns_steps_releases_sentences_and_metrics_are_masked(api, clock):
    workflow, name = f"sync.js?token={SECRET}", f"login password={SECRET}"
    errors = [f"sshpass -p {SECRET} ssh failed", {"code": "denied", "password": SECRET}]
    for n, error in enumerate(errors):
        own = {"started": int(clock()) - 1000, "error": error}
        labels = {"release": f"v1 password={SECRET}"}
        api.store(
            run(f"r{n}", "failed", workflow=workflow, labels=labels, **own),
            node(f"r{n}", 1, "failed", node=name, **own),
        )
    groups = api.get("/v1/errors")["items"]
    assert {group["pattern"] for group in groups} == {
        "sshpass -p <*> ssh failed",
        "denied: denied <*>",
    }
    kind = f"login password={MASK}"
    assert {group["node"] for group in groups} == {kind}
    assert groups[0]["releases"] == [{"release": f"v1 password={MASK}", "count": 1}]
    assert [s["node"] for s in api.get("/v1/stats/steps", workflow=workflow)["items"]] == [kind]
    assert kind in [share["node"] for share in api.get(run_path("r0", "/time"))["items"]]
    messages = " ".join(problem["message"] for problem in api.get("/v1/problems")["items"])
    metrics = api.request("GET", "/metrics").content.decode()
    for text in (messages, metrics):
        assert (SECRET in text, f"sync.js?token={MASK}" in text) == (False, True)


def test_a_step_with_a_secret_in_its_name_still_has_its_usual_time(api):
    for n in range(12):
        api.store(run(f"r{n}"), node(f"r{n}", 1, node=f"login password={SECRET}{'abc'[n % 3]}"))
    api.get("/v1/stats/workflows")  # This waits for the projector.
    shares = {share["node"]: share for share in api.get(run_path("r0", "/time"))["items"]}
    assert shares[f"login password={MASK}"]["usualCallMs"] == pytest.approx(10, rel=0.1)


def test_a_diff_says_that_secrets_differ_and_shows_neither(api):
    for run_id in "ab":
        secret = SECRET + run_id
        params = {
            "db": {"password": secret},
            "env": [{"value": secret, "name": "API_KEY"}],
            "args": ["deploy", "--password", secret],
            "long": f"{'a ' * 50_000}password={secret} {run_id}",
            "only": {"token": secret} if run_id == "a" else None,
            "plain": run_id,
        }
        api.store(run(run_id, params=params))
    answer = api.get(run_path("a", "/diff"), **{"with": "b"})
    assert SECRET not in str(answer)
    values = {value["field"]: (value["run"], value["other"]) for value in answer["values"]}
    assert values["params.db.password"] == (f'"{MASK}"', f'"{MASK}"')
    assert values["params.plain"] == ('"a"', '"b"')
    assert values["params.long"][0].endswith(f'{MASK} a"')
    assert len(values) == len(params)


def test_a_runtimes_errors_are_masked_before_they_are_cut(api):
    trigger = api.create()
    error = f"{'x' * 230} amqp://app:{SECRET * 3}@bus"
    failed = {trigger["id"]: {"count": 1, "error": error, "lastAt": 1}}
    report = {"revision": 1, "failedFirings": failed, "streamError": f"password={SECRET}"}
    api.ok("PUT", "/v1/runtimes/a", report)
    [listed] = api.get("/v1/runtimes")["items"]
    assert (SECRET in str(listed), listed["streamError"]) == (False, f"password={MASK}")
    assert not listed.get("truncated")


def test_a_secret_in_any_reason_is_refused(api):
    api.store(run("r", "failed", error="boom"))
    trigger, [group] = api.create(), api.get("/v1/errors")["items"]
    fields = {"name": "New", "topic": "a.b", "script": SCRIPT}
    for method, path, body, query in (
        ("POST", "/v1/triggers", fields, {}),
        ("DELETE", f"/v1/triggers/{trigger['id']}", None, {}),
        ("PUT", run_path("r", "/pin"), None, {}),
        ("DELETE", run_path("r"), None, {}),
        ("PUT", f"/v1/errors/{group['id']}/resolution", None, {}),
        ("PUT", f"/v1/errors/{group['id']}/mute", None, {"for": "1h"}),
        ("PUT", "/v1/problems/any/snooze", None, {"for": "1h"}),
    ):
        answer = api.request(method, path, body, reason="db password=hunter2xyz", **query)
        assert answer.status == 400, path
        assert answer.json["detail"].startswith("reason holds a secret")
        assert b"hunter2" not in answer.content
    api.ok("PUT", run_path("r", "/pin"), reason="The password was rotated: see ticket 4711")
