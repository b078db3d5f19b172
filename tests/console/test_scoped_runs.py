"""The console marks the runs that a token may not read, and does not link to them."""

from playwright.sync_api import expect

from tests.api.log.test_scoped_runs import THEIRS, delegation
from tests.api.test_access import SECURED, signed
from tests.support.entries import run


def test_another_teams_run_is_marked_and_is_no_link(serve, page):
    api = serve(SECURED)
    api.headers = signed()
    cause = {"topic": "paid", "executionId": "bottom"}
    api.store(*delegation(), run("next", "failed", workflow=THEIRS, cause=cause))
    page.goto(f"{api.url}/#/runs/top")
    token = signed(workflows=["shop/*"])["Authorization"].removeprefix("Bearer ")
    page.get_by_label("Token").fill(token)
    page.get_by_label("Token").press("Enter")

    details = page.get_by_role("region", name="Details")
    expect(details).to_contain_text("child outside your scope")
    expect(details).to_contain_text(THEIRS)
    expect(details.get_by_role("link", name="middle")).to_have_count(0)

    page.goto(f"{api.url}/#/runs/bottom")
    main = page.get_by_role("main")
    expect(main).to_contain_text(f"{THEIRS} (outside your scope)")
    expect(main).to_contain_text(f"{THEIRS} (next, outside your scope)")
    expect(main.get_by_role("link", name=THEIRS)).to_have_count(0)
