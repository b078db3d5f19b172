from playwright.sync_api import expect

from tests.support.databases import on_sqlite
from tests.support.identity_provider import IdentityProvider

pytestmark = on_sqlite


def test_a_token_with_200_groups_signs_in(serve, page):
    with IdentityProvider() as provider:
        api = serve(provider.settings, workers=1)
        groups = [f"{n:0100}" for n in range(200)]
        api.headers = provider.bearer(groups=groups, perm=["dag/*"])
        api.create("Mine")
        page.goto(f"{api.url}/#/triggers")
        page.get_by_label("Token").fill(api.headers["Authorization"].removeprefix("Bearer "))
        page.keyboard.press("Enter")
        expect(page.get_by_text("Mine")).to_be_visible()
