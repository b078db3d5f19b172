"""The system's Chromium, driven by Playwright."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from infra.local_servers import find_program
from tests.support.servers import required


@contextmanager
def chromium():
    on_mac = next(Path("/Applications").glob("*Chrom*.app/Contents/MacOS/*"), None)
    program = find_program("chromium", "chromium-browser", "google-chrome") or on_mac
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=required(program, "Chromium"))
