"""The History page's list of actions."""

import csv

from playwright.sync_api import expect

from tests.support.browser import check_accessibility
from tests.support.entries import run


def test_actions_are_listed_filtered_and_exported(api, page):
    api.store(*(run(f"r{n}") for n in range(120)), run("bad", "failed", error="Refused"))
    api.ok("PUT", "/v1/executions/bad/pin", reason="<b>For the post-mortem</b>")
    group = api.get("/v1/errors")["items"][0]["id"]
    api.ok("PUT", f"/v1/errors/{group}/mute", reason="The supplier is down", **{"for": "2h"})
    api.ok("POST", "/v1/erasures", {"items": [{"id": "r0", "runs": 1}]}, plannedRuns=250)
    page.goto(f"{api.url}/#/runs?status=done")
    page.get_by_role("button", name="Erase these runs…").click()
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_text("Erased 119 runs in 119 trees.")).to_be_visible()

    page.goto(f"{api.url}/#/history")
    page.get_by_role("link", name="Who did what").click()
    expect(page.locator("td[data-label=Runs]")).to_have_text(["119", "1 of 250", "1", "1"])
    check_accessibility(page)
    page.get_by_role("combobox", name="Action").select_option(label="Pinned")
    expect(page.locator("td[data-label=Why]")).to_have_text(["<b>For the post-mortem</b>"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["executionId"] for row in rows] == ["bad"]
