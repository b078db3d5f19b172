"""A run's event in the console: the filter, the details, and the chain that led to a failure."""

from playwright.sync_api import expect

from tests.support.browser import check_accessibility
from tests.support.entries import T0, node, run

CAUSE = {"topic": "order.placed", "id": "msg-17", "stream": "SHOP", "sequence": 4031}
HEADERS = {"traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}
EVENT = {"headers": HEADERS, "data": {"note": "<b>hi</b>"}, "format": "json", "exact": False}


def test_a_run_shows_its_event_and_the_failure_that_it_led_to(api, page):
    paid = {"topic": "order.paid", "executionId": "a"}
    api.store(run("a", cause=CAUSE, event=EVENT), node("a", 1))
    page.goto(f"{api.url}/#/runs/a?node=a:1")
    page.get_by_role("button", name="Show its event").click()
    details = page.get_by_role("region", name="Details")
    for text in ("msg-17", "SHOP", "4031", "traceparent: 00-4bf9", "<b>hi</b>", "masked or cut"):
        expect(details).to_contain_text(text)

    api.store(run("b", "failed", cause=paid, error="no stock"))
    chain = page.locator("[data-key=chain]")
    expect(chain).to_contain_text("order.paid fired workflows/a.js (b): no stock")
    check_accessibility(page)
    api.store(run("b", started=T0 + 1000, cause=paid))
    expect(chain).to_have_count(0)

    details.get_by_role("link", name="order.placed").click()
    expect(page.get_by_label("Topic")).to_have_value("order.placed")
    expect(page.locator("tbody code[title]")).to_have_text(["a"])
