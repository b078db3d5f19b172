"""Owners, expectations and what the Triggers page says after a save."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.test_triggers import lose_next_answer, reasons
from tests.support.browser import check_accessibility, poll_now
from tests.support.callers import SCRIPT


def save(page, name, **typed):
    page.get_by_label(f"Edit {name}").click()
    for label, text in typed.items():
        page.get_by_role("dialog").get_by_label(label).fill(text)
    page.get_by_role("button", name="Save").click()


def test_an_owner_and_expectations_are_set_merged_shown_and_removed(api, page):
    page.expected = ["400"]
    trigger = api.create("Mine")
    page.goto(f"{api.url}/#/triggers")
    save(page, "Mine", Owner="billing", every="daily")
    every = page.get_by_label("Starts at least every")
    expect(every).to_have_attribute("aria-invalid", "true")
    every.fill("1d")
    api.update(trigger, expect={"within": "15m"})
    page.keyboard.press("Enter")
    expect(page.get_by_label("Ends within")).to_have_value("15m")
    check_accessibility(page)
    page.get_by_role("button", name="on top").click()

    row = page.locator(".triggers tbody tr")
    expect(row).to_contain_text("billing")
    expect(row).to_contain_text("Expected every 1d, within 15m")
    page.get_by_role("link", name="Mine").click()
    expect(page.get_by_role("dialog")).to_contain_text("Ownerbilling")
    expect(page.get_by_role("dialog")).to_contain_text("every 1d, within 15m")
    page.keyboard.press("Escape")

    save(page, "billing/Mine", Owner="", every="", within="")
    expect(row).not_to_contain_text("Expected")
    assert not api.get(f"/v1/triggers/{trigger['id']}").keys() & {"owner", "expect"}


def test_the_live_notice_is_of_its_revision_and_of_the_runtimes_that_can_run_it(api, page):
    trigger = api.create("Mine")
    api.ok("PUT", "/v1/runtimes/theirs", {"revision": 0, "scripts": ["theirs.js"]})
    page.goto(f"{api.url}/#/triggers")
    status = page.locator(".edit-status")
    save(page, "Mine", Topic="two")
    expect(status).to_contain_text(f"No listed runtime can run '{SCRIPT}'")
    api.ok("PUT", "/v1/runtimes/ours", {"revision": 2, "scripts": [SCRIPT]})
    poll_now(page)
    expect(status).to_contain_text("Revision 2 is live on every listed runtime that can run it (1)")

    save(page, "Mine", Topic="three")
    expect(status).to_contain_text("1 of 1 runtime has yet to take revision 3")
    api.ok("PUT", "/v1/runtimes/ours", {"revision": 3, "scripts": [SCRIPT]})
    poll_now(page)
    expect(status).to_contain_text("Revision 3 is live")
    api.update(trigger, topic="four")
    poll_now(page)
    expect(status).to_be_empty()


def test_a_warning_is_in_view_wherever_its_row_is(serve, page):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    api = serve({"WORKFLOWS": json.dumps([{"name": "a", "script": SCRIPT, "parameters": schema}])})
    api.ok(
        "POST",
        "/v1/triggers/apply",
        [{"name": str(n), "topic": "t", "script": SCRIPT} for n in range(40)],
    )
    page.goto(f"{api.url}/#/triggers")
    page.get_by_role("button", name="New trigger").click()
    for label, text in {"Name": "Last", "Topic": "t", "Parameters": '{"n": "one"}'}.items():
        page.get_by_role("dialog").get_by_label(label).fill(text)
    page.get_by_role("button", name="Create").click()
    expect(page.locator(".edit-status").get_by_text("break the workflow's")).to_be_in_viewport()


def test_a_corrected_reason_is_stored_or_said_not_to_be(api, page):
    page.expected = ["400", "ERR_FAILED"]
    api.create("Mine")
    page.goto(f"{api.url}/#/triggers")
    form, reason = page.get_by_role("dialog"), page.get_by_label("Reason")
    save(page, "Mine", Topic="a..b", Reason="frist")
    expect(form.get_by_label("Topic")).to_have_attribute("aria-invalid", "true")
    form.get_by_label("Topic").fill("a.b")
    reason.fill("x" * 1001)
    page.keyboard.press("Enter")
    expect(reason).to_have_attribute("aria-invalid", "true")
    reason.fill("first")
    page.keyboard.press("Enter")
    expect(page.locator(".triggers")).to_contain_text("a.b")

    lose_next_answer(page, "PATCH")
    save(page, "Mine", Topic="c", Reason="secnod")
    expect(form.get_by_role("alert")).to_contain_text("may have gone through")
    reason.fill("second")
    page.keyboard.press("Enter")
    expect(page.locator(".edit-status")).to_contain_text("the reason of your earlier attempt")
    assert reasons(api) == [None, "first", "secnod"]


def test_a_link_to_a_deleted_trigger_says_who_and_when(api, page):
    page.expected = ["404"]
    trigger = api.create("Mine")
    api.ok("DELETE", f"/v1/triggers/{trigger['id']}", reason="unused")
    page.goto(f"{api.url}/#/triggers/{trigger['id']}")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Mine was deleted by anonymous")
    expect(dialog).to_contain_text("unused")
    expect(dialog.locator("time")).to_be_visible()
    expect(dialog.get_by_role("button")).to_have_text(["Close"])
    dialog.get_by_role("link", name="History").click()
    expect(page.get_by_role("button", name="Bring back")).to_be_visible()

    page.goto(f"{api.url}/#/triggers/unknown")
    expect(dialog).to_contain_text("No trigger has this id")


@pytest.mark.parametrize("width", [1280, 900])
def test_long_text_leaves_the_buttons_in_view(api, page, width):
    def button(name, within=page):
        found = within.get_by_role("button", name=name)
        expect(found).to_be_in_viewport(ratio=0.99)
        return found

    api.create("W" * 1000, "w" * 255, script="s" * 1000, owner="o" * 100, expect={"every": "1d"})
    page.set_viewport_size({"width": width, "height": 640})
    page.goto(f"{api.url}/#/triggers")
    dialog = page.get_by_role("dialog")
    button("Edit")
    page.get_by_role("link", name="WWW").click()
    button("Edit", dialog).click()
    button("Save")
    button("Delete").click()
    button("Delete", page.get_by_role("dialog", name="Delete"))
    for view in ("", "?view=past&point=1"):
        page.goto(f"{api.url}/#/history{view}")
        button("Restore ooo" if view else "Restore this version")
