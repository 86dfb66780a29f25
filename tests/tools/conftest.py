"""Headless Chromium with the network off, for the tests of pages."""

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def visit(browser, job):
    """Opens report.html, which must raise no error or dialog, and ask for nothing."""
    page = browser.new_page(viewport={"width": 1300, "height": 900}, offline=True)
    file, troubles = job.folder / "report.html", []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on("request", lambda request: request.url == file.as_uri() or troubles.append(request))

    def open_page():
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert troubles == []


@pytest.fixture
def show(visit, job):
    """Opens a trace's page."""

    def open_report(trace, *options):
        job.run("mpyprof-report", *options, trace, "-o", "report.html")
        page = visit()
        assert page.get_attribute("body", "data-drawn-ms")
        return page

    return open_report
