"""Photographs the demo's run view for the README: python -m scripts.screenshot FILE."""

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
    page = browser.new_page(viewport={"width": 1280, "height": 770}, device_scale_factor=1.5)
    page.goto(f"{service.url}/#/runs/{SHOWCASE_ID}")
    page.get_by_role("heading", name="Error").wait_for()
    page.screenshot(path=sys.argv[1])
