"""What is on screen follows the facts, says what failed, and stays in view."""

import re
import time

import pytest
from playwright.sync_api import expect

from infra.tokens import Tokens
from tests.conftest import CATALOGUE
from tests.console.test_runs import HOUR, ids, set_zone, type_into
from tests.support.browser import expire_token_at_next_click, hold, selected
from tests.support.entries import T0, node, run, sub

SECOND_HALF_PAST_TWO = 1_792_891_800_123  # In Berlin, on the night that the clocks go back.


@pytest.mark.parametrize("moment", [T0 + 123, SECOND_HALF_PAST_TWO])
def test_a_time_as_shown_means_its_instant_when_pasted(api, page, moment):
    api.store(*(run(f"at{step}", started=moment + step) for step in (-1, 0, 1)))
    set_zone(page, "Europe/Berlin")
    page.goto(f"{api.url}/#/runs")
    shown = page.locator("[data-key=at0] time").inner_text()
    page.get_by_label("Period").select_option("From and to…")
    type_into(page, "From", shown)
    type_into(page, "To", shown)
    expect(ids(page)).to_have_text(["at0"])


def test_nothing_that_a_stronger_token_saw_stays(serve, page):
    page.expected = ["401", "403"]
    secured = CATALOGUE | {"ACCESS_JWT_SECRET": "s" * 32}
    api, tokens = serve(secured, workers=2), Tokens(secured, None)
    api.headers = {"Authorization": f"Bearer {tokens.mint('runtime', 'worker', 600)}"}
    api.store(run("r", params="a secret"))
    page.goto(f"{api.url}/#/runs/r")
    type_into(page, "Token", tokens.mint("operator", "strong", 600))
    expect(page.get_by_role("main")).to_contain_text("a secret")
    expire_token_at_next_click(page)
    page.get_by_role("button", name="Run details").click()
    type_into(page, "Token", tokens.mint("runtime", "weak", 600))
    expect(page.get_by_role("main")).to_contain_text("Not allowed")
    expect(page.get_by_role("main")).not_to_contain_text("a secret")


def test_a_search_in_nodes_follows_erasures_and_new_runs(api, page):
    page.expected = ["410"]
    api.store(run("old"), node("old", 1, result="needle"))
    page.goto(f"{api.url}/#/runs?q=needle&in=nodes")
    expect(ids(page)).to_have_text(["old"])
    api.ok("DELETE", "/v1/executions/old")
    api.store(run("new"), node("new", 1, result="needle"))
    expect(ids(page)).to_have_text(["new"])


def test_errors_are_sentences_and_an_outage_is_seen_from_the_foot_of_the_page(api, page):
    page.expected = ["503"]
    error = {"name": "TypeError", "message": "no id", "stack": "at x"}
    api.store(*(run(f"r{n}", "failed", error=error) for n in range(50)))
    page.goto(f"{api.url}/#/runs")
    expect(page.locator("tbody td").last).to_have_text("TypeError: no id")
    page.locator("tbody tr").last.scroll_into_view_if_needed()
    proxys = {"content_type": "application/problem+json", "body": '{"detail":{"upstream":0}}'}
    page.route("**/v1/**", lambda route: route.fulfill(status=503, **proxys))
    expect(page.get_by_text("The server answered 503. Showing")).to_be_in_viewport()


def test_a_list_of_failures_says_why_it_is_longer_and_fits_a_phone(api, page):
    api.store(run("a", "failed", error="boom"), run("b", "failed", cancelled=True))
    page.set_viewport_size({"width": 390, "height": 1600})
    page.goto(f"{api.url}/#/runs?status=failed")
    expect(page.locator(".legend")).to_contain_text("1 failed")
    expect(page.get_by_text("2 runs match, 1 of them cancelled")).to_be_visible()
    expect(page.get_by_text("boom")).to_be_in_viewport(ratio=1)


def test_a_chart_of_hours_names_each_day(api, page):
    api.store(run("r", started=int(time.time() * 1000) - HOUR))
    page.goto(f"{api.url}/#/runs?since=47h")
    expect(page.get_by_role("heading", name="Runs per hour")).to_be_visible()
    expect(page.locator(".ticks")).to_contain_text(re.compile(r"[A-Z][a-z]{2} \d+12:00[A-Z]"))


def test_a_childs_own_stack_its_roots_cause_and_a_lost_childs_id_are_shown(api, page):
    api.store(run("r", "failed", error="boom", cause={"topic": "order.paid"}), sub("r", 1, "gone"))
    api.store(sub("r", 2, "c", "failed", error="boom"))
    api.store(run("c", "failed", parentExecutionId="r", error="boom", stack="at setUp()"))
    page.goto(f"{api.url}/#/runs/r")
    expect(page.locator(".inspector")).to_contain_text("at setUp()")
    page.locator(".holes").get_by_role("button", name="Show").click()
    expect(page.locator(".inspector")).to_contain_text("Child rungone")
    page.goto(f"{api.url}/#/runs/c")
    expect(page.locator(".run-header")).to_contain_text("Its root was caused by order.paid")


def test_the_selection_stays_current_and_in_view(api, page):
    api.store(run("r", "running"), *(node("r", seq) for seq in range(1, 60)))
    api.store(node("r", 60, "running"))
    page.goto(f"{api.url}/#/runs/r?node=r:60")
    expect(selected(page)).to_be_in_viewport()
    api.store(node("r", 60, "failed", error="boom"), run("r", "failed", error="boom"))
    expect(page.locator(".inspector")).to_contain_text("boom")
    expect(page.locator(".cause")).to_be_visible()
    expect(selected(page)).to_be_in_viewport(ratio=0.9)
    page.set_viewport_size({"width": 420, "height": 600})
    expect(selected(page)).to_be_in_viewport(ratio=0.9)


def test_an_export_shows_that_it_is_under_way(api, page):
    api.store(run("r"), node("r", 1))
    page.goto(f"{api.url}/#/runs/r")
    held = hold(page, "**/export*")
    page.get_by_role("button", name="Export JSON").click()
    expect(page.locator("#downloads")).to_contain_text("Exporting r.json")
    with page.expect_download() as download:
        held().continue_()
    assert b'"step-1"' in download.value.path().read_bytes()
    expect(page.locator("#downloads")).to_be_empty()
