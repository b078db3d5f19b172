"""The Triggers and History pages with a token for one team."""

from playwright.sync_api import expect

from tests.support.browser import check_accessibility
from tests.support.tokens import SECURED, signed_in, token


def test_the_console_names_the_scope_and_offers_only_what_it_reaches(serve, page):
    admin = signed_in(serve(SECURED))
    admin.create("Charge", script="billing/a.js", owner="billing")
    admin.create("Pack", owner="shipping", params={"size": "jumbo"}, reason="jumbo")
    page.goto(f"{admin.url}/#/triggers")
    page.get_by_label("Token", exact=True).fill(token(workflows=["billing/*"], owners=["billing"]))
    page.keyboard.press("Enter")

    expect(page.locator("#who")).to_contain_text("workflows: billing/*; owners: billing")
    expect(page.get_by_role("button", name="Edit billing/Charge")).to_be_visible()
    expect(page.get_by_role("button", name="Edit shipping/Pack")).to_have_count(0)
    expect(page.get_by_role("switch")).to_have_count(1)
    expect(page.get_by_role("row", name="Pack")).to_contain_text("Not shown")
    check_accessibility(page)
    page.get_by_role("link", name="Pack", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("Hidden from this token")
    page.keyboard.press("Escape")

    page.goto(f"{admin.url}/#/history")
    expect(page.get_by_text("Reason hidden")).to_be_visible()
    expect(page.get_by_role("button", name="Restore this version")).to_have_count(1)
    expect(page.get_by_role("button", name="Export JSON Lines")).to_be_disabled()
    expect(page.locator("main")).not_to_contain_text("jumbo")
