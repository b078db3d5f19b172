"""Pins: what they keep, and how many fit."""

from itertools import count

from tests.support.databases import on_both
from tests.support.entries import node, run, sub
from tests.support.servers import wait_for

_NUMBERS = count()


def traffic(api, runs):
    api.store(*(run(f"t{next(_NUMBERS)}") for _ in range(runs)))


def batch(root, children, status="done"):
    return [
        run(root, status),
        *(run(f"{root}.{n}", parentExecutionId=root) for n in range(children)),
    ]


def kept(api, total):
    wait_for(lambda: len(api.run_ids()) == total)
    return api.run_ids()


def starting(prefix, run_ids):
    return {run_id for run_id in run_ids if run_id.startswith(prefix)}


def test_a_pin_keeps_the_whole_tree_until_it_is_removed(start):
    api = start(max_runs=50)
    api.store(*batch("p", 2))
    pin = api.ok("PUT", "/v1/executions/p.1/pin", reason="Post-mortem")
    assert (pin["by"], pin["reason"]) == ("anonymous", "Post-mortem")
    traffic(api, 197)

    assert starting("p", kept(api, 50)) == {"p", "p.0", "p.1"}
    assert api.get("/v1/executions/p")["derived"]["pin"] == pin
    for pinned, total in ("true", 3), ("false", 47):
        assert api.get("/v1/executions", pinned=pinned, count="true")["totalCount"] == total

    assert api.request("DELETE", "/v1/executions/p/pin").status == 204
    assert "pin" not in api.get("/v1/executions/p")["derived"]
    traffic(api, 100)
    assert not starting("p", kept(api, 50))


def test_pins_take_a_tenth_of_the_cap(start):
    api = start(max_runs=50)
    api.store(*batch("a", 2), *batch("b", 2), *batch("c", 1), node("no-record", 1))

    def status(run_id, **query):
        return api.request("PUT", f"/v1/executions/{run_id}/pin", **query).status

    assert [status(run_id) for run_id in "abca"] == [200, 409, 200, 200]
    assert {status(run_id) for run_id in ("unknown", "no-record", "%00")} == {404}
    assert (status("a", reason="x" * 1001), status("a", reason="\x00")) == (400, 200)


@on_both
def test_a_pin_survives_a_merge_into_a_larger_tree(start):
    api = start(max_runs=50)
    api.store(run("p-alone"))
    pin = api.ok("PUT", "/v1/executions/p-alone/pin")
    api.store(*batch("p", 3))
    api.store(sub("p", 1, "p-alone"))
    traffic(api, 195)
    assert len(starting("p", kept(api, 50))) == 5
    assert api.get("/v1/executions/p.0")["derived"]["pin"] == pin


def test_pinned_trees_that_grow_all_stay_and_leave_half_the_cap_to_the_rest(start):
    api = start(max_runs=50)
    for root in "abc":
        api.store(run(root))
        api.ok("PUT", f"/v1/executions/{root}/pin")
    for root in "abc":
        api.store(*batch(root, 19))
    traffic(api, 40)
    assert len(starting("t", kept(api, 85))) == 25
    assert api.request("PUT", f"/v1/executions/{max(api.run_ids())}/pin").status == 409
