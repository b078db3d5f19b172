"""What every page rests on: exact JSON, formats, requests, the address and signing in."""

import json

import pytest
from playwright.sync_api import expect

from infra.tokens import Tokens
from tests.conftest import CATALOGUE
from tests.support.browser import check_accessibility, expire_token_at_next_click, hold
from tests.support.entries import node, run

BIG = "1766722626123456789"


def call(page, module, function, *arguments):
    script = f"async all => ({function})(await import('/console/shared/{module}.js'), ...all)"
    return page.evaluate(script, list(arguments))


def test_values_are_exact_and_figures_are_plain(api, page):
    page.goto(f"{api.url}/#/workflows")
    value = (
        f'{{"20":1.0,"10":["7",-0,1e400,"a\\":"],"startedAt":{BIG},"seq":1.50,'
        f'"__proto__":{{"2":null,"1":{{"p95Ms":{BIG}}}}},"rawJSON":"x","toJSON":1}}'
    )
    assert call(page, "json", "(m, text) => m.jsonText(m.parseJson(text))", value) == value
    edit = """m => {
        const object = m.parseJson('{"20":1,"b":2,"10":3}');
        Object.assign(object, {20: "4", 5: 5});
        delete object.b;
        return m.jsonText(object);
    }"""
    assert call(page, "json", edit) == '{"20":"4","10":3,"5":5}'

    row = f'{{"seq":1,"startedAt":2.0,"input":{value},"lastAt":{BIG},"rows":{value}}}'
    answer = f'{{"rows":[{row}],"before":{value},"derived":{{"p95Ms":3.0}}}}'
    read = """(m, text) => {
        const {rows: [row], before, derived} = m.parseAnswer(text);
        const written = [row.input, row.rows, before, row.lastAt].map(v => m.jsonText(v));
        return [row.startedAt + derived.p95Ms, ...written];
    }"""
    assert call(page, "json", read, answer) == [5, value, value, value, BIG]

    durations = {999.4: "999 ms", 999.6: "1.00 s", 9999: "10.0 s", 59_990: "59.9 s", 6e4: "1 m 0 s"}
    shown = call(page, "format", "(m, ...all) => all.map(m.duration)", *durations)
    assert shown == list(durations.values())


def test_a_page_outlasts_bad_answers_and_no_answer(api, page):
    page.clock.install()
    page.goto(f"{api.url}/#/workflows")
    place = page.locator("main [data-state]")
    expect(place).to_contain_text("No run was counted")
    faults = {
        "a web page answered": lambda route: route.fulfill(content_type="text/html", body="<p>"),
        "cut off": lambda route: route.fulfill(content_type="application/json", body='{"items":['),
        "did not answer in 8 s": lambda route: page.clock.fast_forward(8000),
    }
    for notice, fault in faults.items():
        request = hold(page, "**/v1/workflows")
        page.clock.fast_forward(15_000)
        fault(request())
        expect(page.locator("#doubt")).to_contain_text(notice)
        expect(place).to_have_attribute("data-state", "stale")
        page.unroute_all()
        page.clock.fast_forward(2000)
        expect(place).to_have_attribute("data-state", "fresh")
        expect(page.locator("#doubt")).to_be_empty()


def test_an_answer_goes_once_its_subject_is_forbidden_or_gone(api, page):
    page.expected = ["403", "404", "410"]
    api.store(run("r", params="a secret"), node("r", 1))
    page.goto(f"{api.url}/#/runs/r")
    main = page.get_by_role("main")
    problem = {"content_type": "application/problem+json", "body": json.dumps({"detail": "No"})}
    for status, title in {403: "Not allowed", 404: "Not found", 410: "Erased"}.items():
        expect(main).to_contain_text("a secret")
        page.route(
            "**/v1/**", lambda route, _, status=status: route.fulfill(status=status, **problem)
        )
        expect(main.get_by_role("heading")).to_have_text([title])
        expect(main).not_to_contain_text("a secret")
        expect(page.locator("#doubt")).to_be_empty()
        page.unroute_all(behavior="wait")


@pytest.mark.parametrize(
    ("address", "control", "event"),
    [
        ("runs/one", "input[type=checkbox]", "change"),
        ("runs", "input[type=checkbox]", "change"),
        ("history", "[name=actor]", "change"),
    ],
)
def test_back_is_not_undone_by_the_page_that_is_left(api, page, address, control, event):
    api.store(run("one"), node("one", 1))
    page.goto(f"{api.url}/#/workflows")
    heading = page.get_by_role("heading", name="Workflows", exact=True)
    expect(heading).to_be_visible()
    page.goto(f"{api.url}/#/{address}")
    expect(heading).to_have_count(0)
    # Between "popstate" and "hashchange" the address is new, and the old page still runs.
    act_late = """(control, event) => addEventListener("popstate", () => {
        control.checked = true;
        control.dispatchEvent(new Event(event, {bubbles: true, cancelable: true}));
    })"""
    page.locator(control).first.evaluate(act_late, event)
    page.go_back()
    expect(heading).to_be_visible()
    assert page.url.endswith("#/workflows")


def test_a_token_outlasts_a_500_and_a_form_outlasts_its_token(serve, page):
    page.expected = ["401", "500"]
    secured = CATALOGUE | {"ACCESS_JWT_SECRET": "s" * 32}
    api, tokens = serve(secured, workers=2), Tokens(secured, None)
    first, second = (tokens.mint("operator", name, 600) for name in ("first", "second"))
    api.headers = {"Authorization": f"Bearer {first}"}
    api.update(api.create("Mine", "old"), topic="new")
    page.goto(f"{api.url}/#/history?view=past&point=1")
    page.get_by_label("Token").fill(first)
    page.keyboard.press("Enter")
    expect(page.locator("#who")).to_contain_text("first")

    problem = {"content_type": "application/problem+json", "body": json.dumps({"detail": "Broke"})}
    page.route("**/v1/me", lambda route: route.fulfill(status=500, **problem), times=1)
    page.reload()
    expect(page.get_by_text("Broke")).to_be_visible()
    page.get_by_role("button", name="Restore Mine").click()
    page.get_by_label("Reason").fill("typed before")

    expire_token_at_next_click(page)
    page.get_by_role("dialog").get_by_role("button", name="Restore").click()
    dialog = page.get_by_role("dialog", name="Sign in again")
    expect(dialog.get_by_label("Token")).to_be_focused()
    check_accessibility(page)
    dialog.get_by_label("Token").fill(second)
    page.keyboard.press("Enter")
    expect(page.get_by_text("The chain verifies: 3 events")).to_be_visible()
    last = api.get("/v1/history")["items"][-1]
    assert (last["actor"], last["reason"]) == ("second", "typed before")
    expect(page.locator("#who")).to_contain_text("second")
