import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium

expect.set_options(timeout=15_000)


@pytest.fixture(scope="package")
def browser():
    """Not for the session: while Playwright is open, no other test can call `asyncio.run`."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test on any console error, except for the refusals that the test expects."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        opened, errors = context.new_page(), []
        opened.expected = []
        opened.on(
            "console", lambda message: message.type == "error" and errors.append(message.text)
        )
        opened.on("pageerror", lambda error: errors.append(error.stack))
        yield opened
    assert [text for text in errors if not any(known in text for known in opened.expected)] == []


@pytest.fixture(params=["sqlite"])
def database_url(database_url):
    """The console sees only the API, which tests/api holds to both databases."""
    return database_url


@pytest.fixture
def api(serve):
    return serve(workers=2)
