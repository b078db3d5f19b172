"""The one owner choice, on every page."""

import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility
from tests.support.two_owners import two_owners

PAGES = ("Problems", "Runs", "Errors", "Workflows", "Triggers", "History")


def go_to(page, section):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()
    expect(page.get_by_role("heading", name=section, exact=True)).to_be_visible()
    expect(page.locator("main [data-state=loading]")).to_have_count(0)


def test_one_choice_filters_every_page_and_outlasts_a_reload(api, page):
    two_owners(api)
    page.goto(api.url)
    main, notice = page.get_by_role("main"), page.locator("#owner-notice")
    expect(main).to_contain_text("parcels")
    page.get_by_label("Owner").select_option("billing")
    expect(notice).to_be_visible()
    page.goto(api.url)
    for section in PAGES:
        go_to(page, section)
        expect(main).to_contain_text("invoices")
        expect(main.locator("[data-state]", has_text="parcels")).to_have_count(0)
        expect(notice).to_contain_text("only what belongs to billing")
        assert "owner=billing" in page.url
    check_accessibility(page)

    page.goto(f"{api.url}/#/runs/parcels-1")
    expect(main).to_contain_text("No parcels")
    expect(notice).to_be_empty()
    go_to(page, "Triggers")
    page.get_by_role("button", name="Show everyone").click()
    expect(main).to_contain_text("parcels")
    page.goto(api.url)
    expect(main).to_contain_text("parcels")


def test_a_link_carries_an_owner_and_an_unknown_one_is_said_to_be(api, page):
    page.expected = ["400"]
    two_owners(api)
    page.goto(f"{api.url}/#/triggers?owner=Shipping")
    expect(page.locator(".triggers tbody tr")).to_have_text([re.compile("parcels")])
    expect(page.get_by_label("Owner")).to_have_value("shipping")
    page.goto(f"{api.url}/#/triggers?owner=biling")
    for section in PAGES:
        go_to(page, section)
        expect(page.locator("#owner-notice")).to_contain_text("The owner biling is unknown")


def test_restoring_all_under_a_choice_leaves_other_owners_alone(api, page):
    two_owners(api)
    for trigger in api.get("/v1/triggers")["items"]:
        api.update(trigger, topic="changed")
    page.goto(f"{api.url}/#/history?view=past&point=2&owner=billing")
    page.get_by_role("button", name="Restore all of this owner").click()
    page.get_by_role("dialog").get_by_role("button", name="Restore").click()
    expect(page.get_by_text("Restored to revision 2.")).to_be_visible()
    assert {t["topic"] for t in api.get("/v1/triggers")["items"]} == {"invoices.due", "changed"}


def test_the_form_offers_the_owners_and_refuses_one_that_differs_in_case(api, page):
    page.expected = ["400"]
    two_owners(api)
    page.goto(f"{api.url}/#/triggers?owner=shipping")
    expect(page.locator("#owner option")).to_have_count(3)
    page.get_by_role("button", name="New trigger").click()
    dialog = page.get_by_role("dialog")
    owner = dialog.get_by_label("Owner")
    expect(owner).to_have_value("shipping")
    assert owner.evaluate("e => [...e.list.options].map(o => o.value)") == ["billing", "shipping"]
    dialog.get_by_label("Name").fill("refunds")
    dialog.get_by_label("Topic").fill("t")
    owner.fill("Billing")
    expect(dialog).to_contain_text("No trigger has this owner yet")
    dialog.get_by_role("button", name="Create").click()
    expect(dialog).to_contain_text("differs only in case from 'billing'")
    owner.fill("support")
    dialog.get_by_role("button", name="Create").click()
    expect(page.locator(".edit-status")).to_contain_text("Created support/refunds")
    expect(page.locator("#owner option")).to_have_count(4)
