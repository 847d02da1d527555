"""Chromium, logged in to a real server. Any test fails on an error in the page, or a request that leaves the server."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import log_in
from tests.support.programs import installed
from tests.support.waiting import DEADLINE_SECONDS

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser(server):
    """Playwright holds this thread's event loop, so it starts after the server and ends with the module."""
    program = installed("chromium", "chromium-browser")
    expect.set_options(timeout=1000 * DEADLINE_SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@pytest.fixture(scope="module")
def watched_page(browser, server):
    page, faults = browser.new_page(base_url=server.url), []
    # Chromium reports a violation of the content security policy as an error on the console.
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(f"{server.url}/") or faults.append(request.url))
    return log_in(page), faults


@pytest.fixture
def faults(watched_page):
    return watched_page[1]


@pytest.fixture
def page(watched_page, faults):
    yield watched_page[0]
    found, faults[:] = list(faults), []
    assert found == []
