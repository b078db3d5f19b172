"""A monitor's token, which reads counts and problems and nothing else."""

import time

from playwright.sync_api import expect

from tests.support.callers import SCRIPT
from tests.support.entries import node, run
from tests.support.tokens import SECURED, signed_in, token


def test_every_page_that_a_monitor_is_offered_opens_without_error_text(serve, page):
    page.expected = ["401"]
    api, began = serve(SECURED), int(time.time() * 1000) - 2000
    entries = run("r", "failed", began, error="Hush"), node("r", 1, started=began)
    signed_in(api, "runtime").store(*entries)
    page.goto(f"{api.url}/#/problems")
    page.get_by_label("Token").fill(token("monitor"))
    page.keyboard.press("Enter")
    main = page.get_by_role("main")
    expect(main).to_contain_text(f"{SCRIPT} has failed once with a new error")
    expect(main).not_to_contain_text("Hush")

    page.get_by_role("navigation").get_by_role("link", name="Workflows").click()
    expect(main.get_by_role("heading", name="Workflows", exact=True)).to_be_visible()
    main.get_by_role("link", name="Steps over time").click()
    expect(main).to_contain_text("step-")
    expect(main).not_to_contain_text("Hush")
