"""The top of a run's page, and its inspector."""

from playwright.sync_api import expect

from tests.support.browser import check_accessibility
from tests.support.callers import run_path
from tests.support.entries import T0, node, raw_node, run, sub


def test_a_run_shows_its_cause_its_chain_and_every_hole(api, page):
    cause = {"topic": "order.paid", "executionId": "first"}
    api.store(run("r", "failed", error="outer", cause=cause, labels={"order": "48213"}))
    api.store(*(sub("r", seq, f"lost{seq}") for seq in range(1, 10)))
    api.store(node("r", 10, "failed", T0 + 20, node="charge", error="HTTP 402", stack="at pay()"))
    api.store(run("next", cause={"topic": "x", "executionId": "r"}))
    page.goto(f"{api.url}/#/runs/r")

    header = page.locator(".run-header")
    for text in (
        "Probably failed at charge: HTTP 402",
        "own error: outer",
        "order.paid from first",
    ):
        expect(header).to_contain_text(text)
    expect(page.get_by_role("region", name="Details")).to_contain_text("at pay()")
    holes = page.get_by_label("9 holes").get_by_role("button", name="Show")
    expect(holes).to_have_count(9)
    check_accessibility(page)
    holes.nth(6).click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("step-7")
    expect(header.get_by_role("link", name="order=48213")).to_be_visible()
    header.get_by_role("link", name="Caused 1 run").click()
    expect(page.get_by_role("main")).to_contain_text("next")


def test_copy_keeps_digits_order_and_quotes(api, page):
    api.store(
        run("r"),
        raw_node("r", 1, b'"input":{"20":1,"10":2,"startedAt":1766722626123456789},"result":"12"'),
    )
    page.goto(f"{api.url}/#/runs/r?node=r:1")
    expected = {"input": '{"20":1,"10":2,"startedAt":1766722626123456789}', "result": '"12"'}
    for name, text in expected.items():
        page.get_by_role("button", name=f"Copy {name}").click()
        assert "".join(page.evaluate("navigator.clipboard.readText()").split()) == text


def test_a_tree_is_pinned_and_then_erased(api, page):
    page.expected.append("410")
    api.store(run("r", params="a secret"), node("r", 1))
    page.goto(f"{api.url}/#/runs/r")
    page.get_by_role("button", name="Pin…").click()
    page.get_by_label("Reason").fill("post-mortem")
    page.keyboard.press("Enter")
    expect(page.locator(".run-header")).to_contain_text("Pinned by anonymous: post-mortem")

    page.get_by_role("button", name="Erase…").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("1 run, for everyone. The tree is pinned.")
    page.keyboard.press("Enter")
    assert api.get(run_path("r"))["derived"]["pin"]["reason"] == "post-mortem"
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_role("main")).to_contain_text("erased")
    expect(page.get_by_role("main")).not_to_contain_text("a secret")
