import re

from playwright.sync_api import expect


def test_what_a_runtime_did_not_fire_or_log_is_listed(api, page):
    failed = {"T": {"count": 3, "error": "<b>KeyError", "lastAt": 1000}}
    losses = {"heldBack": {"H": 1}, "droppedEvents": 0, "droppedEntries": 2, "leftOut": ["L"]}
    api.ok("PUT", "/v1/runtimes/one", {"revision": 0, "failedFirings": failed} | losses)
    page.goto(f"{api.url}/#/triggers")
    row = page.locator('.runtimes tr[data-key="one"]')
    expect(row).to_contain_text("max_subscriptions leaves out trigger L")
    expect(row).to_contain_text("3 firings of T failed with <b>KeyError, last ")
    expect(row.locator("td:last-child div div")).to_have_text(
        [re.compile("^3 firings"), "Held back 1 event of H", "Dropped 2 log entries"]
    )
