"""The top of a run's page, and its inspector."""

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, close_dialog, copied, hold
from tests.support.callers import run_path
from tests.support.entries import T0, node, raw_node, run, sub


def test_a_run_shows_its_cause_its_chain_and_every_hole(api, page):
    cause = {"topic": "order.paid", "executionId": "first"}
    api.store(run("r", "failed", error="outer", cause=cause, labels={"order": 48213, "no": []}))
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
    expect(header.get_by_role("link", name="=")).to_have_text(["order=48213"])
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
        assert "".join(copied(page, f"Copy {name}").split()) == text


def test_a_tree_is_pinned_and_then_erased(api, page):
    page.expected = ["410", "503"]
    api.store(run("r", params="a secret"), node("r", 1))
    page.goto(f"{api.url}/#/runs/r")
    page.get_by_role("button", name="Pin…").click()
    page.get_by_label("Reason").fill("post-mortem")
    pin = hold(page, "**/pin?*")
    page.keyboard.press("Enter")
    close_dialog(page)
    pin().fulfill(status=503)
    expect(page.get_by_role("alert")).to_contain_text("The server answered 503")
    page.unroute_all()
    page.get_by_role("button", name="Pin", exact=True).click()
    expect(page.locator(".run-header")).to_contain_text("Pinned by anonymous: post-mortem")

    page.get_by_role("button", name="Erase…").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("1 run, for everyone. The tree is pinned.")
    page.get_by_label("Reason").press("Enter")
    expect(page.get_by_label("Reason")).to_be_enabled()
    assert api.get(run_path("r"))["derived"]["pin"]["reason"] == "post-mortem"
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_role("main")).to_contain_text("erased")
    expect(page.get_by_role("main")).not_to_contain_text("a secret")
