"""The Triggers page and its dialogs, in Chromium against a real service."""

import re

from playwright.sync_api import expect

from infra.tokens import Tokens
from tests.conftest import CATALOGUE
from tests.support.browser import check_accessibility, expire_token_at_next_click
from tests.support.entries import run

SECURED = CATALOGUE | {"ACCESS_JWT_SECRET": "s" * 32}
BIG = 1766722626123456789
IS_UNCOVERED = """element => {
    const {right, top, height} = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(right - 2, top + height / 2));
}"""


def token(subject, role="operator"):
    return Tokens(SECURED, None).mint(role, subject, 600)


def act_as(api, subject):
    api.headers = {"Authorization": f"Bearer {token(subject)}"}


def sign_in(page, text):
    page.get_by_label("Token", exact=True).fill(text)
    page.keyboard.press("Enter")


def reasons(api):
    return [edit["reason"] for edit in api.get("/v1/history")["items"]]


def lose_next_answer(page, method):
    """The service does what is asked, and the browser never hears."""

    def lose(route):
        if route.request.method != method or lost:
            return route.fallback()
        lost.append(route.fetch().status)
        return route.abort()

    lost = []
    page.route(re.compile("/v1/triggers"), lose)


def test_edits_of_different_keys_all_hold_and_the_form_is_what_is_saved(serve, page):
    page.expected = ["401"]
    api = serve(SECURED, workers=2)
    act_as(api, "ann")
    params = {"20": 1, "10": {"a": 1, "b": 1}, "startedAt": BIG, "gone": 1, "both": 1}
    trigger = api.create("Mine", params=params)
    page.goto(f"{api.url}/#/triggers")
    sign_in(page, token("me"))
    page.get_by_label("Edit Mine").click()
    form = page.get_by_role("dialog", name="Edit trigger")

    form.get_by_label("Reason").fill("mine")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("A reason is kept only with a change")

    form.get_by_label("Parameters").fill('{"a": ":", "a": 2}')
    form.get_by_role("button", name="Save").click()
    expect(form.get_by_label("Parameters")).to_have_accessible_description("A key is repeated")

    typed = f'{{"20":2,"10":{{"a":2,"b":1}},"startedAt":{BIG},"both":2,"5":1.50}}'
    form.get_by_label("Parameters").fill(typed)
    api.update(trigger, params=params | {"10": {"a": 1, "b": 3}, "both": 3}, reason="tuning")
    act_as(api, "bob")
    api.update(trigger, topic="theirs", script="not/listed.js", enabled=False)
    form.get_by_label("Reason").press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("ann (tuning) and bob changed")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("You also changed params.both.")
    expect(form.get_by_label("Topic")).to_have_value("theirs")
    expect(form.get_by_label("Workflow")).to_have_value("not/listed.js")
    expect(form.get_by_label("Enabled")).not_to_be_checked()
    merged = f'{{"20":2,"10":{{"a":2,"b":3}},"startedAt":{BIG},"both":2,"5":1.50}}'
    assert "".join(form.get_by_label("Parameters").input_value().split()) == merged
    check_accessibility(page)
    assert len(reasons(api)) == 3

    # Back to the value that the form opened with, which is now a change. And the token expires.
    form.get_by_label("Topic").fill(trigger["topic"])
    expire_token_at_next_click(page)
    form.get_by_role("button", name="on top").click()
    with page.expect_request(lambda request: request.method == "PATCH") as patch:
        sign_in(page, token("me"))
    expect(form).to_be_hidden()
    assert re.match('"3-[0-9a-f]{16}', patch.value.headers["if-match"])
    stored = api.request("GET", f"/v1/triggers/{trigger['id']}")
    assert merged.encode() in stored.content
    assert (stored.json["topic"], stored.json["enabled"]) == (trigger["topic"], False)
    assert reasons(api)[3:] == ["mine"]

    page.get_by_role("button", name="Sign out").click()
    sign_in(page, token("looker", "viewer"))
    expect(page.get_by_role("link", name="Mine")).to_be_visible()
    page.goto(f"{api.url}/#/triggers/{trigger['id']}")
    expect(page.get_by_role("dialog")).to_contain_text(f'"startedAt": {BIG}')
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Close"])
    check_accessibility(page)
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{api.url}/#/triggers")


def test_a_switch_takes_a_reason_and_is_followed_until_it_is_live(api, page):
    trigger = api.create("Mine", "a.*")
    api.ok("PUT", "/v1/runtimes/one", {"revision": 1, "bus": "up"})
    api.ok("PUT", "/v1/runtimes/two", {"revision": 9, "bus": "up"})
    page.goto(f"{api.url}/#/triggers")
    expect(page.get_by_text("Current at revision 1: 1 of 2 runtimes")).to_be_visible()
    page.get_by_label("Published topic").fill("a.b ")
    page.keyboard.press("Enter")
    expect(page.get_by_text("runs workflows/a.js")).to_be_visible()

    page.get_by_role("switch").dblclick()
    page.get_by_label("Reason").fill("flooding")
    page.get_by_role("button", name="Switch off").dblclick()
    expect(page.get_by_text("It is disabled")).to_be_visible()
    status = page.locator(".edit-status")
    expect(status).to_contain_text("2 of 2 runtimes have yet to take revision 2: one, two")
    for name in ("one", "two"):
        api.ok("PUT", f"/v1/runtimes/{name}", {"revision": 2, "bus": "up"})
    expect(status).to_have_text(
        "Switched off Mine. Revision 2 is live on every listed runtime (2)."
    )
    check_accessibility(page)

    page.get_by_role("switch").dblclick()
    expect(page.get_by_role("switch")).to_be_checked()
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.get_by_label("Edit Mine").click()
    page.get_by_role("button", name="Delete").dblclick()
    question = page.get_by_role("dialog", name="Delete")
    expect(question.get_by_role("button", name="Cancel")).to_be_focused()
    api.update(trigger, topic="b", reason="still needed")
    question.get_by_role("button", name="Delete").dblclick()
    expect(question.get_by_role("alert")).to_contain_text("still needed")
    assert reasons(api) == [None, "flooding", None, "still needed"]
    question.get_by_role("button", name="Delete anyway").click()
    expect(page.get_by_text("No triggers yet")).to_be_visible()
    expect(status).to_contain_text("revision 5")


def test_an_edit_whose_answer_was_lost_is_known_as_ones_own(api, page):
    page.expected = ["ERR_FAILED", "409"]
    page.goto(f"{api.url}/#/triggers")
    form = page.get_by_role("dialog")

    def save_unanswered(method, name):
        lose_next_answer(page, method)
        form.get_by_label("Name").fill(name)
        page.keyboard.press("Enter")
        expect(form.get_by_role("alert")).to_contain_text("may have gone through")

    page.get_by_role("button", name="New trigger").click()
    form.get_by_label("Topic").fill("a ")
    save_unanswered("POST", "First")
    form.get_by_label("Name").fill("Second")
    page.keyboard.press("Enter")

    page.get_by_label("Edit Second").click()
    save_unanswered("PATCH", "Third")
    [trigger] = api.get("/v1/triggers")["items"]
    api.update(trigger, topic="theirs")
    form.get_by_role("button", name="Save").click()
    expect(form).to_be_hidden()
    expect(page.locator(".edit-status")).to_contain_text("Saved Third. No runtime is listed")

    page.get_by_label("Edit Third").click()
    save_unanswered("PATCH", "Mistake")
    form.get_by_label("Name").fill("Third")
    page.keyboard.press("Enter")
    expect(form).to_be_hidden()
    names = [edit["name"] for edit in api.get("/v1/history")["items"]]
    assert names == ["First", "Second", "Third", "Third", "Mistake", "Third"]


def test_a_last_run_that_is_silent_or_cancelled_says_so(serve, page):
    api = serve(workers=2, silent_after="1s")
    runs = {"silent": ("running", {}), "cancelled": ("failed", {"cancelled": True})}
    for state, (status, fields) in (runs | {"failed": ("failed", {})}).items():
        trigger = api.create(state)
        fired = {"id": trigger["id"], "revision": trigger["revision"]}
        api.store(run(state, status, trigger=fired, **fields))
    page.goto(f"{api.url}/#/triggers")
    states = [re.compile(f"{state}$") for state in ("silent", "cancelled", "failed")]
    expect(page.locator(".triggers .last-run .badge")).to_have_text(states)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.locator(".triggers time").first.evaluate(IS_UNCOVERED), width
    marks = {
        item["executionId"]: item.keys() & {"silent", "cancelled"}
        for item in api.get("/v1/stats/triggers")["items"]
    }
    assert marks == {"silent": {"silent"}, "cancelled": {"cancelled"}, "failed": set()}
