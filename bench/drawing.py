"""Prints the seconds from opening a report in Chromium until it is drawn: `drawing.py PAGE`."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    print(float(page.wait_for_function("document.body.dataset.drawnMs").json_value()) / 1e3)
