"""The console's journeys, in Chromium against a real service."""

import json
import re

from playwright.sync_api import expect

from infra.tokens import Tokens
from tests.conftest import CATALOGUE
from tests.support.browser import check_accessibility, copied, poll_now, selected
from tests.support.entries import T0, node, run, sub

MARKUP = "<img src=x onerror=alert(1)>"
BIG = 3544790567247868102


def failed_tree(api):
    api.store(
        run("r", "failed", error="outer"), node("r", 1), sub("r", 3, "c", "failed", node="call")
    )
    api.store(
        run("c", "failed", T0 + 1, parentExecutionId="r", workflow="child.js"),
        node("c", 1, "running"),
    )
    api.store(node("c", 2, "failed", node="culprit", error="boom", input={"id": BIG}))


def test_from_the_list_to_the_cause_and_around_the_tree_by_keyboard(api, page):
    failed_tree(api)
    api.store(run("fine"))
    page.goto(f"{api.url}/#/runs")
    expect(page.get_by_role("row")).to_have_count(4)
    check_accessibility(page)
    page.get_by_label("Status").select_option("failed")
    page.get_by_label("Hide child runs").check()
    expect(page.get_by_role("row")).to_have_count(2)
    page.reload()
    page.get_by_role("row").get_by_role("link").click()

    expect(selected(page)).to_contain_text("culprit")
    expect(page).to_have_url(re.compile("node=c%3A2"))
    for text in ("Log incomplete", "1 node missing", "never closed"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.locator(".inspector h3")).to_have_text(["Error", "Input"])
    assert str(BIG) in copied(page, "Copy input")
    check_accessibility(page)

    page.get_by_role("tree").focus()
    for key, rows in [
        ("f", 2),
        ("f", 4),
        ("c", 2),
        ("e", 4),
        ("ArrowLeft", 4),
        ("ArrowLeft", 2),
        ("ArrowRight", 4),
    ]:
        page.keyboard.press(key)
        expect(page.get_by_role("treeitem")).to_have_count(rows)
    width = "document.querySelector('[aria-selected=true] .fill').offsetWidth"
    before = page.evaluate(width)
    page.keyboard.press("+")
    assert page.evaluate(width) > before * 1.5
    page.keyboard.type("/culp")
    expect(page.get_by_role("treeitem")).to_have_count(2)
    page.locator(".inspector").get_by_role("link", name="c").click()
    expect(page.get_by_label("Parent runs").get_by_role("link")).to_have_text(
        ["Runs", "workflows/a.js"]
    )


def test_a_huge_live_tree_keeps_its_place_and_is_not_timed_at_each_change(api, page):
    api.store(run("r", "running"), sub("r", 1, "c", "running"), run("c", "running"))
    api.store(*(node("r", seq) for seq in range(2, 20_000)), node("r", 20_000, "running", T0 + 1))
    page.clock.set_fixed_time(T0 / 1000 + 60)
    timed = []
    page.on("request", lambda request: "/r/time" in request.url and timed.append(request))
    page.goto(f"{api.url}/#/runs/r")
    expect(selected(page)).to_contain_text("step-20000")
    assert page.get_by_role("treeitem").count() < 100

    page.get_by_role("tree").evaluate("tree => tree.scrollTop = tree.scrollHeight / 2")
    page.get_by_text("step-10005", exact=True).click()
    place = selected(page).bounding_box()
    api.store(*(node("c", seq) for seq in range(1, 500)))
    expect(page.locator(".canvas")).to_have_css("height", f"{20_499 * 28}px")
    expect(selected(page)).to_contain_text("step-10005")
    assert selected(page).bounding_box() == place

    poll_now(page)
    page.keyboard.press("End")
    expect(selected(page)).to_contain_text("step-20000")
    expect(selected(page)).to_be_in_viewport()
    assert len(timed) == 1


def test_a_refusal_stands_beside_its_field_until_the_trigger_is_made(api, page):
    page.expected = ["400"]
    page.goto(f"{api.url}/#/triggers")
    page.get_by_role("button", name="New trigger").click()
    form = page.get_by_role("dialog")
    for label, value in {"Name": "Mine", "Topic": "a..b", "Parameters": f'{{"id": {BIG}}}'}.items():
        form.get_by_label(label).fill(value)
    form.get_by_role("button", name="Create").click()
    expect(form.get_by_label("Topic")).to_have_accessible_description(re.compile("empty segment"))
    check_accessibility(page)
    form.get_by_label("Topic").fill("a.*")
    form.get_by_role("button", name="Create").click()
    expect(page.get_by_role("switch")).to_be_checked()
    [saved] = api.get("/v1/triggers")["items"]
    assert (saved["topic"], saved["params"]) == ("a.*", {"id": BIG})


def test_history_is_compared_restored_and_exported(api, page):
    api.update(api.create("Mine", "old"), topic="new", reason="because")
    page.goto(f"{api.url}/#/history")
    expect(page.get_by_text("The chain verifies: 2 events")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name="Compare").click()
    page.get_by_label("From").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("del")).to_have_text("old")

    page.goto(f"{api.url}/#/history?view=past&point=1")
    page.get_by_role("button", name="Restore all").click()
    expect(page.get_by_role("dialog").locator("ins")).to_have_text("old")
    page.get_by_role("button", name="Restore", exact=True).click()
    expect(page.get_by_text("The chain verifies: 3 events")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export JSON Lines").click()
    assert download.value.path().read_bytes() == api.request("GET", "/v1/history/export").content


def test_markup_stays_text_and_every_page_fits_a_narrow_window(serve, page):
    schema = {"type": "object", "properties": {MARKUP: {"description": MARKUP}}}
    workflow = {"name": MARKUP, "script": MARKUP, "brief": MARKUP, "parameters": schema}
    api = serve({"WORKFLOWS": json.dumps([workflow])})
    trigger = api.create(MARKUP, "<img/src=x", MARKUP, MARKUP, params={MARKUP: MARKUP})
    fired = {"id": trigger["id"], "revision": 1}
    api.store(run(MARKUP, "failed", workflow=MARKUP, error=MARKUP, trigger=fired))
    api.store(node(MARKUP, 1, "failed", node=MARKUP, error=MARKUP, result=MARKUP))
    page.set_viewport_size({"width": 375, "height": 700})
    for address in ("runs", f"runs/{MARKUP}", "triggers", "history", "workflows"):
        page.goto("about:blank")
        page.goto(f"{api.url}/#/{address}")
        expect(
            page.locator("main").get_by_text(MARKUP).locator("visible=true").first
        ).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 375, address
    check_accessibility(page)


def test_it_asks_for_a_token_and_hides_what_the_token_cannot_do(serve, page):
    page.expected = ["401", "403"]
    secured = CATALOGUE | {"ACCESS_JWT_SECRET": "s" * 32}
    api, tokens = serve(secured), Tokens(secured, None)
    api.headers = {"Authorization": f"Bearer {tokens.mint('operator', 'someone', 600)}"}
    api.create("Mine")
    page.goto(f"{api.url}/#/triggers")
    page.get_by_label("Token").fill("nonsense")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    check_accessibility(page)
    page.get_by_label("Token").fill(tokens.mint("viewer", "looker", 600))
    page.keyboard.press("Enter")

    expect(page.get_by_text("Mine")).to_be_visible()
    expect(page.get_by_role("button")).to_have_text(["Sign out", "Try it"])
    expect(page.get_by_role("link", name="History")).to_have_count(0)
    page.goto(f"{api.url}/#/history")
    expect(page.get_by_text("Not allowed").last).to_be_visible()
