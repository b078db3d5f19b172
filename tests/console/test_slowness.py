"""Steps over time, a slow run's sentence and path, and the differences between two runs."""

import re
import time

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, poll_now, selected
from tests.support.entries import T0, node, run
from tests.support.timed_runs import in_series, slowdown, usual_runs

MARKUP = "<img src=x onerror=alert()>"


def test_a_workflows_page_marks_a_slowdown_and_leads_to_a_slow_run(api, page):
    now = int(time.time() * 1000)
    api.store(*slowdown(now), run("f", "failed", now, error="boom", labels={"release": "v2"}))
    page.goto(f"{api.url}/#/errors")
    expect(page.get_by_label("Releases")).to_have_text("release v2 (1)")
    page.goto(api.url)
    problem = page.locator(".problems > li", has_text="step slower")
    expect(problem).to_contain_text("since about")
    problem.get_by_role("link", name="Steps").click()
    fetch, store = page.locator(".step").first, page.locator(".step").last
    notice = r"^Slower since about \S+ \d\d:\d\d\. .*cause: release v2$"
    expect(fetch.locator(".notice")).to_have_text(re.compile(notice))
    expect(fetch.locator(".point")).to_have_count(100)
    expect(fetch.locator(".point.slower")).to_have_count(10)
    expect(store.locator(".notice, .slower")).to_have_count(0)
    check_accessibility(page)
    page.get_by_role("link", name="r399").click()
    expect(page.locator(".run-time")).to_contain_text("a slower step: fetch:* took")
    expect(page.locator(".on-path")).to_have_count(2)


def test_a_slow_run_says_why_shows_its_path_and_compares_with_an_ordinary_one(api, page):
    api.store(*usual_runs(("load", 700), (MARKUP, 400), params={"id": 2**53}))
    api.store(*in_series("r", ("load", 700), (MARKUP, 9000), params={"id": 2**53 + 1}))
    api.store(node("r", 3, node="beside", started=T0 + 800))
    page.goto(f"{api.url}/#/runs/r")
    expect(page.locator(".run-time")).to_contain_text(
        api.get("/v1/executions/r/time")["summary"].replace("`", "")
    )
    page.get_by_role("button", name="Show", exact=True).click()
    expect(selected(page)).to_contain_text(MARKUP)
    page.keyboard.press("p")
    expect(page.locator(".on-path .label")).to_have_text(["load", MARKUP])
    page.reload()
    expect(page.locator(".off-path .label")).to_have_text(["beside"])
    check_accessibility(page)

    page.get_by_role("button", name="Compare").click()
    expect(page.locator("tbody tr").nth(1)).to_have_text(f"params.id{2**53 + 1}{2**53}")
    expect(page.locator("tbody .badge")).to_have_text(["✓done", "✓done", "added", "time"])
    check_accessibility(page)
    page.set_viewport_size({"width": 390, "height": 900})
    expect(page.get_by_text(str(2**53))).to_be_in_viewport(ratio=1)
    page.get_by_label("Compare with the run").fill("r")
    page.keyboard.press("Enter")
    expect(page.get_by_text("They have the same")).to_be_visible()

    with page.expect_response(re.compile("/u1/time")):
        page.goto(f"{api.url}/#/runs/u1")
    expect(page.get_by_role("treeitem")).to_have_count(2)
    expect(page.locator(".run-time")).to_be_hidden()


def test_a_diff_follows_its_runs_until_one_is_erased(api, page):
    page.expected = ["410"]
    api.store(run("r", "running"), run("other", params="a secret"))
    page.goto(f"{api.url}/#/runs/r/diff?with=other")
    expect(page.locator("tbody .badge")).to_have_text(["▸running", "✓done", "time"])
    api.store(run("r"))
    poll_now(page)
    expect(page.locator("tbody .badge")).to_have_text(["✓done", "✓done"])
    expect(page.get_by_role("main")).to_contain_text("a secret")
    api.ok("DELETE", "/v1/executions/other")
    poll_now(page)
    expect(page.get_by_role("heading", name="Erased")).to_be_visible()
    expect(page.get_by_role("main")).not_to_contain_text("a secret")


def test_the_path_marks_a_folded_parent_and_dims_slivers_and_the_diff_says_why(api, page):
    api.store(*in_series("o", ("fetch:1", 200)), run("r", endedAt=T0 + 9000))
    for seq, ms in enumerate((200, 200, 2200), 1):
        child, times = f"c{seq}", {"started": T0 + seq, "endedAt": T0 + seq + ms}
        api.store(node("r", seq, node=f"fetch:{seq}", childExecutionId=child, **times))
        api.store(*in_series(child, (f"get:{seq}", ms), started=T0 + seq, workflow="child.js"))
    page.goto(f"{api.url}/#/runs/r?path=true")
    on_path, off_path = page.locator(".on-path .label"), page.locator(".off-path .label")
    expect(on_path).to_contain_text(["fetch:3", "get:3"])
    expect(off_path).to_have_count(4)
    page.locator(".on-path .twisty").first.click()
    expect(on_path).to_have_count(1)
    expect(on_path).to_contain_text("fetch:3")

    page.goto(f"{api.url}/#/runs/r/diff?with=o")
    expect(page.locator(".diff .notice")).to_contain_text("6.8 s is outside any step")
    expect(page.get_by_role("row", name="Outside any step")).to_contain_text("6.8")
    expect(page.get_by_role("row", name="get:*")).to_contain_text("summed over parallel calls")
