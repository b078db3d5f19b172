"""What people paste into the console."""

from playwright.sync_api import expect

from tests.support.entries import node, run
from tests.support.tokens import SECURED, signed_in, token


def test_a_pasted_header_a_phrase_labels_and_ids_all_lead_to_the_run(serve, page):
    page.expected = ["404"]
    api = signed_in(serve(SECURED, workers=1), "runtime")
    api.store(
        run("exec-1a", "failed", error="Timed out", labels={"order": "7", "shop": "x"}),
        run("exec-2b", "failed", error="Timed out", labels={"order": "8", "shop": "x"}),
        run("exec-3c", "failed", error="Refused", labels={"shop": "x"}),
        node("exec-1a", 1),
    )
    page.goto(f"{api.url}/#/runs")
    rows = page.locator("tbody tr")
    for label, typed, count in [
        ("Token", f"Bearer {token()}", 3),
        ("Error contains", '"timed out"', 2),
        ("Label", " order = 7 ", 1),
        ("Label", "shop=x", 1),
    ]:
        page.get_by_label(label, exact=True).fill(typed)
        page.keyboard.press("Enter")
        expect(rows).to_have_count(count)
    expect(page.locator(".filters .chip")).to_have_text(["Label: order=7", "Label: shop=x"])

    page.goto(f"{api.url}/#/runs/%20exec-1a%20")
    page.get_by_role("treeitem").click()
    expect(page.get_by_label("Details")).to_contain_text("#1 of exec-1a")
    page.goto(f"{api.url}/#/runs/exec-1")
    expect(page.get_by_role("main")).to_contain_text("It may be cut short")
    page.get_by_role("link", name="exec-1a").click()
    expect(page.get_by_role("treeitem")).to_be_visible()
