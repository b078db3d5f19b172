"""Nested nodes, log lines and handed-off work on the run page."""

import re

from playwright.sync_api import expect

from tests.console.test_tree import press, row
from tests.support.browser import check_accessibility, selected
from tests.support.entries import T0, node, run, sub


def test_interleaved_nodes_stand_and_fold_under_an_enclosing_row_that_is_far_away(api, page):
    inner = (node("r", seq, parentSeq=2 - seq % 2) for seq in range(3, 2001))
    api.store(run("r"), node("r", 1), node("r", 2), *inner)
    page.goto(f"{api.url}/#/runs/r?node=r:1999")
    expect(selected(page)).to_have_attribute("aria-level", "2")
    press(page, "ArrowDown")
    expect(selected(page)).to_have_attribute("data-key", "r:2")
    press(page, "ArrowUp", "ArrowLeft")
    expect(selected(page)).to_have_attribute("data-key", "r:1")
    press(page, "ArrowLeft")
    expect(row(page, "r:1")).to_contain_text("+999")
    expect(page.get_by_role("treeitem").nth(2)).to_have_attribute("data-key", "r:4")
    press(page, "c")
    expect(page.get_by_role("treeitem")).to_have_count(2)


def test_the_lines_of_a_running_node_stay_current(api, page):
    def store(count):
        said = {"at": T0 + 0.5, "level": "WARNING", "logger": "shop"}
        logs = [{"omitted": 3}, *(said | {"message": f"<b>try {n}"} for n in range(count))]
        api.store(run("r", "running", logs=["other shape"]), node("r", 1, "running", logs=logs))

    store(1)
    page.goto(f"{api.url}/#/runs/r")
    log = page.get_by_role("log")
    expect(log).to_contain_text(re.compile(r"3 lines left out.*:20\.000 WARNING shop<b>try 0"))
    store(60)
    expect(log.get_by_text("try 59")).to_be_in_viewport()
    check_accessibility(page)
    page.get_by_role("button", name="Run details").click()
    expect(page.locator(".inspector pre")).to_contain_text("other shape")


def test_a_line_shows_its_fields(api, page):
    fields = {"order": 9007199254740993, "to": "ann", "note": "<b>a b"}
    logs = [{"at": T0, "message": "charged", "fields": own} for own in (fields, "other shape")]
    api.store(run("r", "failed"), node("r", 1, "failed", logs=logs))
    page.goto(f"{api.url}/#/runs/r")
    shown = 'order=9007199254740993 to=ann note="<b>a b"'
    expect(page.get_by_role("log").locator("p")).to_have_text(["charged", shown, "charged"])


def test_a_span_that_ended_the_run_shows_the_lines_of_its_step(api, page):
    api.store(
        run("r", "failed", error="boom"),
        node("r", 1, "failed", error="boom", logs=[{"at": T0, "message": "charging"}]),
        node("r", 2, "failed", error="boom", parentSeq=1, kind="span"),
    )
    page.goto(f"{api.url}/#/runs/r")
    expect(page.locator(".cause")).to_contain_text("Failed at step-2 in step-1: boom")
    expect(page.locator(".inspector")).to_contain_text(re.compile("Log of step-1.*charging"))


def test_a_node_that_handed_work_on_shows_its_childs_state_and_time(api, page):
    api.store(run("r"), sub("r", 1, "c", endedAt=T0))
    page.goto(f"{api.url}/#/runs/r")
    state = row(page, "r:1").get_by_role("img")
    expect(state).to_have_accessible_name("waiting")
    api.store(run("c", "running", T0 + 50))
    expect(state).to_have_accessible_name("running")
    api.store(run("c", "failed", T0 + 50, error="boom"))
    expect(row(page, "r:1")).to_contain_text("500 ms")
    expect(page.locator(".cause")).to_contain_text("handed work to a child run, which failed: boom")
