"""Debian's Chromium, headless, able to reach nothing but this machine."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

DEADLINE_MS = 60_000


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or pytest.skip("needs Debian's package chromium")
    expect.set_options(timeout=DEADLINE_MS)
    arguments = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=arguments) as browser,
    ):
        yield browser


@contextlib.contextmanager
def visit(browser, url, width=1280, **options):
    """Open a page. It must raise no error, and ask for nothing outside ``url``."""
    errors, requests = [], []
    with browser.new_page(viewport={"width": width, "height": 800}, **options) as page:
        page.set_default_timeout(DEADLINE_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "net::ERR" in line.text or errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page
    assert not errors
    assert all(request.startswith(url) for request in requests)


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
