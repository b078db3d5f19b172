"""What is being read or typed stays where it is."""

from playwright.sync_api import expect

from tests.support.browser import check_accessibility, poll_now, selected
from tests.support.entries import T0, node, run


def line(message):
    return {"at": T0, "level": "INFO", "message": message}


def log_up_to(api, count):
    """As the writer sends them: the first lines, a count of those left out, and the last."""
    lines = [line(f"line {n}") for n in range(count)]
    kept = [*lines[:20], {"omitted": count - 100}, *lines[-80:]]
    api.store(node("r", 1, "running", logs=kept))


def test_a_live_log_waits_while_it_is_read_and_then_follows_again(api, page):
    api.store(run("r", "running"), node("r", 2, logs=[line(f"other {n}") for n in range(900)]))
    log_up_to(api, 110)
    page.goto(f"{api.url}/#/runs/r?node=r:1")
    log, paused = page.get_by_role("log"), page.get_by_text("New lines are waiting")

    def grows_under(text, count):
        before = log.get_by_text(text, exact=True).bounding_box()
        log_up_to(api, count)
        poll_now(page)
        expect(paused).to_be_visible()
        assert log.get_by_text(text, exact=True).bounding_box() == before

    log.get_by_text("line 108").select_text()
    grows_under("line 108", 300)
    assert page.evaluate("String(getSelection())").strip() == "line 108"
    page.evaluate("getSelection().removeAllRanges()")
    expect(log.get_by_text("line 299")).to_be_in_viewport()
    expect(paused).to_be_hidden()

    log.get_by_text("line 230").scroll_into_view_if_needed()
    grows_under("line 230", 500)
    page.get_by_role("treeitem").last.click()
    expect(log.get_by_text("other 899")).to_be_in_viewport()


def test_a_traceback_is_folded_under_its_message(api, page):
    frames = "".join(f'  File "a.py", line {n}, in f\n    f()\n' for n in range(40))
    message = f"Charge failed\nTraceback (most recent call last):\n{frames}KeyError: 'card'\n"
    api.store(run("r"), node("r", 1, logs=[line("Charging"), line(message)]))
    page.goto(f"{api.url}/#/runs/r?node=r:1")
    log = page.get_by_role("log")
    head, summary = log.get_by_text("Charge failed", exact=True), log.locator("summary")
    expect(summary).to_have_text("All 83 lines: KeyError: 'card'")
    for shown in (log.get_by_text("Charging"), head, summary):
        expect(shown).to_be_in_viewport()
    check_accessibility(page)
    summary.click()
    expect(log.get_by_text("line 39")).to_be_visible()
    expect(head).to_be_in_viewport()


def test_the_selection_stays_on_a_narrow_screen_and_a_fold_shows_its_holes(api, page):
    inside = [node("r", seq, parentSeq=1) for seq in range(2, 60) if seq != 30]
    api.store(run("r"), node("r", 1), *inside)
    page.set_viewport_size({"width": 420, "height": 560})
    page.goto(f"{api.url}/#/runs/r?node=r:1")
    expect(selected(page)).to_have_attribute("data-key", "r:1")
    for keys, row in [("j" * 8, "r:9"), (["End"], "r:59"), (["Home"], "r:1")]:
        page.evaluate("scrollTo(0, 0)")
        for key in keys:
            page.keyboard.press(key)
        expect(selected(page)).to_have_attribute("data-key", row)
        expect(selected(page)).to_be_in_viewport(ratio=0.9)
    expect(selected(page)).not_to_contain_text("holes below")
    page.keyboard.press("c")
    expect(selected(page)).to_contain_text("holes below")


def test_escape_closes_only_a_form_in_which_nothing_was_entered(api, page):
    page.goto(f"{api.url}/#/triggers")
    new, form = page.get_by_role("button", name="New trigger"), page.get_by_role("dialog")
    new.click()
    expect(form).to_be_visible()
    page.keyboard.press("Escape")
    expect(form).to_have_count(0)

    new.click()
    form.get_by_label("Name").fill("Nightly")
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(form).to_contain_text("Escape keeps what you entered")
    expect(form.get_by_label("Name")).to_have_value("Nightly")
    form.get_by_role("button", name="Cancel").click()
    expect(form).to_have_count(0)
