import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # Most tests here need no browser.

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a page, which must neither request anything but itself nor report an error."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(folder, fragment=""):
        page, url = context.new_page(), (folder / "report.html").as_uri()
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(url + fragment)
        return page

    open_page.trouble = trouble
    yield open_page
    context.close()
    assert not trouble
