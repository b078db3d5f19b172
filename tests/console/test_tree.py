"""The run page's tree, in Chromium against a real service."""

import itertools
import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, hold, selected
from tests.support.entries import T0, node, run, sub

HOUR = 3_600_000


def row(page, key):
    return page.locator(f'[role=treeitem][data-key="{key}"]')


def press(page, *keys):
    page.get_by_role("tree").focus()
    for key in keys:
        page.keyboard.press(key)


def test_the_selection_stays_put_while_the_tree_grows_between_requests(api, page):
    page.expected = ["ERR_"]
    api.store(run("r", "running"), sub("r", 1, "c", "running"), run("c", "running"))
    api.store(*(node("r", seq) for seq in range(2, 2000) if seq != 900))
    api.store(node("r", 900, "running"))
    seqs = itertools.count(1)

    def grow(route):
        api.store(*(node("c", next(seqs)) for _ in range(150)))
        route.continue_()

    page.route("**/tree?*", grow)
    page.goto(f"{api.url}/#/runs/r?node=r:900")
    expect(selected(page)).to_have_attribute("data-key", "r:900")

    def place():
        return page.evaluate("""() => {
          const top = (selector) => document.querySelector(selector).getBoundingClientRect().top;
          return top('[aria-selected=true]') - top('[role=tree]');
        }""")

    before = place()
    for _ in range(3):
        height = page.get_by_role("tree").evaluate("tree => tree.scrollHeight")
        expect(page.get_by_role("tree")).not_to_have_js_property("scrollHeight", height)
        assert place() == before
    press(page, "ArrowDown")
    expect(page).to_have_url(re.compile("node=r%3A901$"))
    press(page, "ArrowUp")
    page.unroute_all(behavior="wait")

    # Scrolled away, and with every request dropped while the run closes.
    inspector = page.locator(".inspector")
    expect(inspector).to_have_attribute("data-state", "fresh")
    expect(inspector).to_contain_text(re.compile("step-900.*running"))
    page.get_by_role("tree").evaluate("tree => tree.scrollTop = 0")
    expect(row(page, "c:1")).to_be_visible()
    page.route("**/v1/**", lambda route: route.abort())
    api.store(node("r", 900), sub("r", 1, "c"), run("c"), run("r"))
    expect(inspector).to_have_attribute("data-state", "stale")
    page.unroute_all(behavior="wait")
    for part in (inspector, page.locator(".run-header")):
        expect(part.locator(".badge").first).to_contain_text("done")
    expect(row(page, "r:1").get_by_role("img")).to_have_accessible_name("done")
    press(page, "ArrowDown")
    expect(selected(page)).to_have_attribute("data-key", "r:901")

    api.service.stop()
    press(page, "ArrowDown")
    expect(inspector).to_contain_text("cannot be reached")
    api.service.start()
    expect(inspector).to_contain_text("step-902")


def test_an_answer_for_where_the_reader_was_does_not_move_where_they_are(api, page):
    api.store(run("r", "running"), sub("r", 1, "c", "running"), run("c", "running"))
    api.store(*(node("r", seq) for seq in range(2, 1000)))
    page.goto(f"{api.url}/#/runs/r?node=r:900")
    expect(selected(page)).to_be_visible()
    rows = hold(page, re.compile("order=nested.*row="))
    api.store(*(node("c", seq) for seq in range(1, 150)))
    asked, tree = rows(), page.get_by_role("tree")
    tree.evaluate("tree => tree.scrollTop = 0")
    asked.continue_()
    expect(page.locator(".canvas")).to_have_css("height", f"{1148 * 28}px")
    assert tree.evaluate("tree => tree.scrollTop") == 0


def test_the_first_rows_wait_for_neither_the_runs_summary_nor_its_time(api, page):
    api.store(run("r", "failed", error="boom"), node("r", 1, "failed", error="boom"))
    hold(page, re.compile("executions/r$"))
    with page.expect_request(re.compile("/r/time")):
        page.goto(f"{api.url}/#/runs/r")
    assert selected(page).count() == 1
    expect(page.locator(".cause")).to_contain_text("boom")


def test_marks_folds_filters_and_a_node_that_is_gone(api, page):
    page.expected = ["400", "410"]
    api.store(run("r", "failed", error="boom"), sub("r", 1, "long"), run("long"))
    api.store(*(node("long", seq) for seq in range(1, 1000) if seq != 500))
    api.store(sub("r", 2, "empty"), run("empty", nodeCount=3))
    api.store(node("r", 3, "failed", error="other"), node("r", 4, "failed", cancelled=True))
    api.store(node("r", 5, "failed", node="culprit", error="boom"))
    page.goto(f"{api.url}/#/runs/r?node=long:900")
    expect(selected(page)).to_have_attribute("data-key", "long:900")

    press(page, "c")
    expect(page.get_by_role("treeitem")).to_have_count(5)
    expect(selected(page)).to_contain_text(re.compile("step-1.*holes below.*selection inside"))
    expect(page.locator(".inspector")).to_contain_text("step-900")
    for seq, mark in {2: "child lost its 3 nodes", 3: "handled", 4: "cancelled"}.items():
        expect(row(page, f"r:{seq}").locator(".mark").first).to_have_text(mark)
    check_accessibility(page)
    press(page, "e")
    expect(row(page, "long:900")).to_be_in_viewport()
    press(page, "ArrowLeft")
    expect(selected(page)).to_have_attribute("data-key", "r:1")

    page.get_by_label("Find a node").fill("culprit ")
    expect(page.get_by_role("treeitem")).to_have_count(1)
    hole = page.locator(".run-header li", has_text="Node 500 never arrived")
    hole.get_by_role("button").click()
    expect(selected(page)).to_have_attribute("data-key", "long:501")
    expect(page.get_by_label("Find a node")).to_have_value("")

    page.goto(f"{api.url}/#/runs/r?node=long:500")
    expect(page.get_by_text("long:500 is not in this tree")).to_be_visible()
    expect(row(page, "r:1")).to_be_visible()
    expect(selected(page)).to_have_count(0)

    api.request("DELETE", "/v1/executions/r?reason=asked")
    expect(page.get_by_role("heading", name="Erased")).to_be_visible()
    expect(page.get_by_role("tree")).to_have_count(0)


def test_more_children_are_unfolded_than_a_url_could_name(api, page):
    ids = [f"{n:0>180}" for n in range(1, 51)]
    api.store(run("r"), *(sub("r", seq, child) for seq, child in enumerate(ids, 1)))
    api.store(*(entry for child in ids for entry in (run(child), node(child, 1))))
    page.goto(f"{api.url}/#/runs/r?node=r:50")
    expect(selected(page)).to_be_visible()
    press(page, "c")
    expect(row(page, f"{ids[-1]}:1")).to_have_count(0)
    press(page, *["ArrowRight", "ArrowUp"] * 50)
    expect(row(page, f"{ids[0]}:1")).to_be_visible()
    expect(page.locator(".canvas")).to_have_css("height", f"{100 * 28}px")


def test_a_long_deep_run_stays_readable_zoomed_and_narrow(api, page):
    late = T0 + int(2.65 * HOUR)
    api.store(run("c0", "failed", error="boom", endedAt=T0 + 3 * HOUR), node("c0", 1))
    for n in range(14):
        api.store(sub(f"c{n}", 1 if n else 2, f"c{n + 1}", "failed", started=late, error="boom"))
        api.store(run(f"c{n + 1}", "failed", late, error="boom"))
    api.store(node("c14", 1, "failed", late, node="charge-card", error="boom"))
    page.set_viewport_size({"width": 1600, "height": 800})
    page.goto(f"{api.url}/#/runs/c0")
    expect(selected(page)).to_contain_text("charge-card")
    for _ in range(7):
        press(page, *"++++")
        ticks = page.locator(".axis span").all_inner_texts()
        assert len(set(ticks)) == len(ticks) > 1, ticks
        expect(selected(page).locator(".fill")).to_be_visible()
    press(page, "Home")
    expect(row(page, "c0:1").locator(".fill")).to_be_visible()

    page.set_viewport_size({"width": 420, "height": 800})
    page.goto(f"{api.url}/#/runs/c0?node=c14:1")
    expect(selected(page)).to_contain_text("charge-card")
    assert selected(page).locator(".label").evaluate("e => e.scrollWidth <= e.clientWidth")
    expect(page.get_by_text("boom").first).to_be_in_viewport()


def test_a_silent_child_and_an_earlier_attempt_are_marked(serve, page):
    api = serve({"RP_DAG_SILENT_AFTER": "1s"}, workers=2)
    api.store(run("r", started=T0 + 100, nodeCount=1), sub("r", 1, "c", started=T0 + 100))
    api.store(node("r", 2), run("c", "running", T0 + 100))
    page.goto(f"{api.url}/#/runs/r")
    expect(row(page, "r:1").locator(".mark")).to_have_text(["child silent", "handed off"])
    expect(row(page, "r:2").locator(".mark")).to_have_text("earlier attempt")
