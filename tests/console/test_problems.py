"""The Problems page, and resolving and muting errors."""

import json
import re
import time

from playwright.sync_api import expect

from infra.tokens import Tokens
from tests.conftest import CATALOGUE
from tests.support.browser import check_accessibility, poll_now
from tests.support.entries import run

MARKUP = "<img src=x onerror=alert(1)>"


def now():
    return int(time.time() * 1000)


def test_the_console_opens_on_problems_which_come_live_and_lead_on(serve, page):
    api = serve({"RP_DAG_SILENT_AFTER": "1s"}, workers=2)
    page.goto(api.url)
    expect(page.get_by_role("main")).to_contain_text(re.compile("No runs yet.*pip install"))
    check_accessibility(page)
    api.store(run("fine"))
    expect(page.get_by_role("heading", name="All is well")).to_be_visible()
    api.create("Nightly", script="late.js", owner="billing", expect={"every": "1s"})
    api.store(
        run("bad", "failed", now() - 1000, error=MARKUP),
        run("gone", "running", now() - 3_600_000),
    )
    lines = page.locator(".problems > li")
    expect(lines).to_have_text(
        [re.compile(text) for text in ("^overdue.*billing", "^new error.*<img", "^run silent")]
    )
    check_accessibility(page)
    for name, shown in {"Trigger": "late.js", "Runs with this error": "bad", "Run": "gone"}.items():
        lines.get_by_role("link", name=name, exact=True).click()
        expect(lines).to_have_count(0)
        expect(page.locator("body")).to_contain_text(shown)
        page.go_back()

    page.get_by_label("Owner").select_option("billing")
    page.reload()
    expect(lines).to_have_text([re.compile("Nightly")])
    page.goto(f"{api.url}/#/problems?limit=1&owner=")
    expect(page.get_by_role("main")).to_contain_text("3 problemsThe first 1 are shown")
    page.get_by_role("link", name="Show all").click()
    expect(lines).to_have_count(3)


def test_an_error_is_resolved_returns_and_is_muted(api, page):
    page.expected = ["403"]
    api.store(run("a", "failed", now() - 2000, error="boom"))
    page.goto(api.url)
    page.get_by_role("button", name="Resolve…").click()
    dialog = page.get_by_role("dialog")
    refusal = {
        "content_type": "application/problem+json",
        "body": json.dumps({"detail": "Not you"}),
    }
    page.route("**/resolution?*", lambda route: route.fulfill(status=403, **refusal), times=1)
    dialog.get_by_label("Reason").fill("Fixed in v2")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_have_text("Not you")
    check_accessibility(page)
    dialog.get_by_role("button", name="Resolve").click()
    expect(page.get_by_role("heading", name="All is well")).to_be_visible()

    page.get_by_role("link", name="Errors").click()
    group = page.locator(".error-groups > li")
    expect(group).to_contain_text(re.compile("resolved on .* by anonymous: “Fixed in v2”"))
    api.store(run("b", "failed", now(), error="boom"))
    poll_now(page)
    expect(group).to_contain_text("returned on")
    page.get_by_role("button", name="Mute…").click()
    dialog.get_by_role("combobox").select_option("7 days")
    dialog.get_by_role("button", name="Mute").click()
    expect(group).to_contain_text("muted until")
    check_accessibility(page)
    muted = api.get("/v1/errors")["items"][0]["muted"]
    assert muted["until"] - muted["at"] == 7 * 86_400_000

    page.get_by_role("button", name="Unmute").click()
    expect(group).not_to_contain_text("muted")
    page.get_by_role("button", name="Resolve…").click()
    dialog.get_by_role("button", name="Resolve").click()
    page.get_by_role("button", name="Unresolve").click()
    expect(group).not_to_contain_text("resolved")


def test_a_list_that_is_behind_does_not_say_that_all_is_well(api, page):
    lagging = api.get("/v1/problems") | {"behind": {"commits": 7, "ms": 4000}}
    page.route("**/v1/problems", lambda route: route.fulfill(json=lagging))
    page.goto(api.url)
    expect(page.get_by_role("heading", name="No problem is known so far")).to_be_visible()


def test_each_token_opens_on_what_it_may_read(serve, page):
    secured = CATALOGUE | {"ACCESS_JWT_SECRET": "s" * 32}
    api, tokens = serve(secured, workers=2), Tokens(secured, None)
    api.headers = {"Authorization": f"Bearer {tokens.mint('runtime', 'r', 600)}"}
    api.store(run("a", "failed", now() - 2000, error="boom"))
    page.goto(api.url)
    for role, heading in {"deployer": "Triggers", "viewer": "with a new error"}.items():
        page.get_by_label("Token").fill(tokens.mint(role, role, 600))
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=heading).first).to_be_visible()
        expect(page.get_by_role("button", name="Resolve…")).to_have_count(0)
        page.get_by_role("button", name="Sign out").click()
