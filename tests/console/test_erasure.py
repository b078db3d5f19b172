"""Erasing from the console, and what the browser keeps afterwards."""

import re

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, chromium_program
from tests.support.entries import T0, node, run, sub

SECRET = "sk-live-7f3a9c1e5b"


def test_the_dialog_names_the_whole_tree_and_then_the_runs_that_it_caused(api, page):
    page.expected.append("410")
    api.store(run("top"), sub("top", 1, "child"), run("child", parentExecutionId="top"))
    api.store(run("next", cause={"topic": "x", "executionId": "child"}))
    page.goto(f"{api.url}/#/runs/child")
    page.get_by_role("button", name="Erase…").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("2 runs.*whole tree of top"))
    page.get_by_role("button", name="Erase", exact=True).click()
    page.get_by_role("dialog", name="Erased 2 runs").get_by_role("link", name="next").click()
    expect(page).to_have_url(re.compile("runs/next"))
    assert api.run_ids() == {"next"}


def test_what_the_filters_match_is_counted_and_then_erased(api, page):
    ada = {"params": {"to": "ada"}}
    api.store(run("batch", started=T0 - 1, **ada), run("held", **ada), run("other"))
    api.store(*(run(f"part-{n}", parentExecutionId="batch", **ada) for n in range(150)))
    api.ok("PUT", "/v1/executions/held/pin")
    page.goto(f"{api.url}/#/runs")
    expect(page.get_by_text("153 runs", exact=True)).to_be_visible()
    opener, dialog = page.get_by_role("button", name="Erase these"), page.get_by_role("dialog")
    expect(opener).to_be_hidden()
    # The address cannot choose for the reader.
    page.goto(f"{api.url}/#/runs?q=ada&tree=true&dryRun=false")
    opener.click()
    expect(dialog).to_contain_text(re.compile(r"151 runs in 1 tree.*skips 1 run.*\(1 pinned"))
    check_accessibility(page)
    assert api.get("/v1/executions", count="true")["totalCount"] == 153
    dialog.get_by_role("button", name="Erase").click()
    expect(dialog).to_contain_text("Erased 151 runs in 1 tree.Skipped 1 run")
    dialog.get_by_role("button", name="Close").click()
    expect(page.locator("tbody code[title]")).to_have_text(["held"])

    opener.click()
    expect(dialog.get_by_role("button", name="Erase")).to_be_disabled()
    dialog.get_by_label("Also erase pinned").check()
    dialog.get_by_role("button", name="Erase").click()
    expect(dialog).to_contain_text("Erased 1 run in 1 tree (1 pinned).")
    assert api.run_ids() == {"other"}


def test_polls_get_304s_and_the_profile_on_disk_holds_no_payload(api, browser, tmp_path):
    api.store(run("r", params={"key": SECRET}), node("r", 1, result=SECRET))
    profile, kind = tmp_path / "profile", browser.browser_type
    with kind.launch_persistent_context(profile, executable_path=chromium_program()) as context:
        page = context.new_page()
        with page.expect_response(lambda r: r.url.endswith("executions/r") and r.status == 304):
            page.goto(f"{api.url}/#/runs/r?node=r:1")
        expect(page.get_by_role("main")).to_contain_text(SECRET)
        # Without the console's help, the answers' own headers must keep them off the disk.
        for path in ("", "/r", "/r/tree", "/r/nodes/1", "/r/export", "/r/export?format=otlp"):
            read = "url => fetch(url).then(answer => answer.text())"
            assert SECRET in page.evaluate(read, f"v1/executions{path}")
        page.get_by_role("button", name="Erase…").click()
        page.get_by_role("button", name="Erase", exact=True).click()
        expect(page.get_by_role("heading", name="Erased")).to_be_visible()
    files = [file for file in profile.rglob("*") if file.is_file()]
    assert any("Cache" in file.parts for file in files)
    forms = [SECRET.encode(encoding) for encoding in ("utf-8", "utf-16-le")]
    assert [file for file in files if any(form in file.read_bytes() for form in forms)] == []


def test_held_replies_are_dropped_by_an_erasure_and_by_a_change_of_token(api, page):
    api.store(run("a"), run("b"))
    page.goto(f"{api.url}/#/triggers")
    expect(page.get_by_text("No triggers yet")).to_be_visible()  # So it has signed in.
    statuses = []
    page.on("response", lambda r: r.url.endswith("executions/a") and statuses.append(r.status))
    page.evaluate(
        """async () => {
            const api = await import("./console/shared/api.js");
            const read = () => api.get("v1/executions/a");
            const readTwice = () => read().then(read);
            await readTwice();
            await api.erase("v1/executions/b", {});
            await readTwice();
            api.setToken(null);
            await readTwice();
        }"""
    )
    assert statuses == [200, 304] * 3


def test_a_confirmation_takes_only_what_was_shown_and_asks_about_a_grown_tree(api, page):
    api.store(*(run(f"r{n}", params="ada") for n in range(3)), node("r0", 1, node="call ada"))
    api.store(run("next", cause={"topic": "x", "executionId": "r1"}))
    page.goto(f"{api.url}/#/runs?q=ada")
    page.get_by_role("button", name="Erase these").click()
    dialog = page.get_by_role("dialog")
    shown = "3 runs in 3 trees.*q=ada.*r2 workflows/a.js.*The step call ada.*caused by it.*next"
    expect(dialog).to_contain_text(re.compile(shown))
    api.store(*(run(f"late{n}", params="ada") for n in range(37)))
    api.store(run("joined", parentExecutionId="r0"))
    dialog.get_by_role("button", name="Erase").click()
    expect(dialog).to_contain_text("Erased 2 runs in 2 trees.Skipped 2 runs in 1 tree that changed")
    dialog.get_by_role("button", name="Erase those 2 runs").click()
    expect(dialog).to_contain_text("Erased 4 runs in 3 trees.")
    assert len(api.run_ids()) == 37 + 1


def test_one_tree_that_grew_during_the_question_is_asked_about_again(api, page):
    page.expected.append("410")
    api.store(run("top"))
    page.goto(f"{api.url}/#/runs/top")
    page.get_by_role("button", name="Erase…").click()
    expect(page.get_by_role("dialog")).to_contain_text("This removes 1 run")
    api.store(run("joined", parentExecutionId="top"))
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("has changed.*removes 2 runs"))
    assert api.run_ids() == {"top", "joined"}
    page.get_by_role("button", name="Erase", exact=True).click()
    expect(page.get_by_role("heading", name="Erased")).to_be_visible()


def test_stopping_says_how_many_had_gone(api, page):
    api.store(*(run(f"r{n}", params="ada") for n in range(150)))
    page.goto(f"{api.url}/#/runs?q=ada")
    page.get_by_role("button", name="Erase these").click()
    held = []
    page.route("**/v1/erasures*", lambda route: held.append(route))
    page.get_by_role("button", name="Erase", exact=True).click()
    page.get_by_role("button", name="Stop").click()
    held[0].continue_()
    expect(page.get_by_role("dialog")).to_contain_text("100 runs in 100 trees had gone")
    assert len(api.run_ids()) == 50
