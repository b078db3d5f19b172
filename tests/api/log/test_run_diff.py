"""How one run differs from another."""

from tests.support.callers import run_path
from tests.support.entries import T0, run
from tests.support.timed_runs import in_series, usual_runs

FAILED = {"state": "failed", "error": "boom"}


def diff(api, other=None):
    return api.get(run_path("r", "/diff"), **({"with": other} if other else {}))


def values(answer):
    return [tuple(value.values()) for value in answer["values"]]


def steps(answer):
    return [(step["node"], step["change"]) for step in answer["steps"]]


def with_params(run_id, params):
    start = b'{"id":"%b","workflow":"w","status":"done","startedAt":%d' % (run_id.encode(), T0)
    return f"dag:log:{run_id}:exec", start + b', "params": ' + params.encode() + b" }"


def test_params_compare_as_written_but_for_spacing_escapes_and_order(api):
    long = "x" * 500
    ours = '{"same": {"a":1,"b":"é"}, "id":9007199254740993, "n": 1.0, "on":true, "a b":[1,null]'
    theirs = '{"id":9007199254740992, "n":1 ,"on":1, "a b":[1], "same":{"b":"\\u00e9", "a":1}'
    api.store(
        with_params("r", f'{ours}, "t":"{long}1"}}'),
        with_params("o", f'{theirs}, "t":"{long}2", "z":"\\ud83d"}}'),
    )
    assert values(diff(api, "o")) == [
        ("params.id", "9007199254740993", "9007199254740992"),
        ("params.n", "1.0", "1"),
        ("params.on", "true", "1"),
        ('params["a b"][1]', "null", None),
        ("params.t", f'…{"x" * 20}1"', f'…{"x" * 20}2"'),
        ("params.z", None, '"\\ufffd"'),
    ]


def test_labels_and_the_triggers_revision(api):
    first = api.create()
    second = api.update(first, params={"batch": 2}, reason="Larger")
    for run_id, trigger, release in ("o", first, "v1"), ("r", second, "v2"):
        fired = {"id": trigger["id"], "revision": trigger["revision"]}
        api.store(
            run(run_id, started=T0 + 1000, trigger=fired, labels={"release": release, "shop": "a"})
        )
    answer = diff(api)
    assert values(answer) == [("trigger.revision", "2", "1"), ("labels.release", '"v2"', '"v1"')]
    assert answer["triggerEdit"]["reason"] == "Larger"


def test_steps_line_up_by_kind_through_ids_order_and_retries(api):
    api.store(
        *in_series("o", ("unpack:1", 50), ("charge", 9), ("fetch", 100), ("mail", 5), ("row-1", 1))
    )
    retried = [("charge", 9, FAILED), ("charge", 9, FAILED), ("charge", 9)]
    rows = [("row-8", 1), ("row-9", 1)]
    api.store(*in_series("r", *retried, ("unpack:2", 55), ("fetch", 900), ("audit", 5), *rows))
    answer = diff(api)
    assert steps(answer) == [
        ("charge", "ended"),
        ("audit", "added"),
        ("mail", "missing"),
        ("fetch", "time"),
        ("row-*", "calls"),
    ]
    charge = answer["steps"][0]["run"]
    assert (charge["states"], charge["example"]["seq"]) == ({"failed": 2, "done": 1}, 2)


def test_what_only_follows_from_another_difference_is_left_out(api):
    for run_id, ms in ("o", 100), ("r", 900):
        api.store(*in_series(run_id, ("call", ms, {"childExecutionId": f"{run_id}c"})))
        api.store(*in_series(f"{run_id}c", ("fetch", ms), workflow="child.js"))
    api.store(*in_series("bare", (None, 900)))
    assert [(s["workflow"], s["node"]) for s in diff(api, "o")["steps"]] == [("child.js", "fetch")]
    assert steps(diff(api, "bare")) == [("call", "added")]


def test_the_default_is_the_latest_earlier_run_that_was_ordinary(api):
    api.store(*in_series("r", ("a", 100)), run("elsewhere", workflow="other.js"))
    assert diff(api)["other"] is None
    assert api.request("GET", run_path("r", "/diff"), **{"with": "nobody"}).status == 404
    api.store(
        *usual_runs(("a", 100)),
        *in_series("retried", ("a", 50, FAILED), ("a", 50), started=T0 - 4),
        *in_series("slow", ("a", 900), started=T0 - 3),
        *in_series("failed", ("a", 100), started=T0 - 2, status="failed"),
        *in_series("later", ("a", 100), started=T0 + 1),
    )
    answer = diff(api)
    assert (answer["other"]["id"], answer["values"], answer["steps"]) == ("u1", [], [])


def test_the_answer_is_bounded(api):
    names = [(a + b + "x", 1) for a in "ghijklmn" for b in "ghijklmn"]
    api.store(*in_series("r", *names, params=list(range(999))), run("o", params=[]))
    answer = diff(api, "o")
    assert (len(answer["values"]), len(answer["steps"]), answer["truncated"]) == (50, 50, True)
