"""The Errors page, and what the figures say once runs are pruned."""

import re
import time

from playwright.sync_api import expect

from tests.support.browser import check_accessibility
from tests.support.entries import node, run
from tests.support.servers import wait_for

MARKUP = "<img src=x onerror=alert(1)>"


def test_groups_show_count_novelty_and_edit_and_lead_to_their_runs(api, page):
    trigger = api.update(api.create("Mine"), params={"parser": 2}, reason="try the new parser")
    now = int(time.time() * 1000) + 1000
    fired = {"id": trigger["id"], "revision": trigger["revision"]}
    api.store(
        run("long-ago", "failed", now - 3 * 86_400_000, error="disk full"),
        run("again", "failed", now - 60_000, error="disk full"),
        *(
            run(f"new-{n}", "failed", now + n, error=MARKUP, trigger=fired, endedAt=now + n)
            for n in range(2)
        ),
    )
    page.goto(f"{api.url}/#/errors")
    groups = page.locator(".error-groups > li")
    expect(groups).to_have_text(
        [re.compile("^2 failuresnew<img.*Mine.*try the new parser"), re.compile("^1 failuredisk")]
    )
    expect(groups.first.get_by_role("img")).to_have_accessible_name(re.compile(r"0, 2\b"))
    check_accessibility(page)

    page.get_by_role("combobox", name="Period").select_option("Any time")
    page.reload()
    expect(groups.filter(has_text="disk full")).to_contain_text("2 failures")
    expect(groups.locator(".badge")).to_have_count(0)
    page.get_by_role("link", name="disk full").click()
    expect(page.locator("tbody code[title]")).to_have_text(["again", "long-ago"])
    expect(page.get_by_label("Remove Error group")).to_be_visible()
    expect(page.locator(".run-list")).to_contain_text("A run is listed once")


def test_pruned_runs_stay_in_the_counts_which_say_how_many_are_kept(serve, page):
    api = serve({"RP_DAG_MAX_RUNS": "10", "RP_DAG_MAX_AGE": "30d"}, workers=2)
    now = int(time.time() * 1000) - 60_000
    fired = {"id": api.create("Mine")["id"], "revision": 1}
    api.store(run("fired", started=now - 1, trigger=fired))
    api.store(*(run(f"bad-{n}", "failed", now, error="boom") for n in range(40)))
    api.store(*(run(f"fine-{n}", started=now + 1 + n) for n in range(159)))
    wait_for(lambda: len(api.run_ids()) <= 10)
    page.goto(f"{api.url}/#/runs?q=nothing")
    main = page.get_by_role("main")
    expect(page.locator(".legend")).to_contain_text(re.compile("160 done.*40 failed"))
    expect(page.locator(".ranking")).to_contain_text(re.compile(r"40 of 200, \d still kept"))
    expect(main).to_contain_text(re.compile(r"of 10 runs, .* of 30 days"))
    expect(main).to_contain_text("The log is complete since")
    for section, text in {
        "Errors": r"40 failures.*\d still kept",
        "Workflows": r"20.0%.*Of 40 failed: \d still kept",
        "Triggers": "no longer kept",
    }.items():
        page.get_by_role("link", name=section, exact=True).click()
        expect(main).to_contain_text(re.compile(text))
    expect(page.locator("a[href$='runs/fired']")).to_have_count(0)


def test_an_earlier_attempt_explains_its_group_and_is_on_the_runs_page(api, page):
    now = int(time.time() * 1000) - 60_000
    api.store(run("r", "failed", now, error="boom"))
    api.store(run("r", started=now + 5000))
    page.goto(f"{api.url}/#/errors")
    page.get_by_role("link", name="boom").click()
    expect(page.locator("tbody")).to_contain_text("An earlier attempt failed this way")
    page.locator("tbody").get_by_role("link").click()
    expect(page.get_by_label("Earlier attempts")).to_contain_text("failed: boom")


def test_lag_is_said_while_it_lasts_even_where_the_page_is_seldom_loaded(api, page):
    lag = {"behind": {"commits": 7, "ms": 4000}, "setAside": 2, "partial": True}
    lagging = api.get("/v1/stats/steps", workflow="w") | lag
    page.route("**/v1/stats/steps?*", lambda route: route.fulfill(json=lagging))
    page.clock.install()
    page.goto(f"{api.url}/#/workflows/w")
    expect(page.get_by_role("banner")).to_contain_text("7 commits (4.00 s) behind")
    expect(page.get_by_role("main")).to_contain_text("2 runs could not be summarised")
    page.unroute_all(behavior="wait")
    page.clock.fast_forward(5000)
    expect(page.get_by_role("main")).not_to_contain_text("could not be summarised")
    expect(page.get_by_role("banner")).not_to_contain_text("behind")


def test_the_counts_say_how_large_and_how_exact_they_are(api, page, sql):
    now = int(time.time() * 1000) - 60_000
    api.store(run("r", started=now), node("r", 1, started=now))
    api.get("/v1/errors")
    sql("UPDATE counts SET span = 96, quarter = quarter - quarter % 96 WHERE span = 4")
    sql("UPDATE counts_complete SET size_bytes = 2500000")
    page.goto(f"{api.url}/#/runs")
    expect(page.get_by_role("main")).to_contain_text(re.compile("The counts take about 2.[45]"))
    page.get_by_role("link", name="Workflows", exact=True).click()
    page.get_by_role("link", name="Steps over time").click()
    expect(page.get_by_role("main")).to_contain_text("counted by the UTC day")
