"""The system's Chromium, driven by Playwright."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from infra.local_servers import find_program
from tests.support.paths import ROOT
from tests.support.servers import required, wait_for

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
# Describing the elements that pass, and sending that out of the page, costs more than the check.
_VIOLATIONS = """async () => {
    const {violations} = await axe.run({preload: false, resultTypes: ["violations"]});
    return violations.map(violation => [violation.id, violation.nodes[0].html]);
}"""


def chromium_program():
    on_mac = next(Path("/Applications").glob("*Chrom*.app/Contents/MacOS/*"), None)
    # The shell is the same engine without the browser's own interface, so a page opens for a
    # third of the CPU time.
    names = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    return required(find_program(*names) or on_mac, "Chromium")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_program())


def selected(page):
    return page.get_by_role("treeitem", selected=True)


def check_accessibility(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text("utf-8"))
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(_VIOLATIONS) == []


def expire_token_at_next_click(page):
    """Any sooner, a poll could be refused first, and the sign-in dialog would block the click."""
    expire = "() => sessionStorage.setItem('rp-dag token', 'expired')"
    page.evaluate(f"addEventListener('click', {expire}, {{capture: true, once: true}})")


def poll_now(page):
    """As when the reader returns to the tab: every live part of the page loads at once."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def close_dialog(page):
    """As Escape does. The key itself is lost in the frame in which the focused field is locked."""
    page.get_by_role("dialog").evaluate("dialog => dialog.close()")
    page.locator("dialog").wait_for(state="detached")


def copied(page, label):
    """What the button puts on the clipboard, which it does a moment after the click."""
    page.evaluate("navigator.clipboard.writeText('')")
    page.get_by_role("button", name=label).click()
    return wait_for(lambda: page.evaluate("navigator.clipboard.readText()"))


def hold(page, pattern):
    """Holds requests back. Gives a function that waits for one, and gives the first."""
    routes = []
    page.route(pattern, lambda route: routes.append(route))

    def first():
        page.evaluate("0")  # Playwright runs handlers only during a call.
        return routes and routes[0]

    return lambda: wait_for(first)
