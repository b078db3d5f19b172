"""Snoozing problems, and the gauges that alerts read."""

from prometheus_client.parser import text_string_to_metric_families

from domain.errors import UnavailableError
from projections.problems.listing import Problems
from tests.support.databases import on_both
from tests.support.entries import run

HOUR = 3_600_000


def overdue(api, clock, *owners):
    """Make one overdue trigger for each owner, and give the problems' ids."""
    for owner in owners:
        api.create(owner, script=f"{owner}.js", owner=owner, expect={"every": "10m"})
    clock.advance(15)
    return [api.get("/v1/problems", owner=owner)["items"][0]["id"] for owner in owners]


def snooze(api, problem_id, duration="2h", **query):
    return api.request("PUT", f"/v1/problems/{problem_id}/snooze", **{"for": duration}, **query)


def listed(api, **query):
    answer = api.get("/v1/problems", **query)
    return [item["id"] for item in answer["items"]], answer["snoozedCount"]


def gauges(api):
    return {
        family.name.removeprefix("rp_dag_"): [(s.labels, s.value) for s in family.samples]
        for family in text_string_to_metric_families(
            api.request("GET", "/metrics").content.decode()
        )
        if family.name.startswith("rp_dag_problems")
    }


@on_both
def test_a_snooze_takes_one_problem_off_the_list_and_the_gauge_until_it_ends(api, clock):
    billing, stock = overdue(api, clock, "billing", "stock")
    made = snooze(api, billing, reason="Being moved").json
    assert (made["by"], made["reason"]) == ("anonymous", "Being moved")
    assert made["until"] - made["at"] == 2 * HOUR
    assert listed(api) == ([stock], 1)
    assert (listed(api, owner="billing"), listed(api, owner="stock")) == (([], 1), ([stock], 0))
    [shown] = api.get("/v1/problems", snoozed="true")["items"]
    assert (shown["id"], shown["snoozed"]) == (billing, made)
    labels = {"kind": "overdue", "severity": "critical", "owner": "stock", "workflow": "stock.js"}
    assert gauges(api) == {
        "problems": [(labels, 1)],
        "problems_snoozed": [({}, 1)],
        "problems_known": [({}, 1)],
    }

    clock.advance(119)
    assert listed(api) == ([stock], 1)
    clock.advance(1)
    assert listed(api, owner="billing") == ([billing], 0)


@on_both
def test_a_snooze_is_replaced_or_taken_back(api, clock):
    [problem] = overdue(api, clock, "billing")
    snooze(api, problem, "7d", reason="first")
    second = snooze(api, problem, "1h").json
    assert api.get("/v1/problems", snoozed="true")["items"][0]["snoozed"] == second
    for _ in range(2):
        api.ok("DELETE", f"/v1/problems/{problem}/snooze")
        assert listed(api) == ([problem], 0)


def test_a_snooze_covers_a_return_and_can_be_ended_while_the_problem_is_away(api, clock):
    [problem] = overdue(api, clock, "billing")
    snooze(api, problem)
    api.store(run("a", started=clock.now, workflow="billing.js"))
    assert listed(api) == ([], 0)
    clock.advance(15)
    assert listed(api) == ([], 1)

    api.store(run("b", started=clock.now, workflow="billing.js"))
    assert snooze(api, problem).status == 404
    api.ok("DELETE", f"/v1/problems/{problem}/snooze")
    clock.advance(15)
    assert listed(api) == ([problem], 0)


@on_both
def test_snoozes_that_have_ended_do_not_pile_up(api, clock, sql):
    ended, held, new = overdue(api, clock, "a", "b", "c")
    snooze(api, ended, "1h")
    snooze(api, held, "3h")
    clock.advance(hours=2)
    snooze(api, new)
    assert set(sql("SELECT problem_id FROM snoozes")) == {(held,), (new,)}


@on_both
def test_bad_input_is_refused_and_snoozes_nothing(api, clock):
    [problem] = overdue(api, clock, "billing")
    for duration in ("", "0s", "soon", "31d"):
        refusal = snooze(api, problem, duration)
        assert (refusal.status, refusal.json["field"]) == (400, "for"), duration
    assert snooze(api, problem, reason="x" * 1001).json["field"] == "reason"
    for unknown in ("0" * 16, "%00"):
        assert snooze(api, unknown).status == 404
        assert api.request("DELETE", f"/v1/problems/{unknown}/snooze").status == 404
    assert listed(api) == ([problem], 0)


def test_a_scrape_says_when_the_list_could_not_be_worked_out(api, monkeypatch):
    def time_out(self):
        raise UnavailableError("database", "It took too long")

    assert gauges(api)["problems_known"] == [({}, 1)]
    monkeypatch.setattr(Problems, "all", time_out)
    assert gauges(api) == {"problems_known": [({}, 0)]}


def test_a_muted_error_is_in_no_series(api, clock):
    api.store(*(run(f"r{n}", "failed", clock.now - n * 60_000, error="boom") for n in range(1, 30)))
    assert gauges(api)["problems"]
    [group] = api.get("/v1/errors")["items"]
    api.ok("PUT", f"/v1/errors/{group['id']}/mute", **{"for": "2h"})
    assert gauges(api)["problems"] == []
