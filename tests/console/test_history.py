"""The History and Workflows pages."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import check_accessibility, close_dialog, hold, poll_now
from tests.support.entries import run
from tests.support.stored_events import StoredEvents


def test_edits_are_marked_filtered_exported_and_checked(api, page):
    params = {f"key{n}": n for n in range(25)}
    mine = api.create("Mine", params=params)
    head = api.get("/v1/history/verification")["head"]
    api.update(mine, params=params | {"key7": "7"})
    api.create("Other")
    page.goto(f"{api.url}/#/history")
    edit = page.locator(".edits > [data-key='2'] dd")
    expect(edit.get_by_role("listitem")).to_have_text(['key7: 7 → "7"', "24 other keys unchanged"])

    page.get_by_text("Check a kept head").click()
    for typed, verdict in [("a" * 64, "no event has the hash"), (f"{head} ", "head is revision 1")]:
        page.get_by_label("Head hash").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(verdict)).to_be_visible()
    check_accessibility(page)

    page.get_by_role("combobox", name="Trigger").select_option(label="Mine")
    page.get_by_label("Actor").fill(api.get("/v1/history")["items"][0]["actor"] + " ")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert {row["revision"] for row in rows} == {"1", "2"}
    expect(page.locator(".edits > li")).to_have_count(2)

    api.update(api.get(f"/v1/triggers/{mine['id']}"), topic="later")
    poll_now(page)
    expect(page.locator(".edits > li")).to_have_count(3)
    expect(page.get_by_text("The chain verifies: 4 events")).to_be_visible()


def test_times_are_local_and_strict(api, browser):
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        with page.expect_request(re.compile(r"v1/history\?")) as asked:
            page.goto(f"{api.url}/#/history?since=2026-3-10&until=2026-3-10")
        period = "since=2026-03-09T15:00:00.000Z&until=2026-03-10T14:59:59.999Z"
        assert period in asked.value.url.replace("%3A", ":")
        page.get_by_label("Period").select_option("From and to…")
        page.get_by_label("From", exact=True).fill("2026-11-31")
        page.keyboard.press("Enter")
        expect(page.get_by_text("There is no date 2026-11-31")).to_be_visible()


def test_a_restore_shows_its_deletions_first_and_does_only_what_it_showed(api, page):
    page.expected = ["412"]
    api.update(api.create("A first", "old"), topic="new")
    for n in range(15):
        api.create(f"Later {n}")
    page.goto(f"{api.url}/#/history?view=past&point=1")
    page.get_by_role("button", name="Restore all").click()
    dialog = page.get_by_role("dialog")
    for top in (dialog.get_by_text("15 deleted"), dialog.locator(".edits .deleted").first):
        expect(top).to_be_in_viewport()
    expect(dialog.get_by_text("1 updated")).to_be_in_viewport()
    check_accessibility(page)

    api.create("Unseen")
    with page.expect_request(re.compile("restore")) as sent:
        dialog.get_by_role("button", name="Restore").click()
    assert re.fullmatch('"17-[0-9a-f]+"', sent.value.headers["if-match"])
    expect(dialog.get_by_role("alert")).to_contain_text("changed since this preview")
    dialog.get_by_role("button", name="Cancel").click()

    page.get_by_role("button", name="Restore A first").click()
    dialog.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("The chain verifies: 19 events")).to_be_visible()
    topics = {trigger["name"]: trigger["topic"] for trigger in api.get("/v1/triggers")["items"]}
    assert (len(topics), topics["A first"]) == (17, "old")


def test_damage_and_the_reach_of_figures_are_stated(api, page, sql, database_url):
    page.expected = ["409"]
    api.store(run("fine"), run("stopped", "failed", cancelled=True))
    api.update(api.create("Mine"), topic="new")
    page.goto(f"{api.url}/#/workflows")
    expect(page.get_by_text("Not counted as failed: 1 cancelled")).to_be_visible()
    check_accessibility(page)

    StoredEvents(sql, database_url).change(1, "state", b"{")
    page.goto(f"{api.url}/#/history")
    expect(page.get_by_text("The trigger history is damaged at revision 1")).to_be_visible()
    expect(page.get_by_text("The check fails at revision 1")).to_be_visible()


@pytest.mark.parametrize("way", ["by the bar", "to the tab", "never left"])
def test_a_verdict_does_not_outlive_an_altered_event(api, page, sql, database_url, way):
    page.expected = ["409"]
    api.update(api.create("Mine"), topic="new")
    # Only the list of edits reads the altered event by itself.
    page.goto(f"{api.url}/#/history{'?view=past' if way == 'to the tab' else ''}")
    expect(page.get_by_text("The chain verifies")).to_be_visible()
    if way == "by the bar":
        page.get_by_role("link", name="Workflows").click()
        expect(page.get_by_text("The chain verifies")).to_have_count(0)
    stored = StoredEvents(sql, database_url)
    stored.change(1, "state", stored.rows()[0].state.replace(b"Mine", b"Ours"))
    if way == "by the bar":
        page.get_by_role("link", name="History").click()
    elif way == "to the tab":
        poll_now(page)
    expect(page.get_by_text("The check fails at revision 1")).to_be_visible()
    expect(page.get_by_text("The chain verifies")).to_have_count(0)


def test_a_restore_asks_first_and_its_failure_shows_after_the_dialog_is_closed(api, page):
    page.expected = ["412"]
    api.update(api.create("Mine"), topic="new")
    page.goto(f"{api.url}/#/history")
    page.get_by_role("button", name="Restore this version").last.click()
    restore = page.get_by_role("dialog").get_by_role("button", name="Restore")
    expect(restore).to_be_visible()
    assert api.create("Unseen")["revision"] == 3

    held = hold(page, re.compile("restore"))
    restore.click()
    close_dialog(page)
    held().continue_()
    expect(page.get_by_role("dialog")).to_contain_text("The triggers have changed")


def test_without_a_catalogue_no_workflow_is_said_to_be_missing_from_it(serve, page):
    api = serve({}, workers=1)
    api.create("Mine", owner="billing")
    page.goto(f"{api.url}/#/workflows")
    expect(page.get_by_role("link", name="billing/Mine")).to_be_visible()
    expect(page.locator(".warning")).to_have_count(0)
