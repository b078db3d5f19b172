"""A verdict, or anything else on screen, does not outlive what it rests on."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.test_runs import type_into
from tests.support.browser import check_accessibility, hold, poll_now
from tests.support.entries import T0, node, run
from tests.support.stored_events import StoredEvents
from tests.support.tokens import SECURED, signed_in, token

VERIFIES = "The chain verifies"
LOST = "The head that this tab saw is no longer in the chain"


@pytest.fixture
def stored(sql, database_url):
    return StoredEvents(sql, database_url)


def alter_the_first_event(stored):
    stored.change(1, "state", stored.rows()[0].state.replace(b"Mine", b"Ours"))


@pytest.mark.parametrize("view", ["actor=nobody", "view=past&point=2", "view=compare&from=2"])
def test_an_open_tab_checks_again_events_that_it_does_not_show(api, page, stored, view):
    api.update(api.create("Mine"), topic="new")
    page.clock.install()
    page.goto(f"{api.url}/#/history?{view}")
    expect(page.get_by_text(VERIFIES)).to_be_visible()
    first_check = page.locator(".checked time").inner_text()
    alter_the_first_event(stored)
    page.clock.fast_forward("01:00")
    expect(page.get_by_text("The check fails at revision 1")).to_be_visible()
    expect(page.locator(".checked time")).not_to_have_text(first_check)


def test_a_tab_warns_when_its_head_leaves_the_chain_even_with_a_scope(serve, page, stored):
    page.expected = ["401"]
    api = signed_in(serve(SECURED))
    api.create("Theirs", owner="shipping")
    page.goto(f"{api.url}/#/history")
    type_into(page, "Token", token(workflows=["billing/*"], owners=["billing"]))
    expect(page.get_by_text(f"{VERIFIES}: 1 event")).to_be_visible()
    api.create("Last", owner="shipping")
    poll_now(page)
    expect(page.get_by_text(f"{VERIFIES}: 2 events")).to_be_visible()

    stored.lose("revision = 2")
    poll_now(page)
    expect(page.get_by_text(LOST)).to_be_visible()
    api.create("In its place")
    page.reload()
    expect(page.get_by_text(LOST)).to_contain_text("now has 2 events")
    expect(page.get_by_text(VERIFIES)).to_have_count(0)
    check_accessibility(page)
    page.get_by_role("button", name="Accept the history").click()
    expect(page.get_by_text(f"{VERIFIES}: 2 events")).to_be_visible()


def test_a_slow_check_is_repeated_seldom_and_a_failed_one_leaves_no_tick(api, page):
    page.expected = ["503"]
    page.clock.install()
    held = hold(page, "**/verification")
    page.goto(f"{api.url}/#/history?view=past")
    request = held()
    page.clock.fast_forward(6000)
    request.continue_()
    expect(page.get_by_text(VERIFIES)).to_be_visible()

    asked = []
    page.route("**/verification", lambda route: (asked.append(1), route.fulfill(status=503)))
    page.clock.fast_forward(30_000)
    page.evaluate("fetch('healthz')")
    assert asked == []
    page.clock.fast_forward("05:00")
    expect(page.get_by_text("The chain could not be checked")).to_be_visible()
    expect(page.get_by_text(VERIFIES)).to_have_count(0)


def test_a_damaged_export_is_saved_with_a_warning(api, page, stored):
    api.update(api.create("Mine"), topic="new")
    page.goto(f"{api.url}/#/history?view=past")
    alter_the_first_event(stored)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export JSON Lines").click()
    assert b'{"damaged":' in download.value.path().read_bytes()
    expect(page.get_by_role("dialog")).to_contain_text("It is damaged at revision 1")


def test_the_inspector_follows_a_rewrite_and_an_old_attempts_timer_stops(api, page):
    api.store(run("r", "running"), node("r", 1, result="hunter2"), node("r", 2, "running"))
    page.goto(f"{api.url}/#/runs/r?node=r:1")
    expect(page.locator(".inspector")).to_contain_text("hunter2")
    api.store(node("r", 1, result="[masked]"))
    expect(page.locator(".inspector")).to_contain_text("[masked]")

    took = page.get_by_role("treeitem").last.locator(".took")
    expect(took).to_have_text(re.compile(r"\d"))
    api.store(run("r", "running", T0 + 5000))
    expect(took).to_have_text("\N{EN DASH}")
