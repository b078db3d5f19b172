"""Snoozing on the Problems page."""

import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility
from tests.support.servers import wait_for


def test_a_problem_is_snoozed_found_again_and_unsnoozed(api, page):
    api.create("Nightly", expect={"every": "1s"})
    wait_for(lambda: api.get("/v1/problems")["items"])
    page.goto(api.url)
    lines, dialog = page.locator(".problems > li"), page.get_by_role("dialog")
    expect(lines).to_contain_text("critical")
    page.get_by_role("button", name="Snooze…").click()
    dialog.get_by_role("combobox").select_option("8 hours")
    dialog.get_by_label("Reason").fill("<b>Known")
    dialog.get_by_role("button", name="Snooze").click()
    expect(page.get_by_role("heading", name="Only snoozed problems remain")).to_be_visible()

    page.get_by_role("link", name="1 snoozed problem").click()
    expect(lines).to_contain_text(re.compile("Snoozed until .* by anonymous: “<b>Known”"))
    check_accessibility(page)
    snooze = api.get("/v1/problems", snoozed="true")["items"][0]["snoozed"]
    assert snooze["until"] - snooze["at"] == 8 * 3_600_000

    page.get_by_role("button", name="Unsnooze").click()
    page.get_by_role("link", name="Back to the list").click()
    expect(lines).to_contain_text("Nightly")
