import re
import time

from playwright.sync_api import expect

from tests.support.callers import SCRIPT


def test_a_problem_leads_to_what_its_runtime_did_not_fire_or_log(api, page):
    others = [{"name": str(n), "topic": "t", "script": SCRIPT} for n in range(30)]
    api.ok("POST", "/v1/triggers/apply", others)
    mine = api.create("nightly", owner="billing")["id"]
    failed = {mine: {"count": 3, "error": "<b>KeyError", "lastAt": int(time.time() * 1000)}}
    losses = {"heldBack": {"H": 1}, "droppedEvents": 0, "droppedEntries": 2, "leftOut": ["L"]}
    losses["disconnections"] = 1
    api.ok("PUT", "/v1/runtimes/one", {"revision": 0, "failedFirings": failed} | losses)
    page.goto(api.url)
    page.get_by_role("link", name="Runtimes").first.click()
    row = page.locator('.runtimes tr[data-key="one"]')
    expect(row).to_be_in_viewport()
    expect(row).to_contain_text("max_subscriptions leaves out trigger L")
    expect(row.locator("td:last-child div")).to_have_text(
        [
            re.compile("^3 firings of billing/nightly failed with <b>KeyError, last "),
            "Held back 1 event of H",
            "Lost the bus 1 time",
            "Dropped 2 log entries",
        ]
    )
    page.get_by_role("link", name="Runs").first.click()
    expect(page.locator("[name=trigger] option").last).to_have_text("billing/nightly")
