"""The Runs page: search, filters, periods, the chart and the live list."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser import check_accessibility, hold, poll_now
from tests.support.entries import T0, node, run
from tests.support.servers import stopped

TOKYO = ZoneInfo("Asia/Tokyo")
HOUR = 3_600_000


def ms(moment):
    return round(moment.timestamp() * 1000)


def ids(page):
    return page.locator("tbody code[title]")


def row(page, run_id):
    return page.locator(f"tr[data-key='{run_id}']")


def set_zone(page, zone):
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setTimezoneOverride", {"timezoneId": zone})


def type_into(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_runs_are_found_by_words_labels_nodes_and_id_and_every_filter_shows(api, page):
    page.goto(f"{api.url}/#/runs")
    expect(page.locator("pre").last).to_contain_text("LogWriter()")
    api.store(
        run("paid", labels={"order": 48213}),
        run("other", started=T0 + 1, labels={"order": "7"}),
        run("stopped", "failed", T0 + 2, cancelled=True, workflow="unlisted.js"),
        run("unzip", started=T0 + 3, params={"file": "a.zip"}, workflow="unzip.js"),
        node("unzip", 1, result="invoice.pdf"),
    )
    expect(row(page, "unzip")).to_contain_text("file a.zip")
    page.get_by_role("link", name="order 48213").click()
    expect(ids(page)).to_have_text(["paid"])
    check_accessibility(page)
    page.get_by_label("Remove Label: order=48213").click()
    expect(page.get_by_text("4 runs", exact=True)).to_be_visible()

    type_into(page, "Search runs", "48213 ")
    expect(page.get_by_text("1 run matches")).to_be_visible()
    type_into(page, "Search runs", "other")
    expect(page.get_by_role("link", name="Open run other")).to_be_visible()
    type_into(page, "Search runs", "invoice.pdf")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.get_by_role("link", name="Search in nodes too").click()
    expect(row(page, "unzip")).to_contain_text("Found in step-1")

    page.goto(
        f"{api.url}/#/runs?until=2020-01-01&errorGroup=g&causedBy=c&pinned=true&maxDuration=1ms"
        "&status=cancelled&status=done&roots=false"
    )
    expect(page.get_by_label("To", exact=True)).to_have_value("2020-01-01")
    chips = page.get_by_role("button", name="Remove")
    expect(chips).to_have_count(6)
    for _ in range(6):
        chips.first.click()
    page.get_by_label("Period").select_option("Any time")
    expect(page).to_have_url(f"{api.url}/#/runs?status=cancelled")
    expect(page.locator("tbody .badge")).to_have_text([re.compile("cancelled")])
    page.locator("[name=workflow]").select_option("unlisted.js")
    expect(page.locator(".legend")).to_contain_text(re.compile("0 done.*0 failed.*1 cancelled"))


def test_periods_and_the_chart_are_in_the_browsers_zone(api, page):
    today = datetime.now(TOKYO).replace(hour=0, minute=0, second=0, microsecond=0)
    yesterday = ms(today - timedelta(days=1))
    api.store(
        run("before", "failed", yesterday - 1, workflow="before.js"),
        run("first", "failed", yesterday),
        run("second", started=yesterday + HOUR),
        run("last", started=ms(today) - 1),
        run("after", started=ms(today)),
    )
    set_zone(page, "Asia/Tokyo")
    page.goto(f"{api.url}/#/runs")
    bars = page.get_by_role("toolbar").get_by_role("button")
    page.get_by_label("Period").select_option("Last 7 days")
    expect(bars).to_have_count(8)
    bars.nth(6).click()
    expect(ids(page)).to_have_text(["last", "second", "first"])
    expect(bars).to_have_count(24)
    page.go_back()
    expect(bars).to_have_count(8)

    page.get_by_label("Period").select_option("Yesterday")
    expect(ids(page)).to_have_text(["last", "second", "first"])
    expect(bars).to_have_count(24)
    expect(page.locator(".legend")).to_contain_text(re.compile("2 done.*1 failed"))
    expect(page.locator(".ranking li")).to_have_text([re.compile("a.js.*1 of 3")])
    bars.last.focus()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(bars.nth(1).get_by_text("1 done, 0 failed")).to_have_css("opacity", "1")
    page.keyboard.press("Enter")
    expect(ids(page)).to_have_text(["second"])

    hour = f"{today - timedelta(days=1):%Y-%m-%d} 01"
    expect(page.locator(".chart-caption")).to_contain_text(f"{hour}:00 to {hour}:59:59.999")
    page.expected = ["400"]
    type_into(page, "From", "2026-11-31")
    expect(page.locator(".run-list")).to_contain_text("There is no date 2026-11-31")


def test_rows_change_under_the_pointer_and_keep_selection_and_focus(api, page):
    api.store(run("watched", "running"), run("chosen", "running", T0 - 1))
    page.goto(f"{api.url}/#/runs?status=running")
    expect(page.get_by_role("toolbar")).to_be_visible()  # The chart moves the list as it comes.
    row(page, "chosen").get_by_role("link").focus()
    page.get_by_text("watched", exact=True).hover()
    page.get_by_text("chosen", exact=True).evaluate("id => getSelection().selectAllChildren(id)")
    api.store(run("watched"), run("new", "running", T0 + 1))
    expect(row(page, "watched")).to_contain_text("done")
    expect(page.get_by_text("1 new run")).to_be_visible()
    expect(ids(page)).to_have_text(["watched", "chosen"])
    page.mouse.move(0, 0)
    expect(ids(page)).to_have_text(["new", "chosen"])
    assert page.evaluate("getSelection().toString()") == "chosen"
    expect(row(page, "chosen").get_by_role("link")).to_be_focused()


def test_old_rows_do_not_answer_a_new_filter_and_an_empty_list_recovers(api, page):
    page.expected = ["ERR_"]
    api.store(run("fine"))
    page.goto(f"{api.url}/#/runs")
    expect(ids(page)).to_have_text(["fine"])
    hold(page, "**/v1/executions?*")
    page.get_by_label("Status").select_option("failed")
    expect(page.locator(".run-list")).to_have_attribute("data-state", "loading")
    with stopped(api.service):
        page.unroute_all()
        page.get_by_label("Status").select_option("silent")
        expect(page.locator(".run-list")).to_contain_text("cannot be reached")
        expect(ids(page)).to_have_count(0)
    expect(page.get_by_text("No run matches")).to_be_visible()
    expect(page.get_by_text("cannot be reached")).to_have_count(0)


def test_back_returns_to_the_same_row_even_when_new_runs_pushed_it_off_the_page(api, page):
    api.store(*(run(f"old-{n}", started=T0 + n) for n in range(50)))
    page.goto(f"{api.url}/#/runs")
    expect(page.get_by_role("toolbar")).to_be_visible()
    target = row(page, "old-10")
    target.scroll_into_view_if_needed()
    top = target.bounding_box()["y"]
    for arrivals in (3, 30):
        target.get_by_role("link").click()
        expect(page.locator(".run-list")).to_have_count(0)
        api.store(*(run(f"new-{n}", started=T0 + 100 + n) for n in range(arrivals)))
        page.go_back()
        expect(target.get_by_role("link")).to_be_focused()
        assert target.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_list_that_is_left_while_it_returns_to_its_row_leaves_the_address_alone(api, page):
    api.store(*(run(f"old-{n}", started=T0 + n) for n in range(50)))
    page.goto(f"{api.url}/#/runs")
    row(page, "old-10").get_by_role("link").click()
    expect(page.locator(".run-list")).to_have_count(0)
    api.store(*(run(f"new-{n}", started=T0 + 100 + n) for n in range(30)))
    held = hold(page, "**/v1/stats/activity*")
    page.go_back()
    expect(row(page, "new-29")).to_be_visible()
    page.get_by_role("link", name="Triggers").click()
    expect(page.locator(".run-list")).to_have_count(0)
    held().fulfill(content_type="text/html", body="<p>")  # Ends the chart's load at once.
    api.create("Made later")
    poll_now(page)
    expect(page.get_by_text("Made later")).to_be_visible()
    assert page.url.endswith("#/triggers")
