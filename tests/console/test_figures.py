"""A figure agrees with the list that it leads to, or says why it does not."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.console.test_runs import HOUR, ids, type_into
from tests.support.browser import check_accessibility
from tests.support.entries import node, run

MINUTE = 60_000


@pytest.fixture
def hour():
    """The start of an hour that is well past."""
    return (int(time.time() * 1000) // HOUR - 3) * HOUR


def test_every_page_counts_and_lists_the_same_failures(api, page, hour):
    api.store(*(run(n, "failed", hour, error="boom") for n in ("bad", "retried", "trying")))
    api.store(run("retried", started=hour + 5000), run("trying", "running", hour + 4000))
    api.store(run("stopped", "failed", hour, cancelled=True))
    page.goto(f"{api.url}/#/runs")
    expect(page.locator(".ranking .quiet")).to_have_text("2 of 3")
    expect(page.locator(".chart")).to_contain_text("The list holds 3 of these 5 runs")
    page.locator(".ranking a").click()
    expect(ids(page)).to_have_text(["trying", "bad"])
    expect(page.locator("[data-key=trying]")).to_contain_text("An earlier attempt failed")
    page.get_by_role("link", name="Workflows", exact=True).click()
    page.get_by_role("link", name="66.7%").click()
    expect(ids(page)).to_have_text(["trying", "bad"])


def test_an_errors_link_keeps_its_period(api, page, hour):
    days_ago = hour - 72 * HOUR
    api.store(run("old", "failed", days_ago, error="boom"))
    api.store(run("long", "failed", days_ago, endedAt=hour, error="boom"))
    page.goto(f"{api.url}/#/errors")
    expect(page.locator(".count")).to_have_text("1 failure")
    page.get_by_role("link", name="boom").click()
    expect(ids(page)).to_have_text(["long"])


def test_the_chart_covers_the_lists_period_and_ignored_filters_are_named(api, page, hour):
    api.store(*(run(f"r{n}", started=hour + n * MINUTE) for n in range(9)))
    page.goto(f"{api.url}/#/runs?since={hour + 5 * MINUTE}&customer=c4")
    expect(page.get_by_text("4 runs match")).to_be_visible()
    expect(page.locator(".legend")).to_contain_text("✓ 4 done")
    expect(page.locator(".chips")).to_have_text(re.compile("^Ignored.*customer=c4$"))
    expect(page.locator(".uncharted")).to_be_hidden()
    type_into(page, "Search runs", "r7")
    type_into(page, "Topic", "order.*")
    expect(page.locator(".uncharted")).to_contain_text("these filters: Search, Topic.")
    check_accessibility(page)
    page.goto(f"{api.url}/#/errors?label=a=b")
    expect(page.locator(".chips")).to_contain_text("Ignored")


def test_a_step_that_runs_once_has_as_many_calls_as_there_are_runs(api, page, hour):
    for n in range(9):
        start = hour + n * MINUTE
        api.store(run(f"r{n}", started=start, workflow="w"), node(f"r{n}", 1, started=start))
    api.store(run("open", "running", hour + 9 * MINUTE, workflow="w"))
    page.goto(f"{api.url}/#/workflows/w?since={hour + 5 * MINUTE}")
    expect(page.locator(".step")).to_contain_text("9 calls")
    expect(page.get_by_role("main")).to_contain_text("9 ended runs from")
