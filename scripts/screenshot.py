"""Photographs the demo for the README: python -m scripts.screenshot FOLDER."""

import sys
import tempfile
from pathlib import Path

from rp_dag.demo import SHOWCASE_ID
from tests.support.browser import chromium
from tests.support.servers import RunningService, wait_for

with (
    tempfile.TemporaryDirectory() as folder,
    RunningService(Path(folder), ("dev", "--demo"), data_dir=folder) as service,
    chromium() as browser,
):
    wait_for(lambda: "is running" in service.log.read_text(), 60)
    page = browser.new_page(viewport={"width": 1280, "height": 666}, device_scale_factor=1.5)
    page.goto(f"{service.url}/#/runs/{SHOWCASE_ID}")
    page.get_by_role("log").wait_for()
    page.get_by_text("Fired by").wait_for()
    page.screenshot(path=Path(sys.argv[1], "run-view.png"))
    page.goto(f"{service.url}/#/problems")
    page.get_by_role("log").wait_for(state="detached")
    page.locator("main [data-state=fresh]").first.wait_for()
    bottom = page.get_by_role("main").evaluate("main => main.getBoundingClientRect().bottom")
    page.set_viewport_size({"width": 1280, "height": round(bottom)})
    page.screenshot(path=Path(sys.argv[1], "problems.png"))
