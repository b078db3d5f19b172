"""A trigger's problems where the trigger is shown, and edits of one that was deleted."""

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, poll_now
from tests.support.callers import SCRIPT

UNSERVED = "trigger unserved No runtime that reports can run other.js"


def test_problems_show_in_the_list_the_details_and_the_topic_box(serve, page):
    api = serve({}, workers=1)
    page.expected = ["503"]
    api.create("Served", "t")
    api.create("Stranded", "t", script="other.js")
    api.create("Late", "u", expect={"every": "1s"})
    api.ok("PUT", "/v1/runtimes/one", {"revision": 3, "scripts": [SCRIPT]})
    page.goto(f"{api.url}/#/triggers")
    rows = page.locator(".triggers tbody tr")
    expect(rows.filter(has_text="Stranded")).to_contain_text(UNSERVED)
    expect(rows.filter(has_text="Late")).to_contain_text("overdue")
    expect(rows.locator(".trigger-problem")).to_have_count(2)

    page.get_by_label("Published topic").fill("t")
    page.keyboard.press("Enter")
    expect(page.locator(".topic-box")).to_contain_text("✓ Served t runs")
    expect(page.locator(".topic-box")).to_contain_text(f"but needs attention:{UNSERVED}")
    check_accessibility(page)
    page.get_by_role("link", name="Stranded").click()
    expect(page.get_by_role("dialog")).to_contain_text(UNSERVED)

    page.route("**/v1/problems*", lambda route: route.fulfill(status=503))
    poll_now(page)
    expect(page.locator(".triggers")).to_contain_text("Problems are not shown")
    expect(rows).to_have_count(3)


def test_a_deleted_trigger_is_named_is_not_doubled_silently_and_comes_back_live(api, page):
    page.expected = ["404"]
    old = api.create("Nightly")
    page.goto(f"{api.url}/#/triggers")
    page.get_by_label("Edit Nightly").click()
    api.ok("DELETE", f"/v1/triggers/{old['id']}", reason="Tidying")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("“Nightly” was deleted by")
    expect(dialog.get_by_role("alert")).to_contain_text("(Tidying), so your edit is not saved")

    api.create("Nightly")
    api.ok("PUT", "/v1/runtimes/one", {"revision": 3, "scripts": [SCRIPT]})
    page.goto(f"{api.url}/#/history")
    page.get_by_role("button", name="Bring back").click()
    expect(dialog.get_by_text("has the same topic and script, so both fire")).to_be_in_viewport()
    dialog.get_by_role("button", name="Restore").click()
    status = page.locator(".edit-status")
    expect(status).to_contain_text("Restored to revision 1.")
    expect(status).not_to_contain_text("not known yet")
    expect(status.locator(".is-live")).to_have_count(0)
    api.ok("PUT", "/v1/runtimes/one", {"revision": 4, "scripts": [SCRIPT]})
    expect(status.locator(".is-live")).to_be_visible()
