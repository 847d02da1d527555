"""Steps that tests in Chromium share."""

from playwright.sync_api import expect

from tests.support.cluster import API_KEY
from tests.support.waiting import DEADLINE_SECONDS


def log_in(page, key=API_KEY):
    page.set_default_timeout(1000 * DEADLINE_SECONDS)
    page.goto("/")
    page.get_by_label("API key").fill(key)
    press(page, "Log in")
    expect(page.get_by_role("button", name="Log out")).to_be_visible()
    return page


def click(page, name):
    page.get_by_role("link", name=name).first.click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def confirm(page, name):
    """Presses a button that asks first."""
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, name)


def shows(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)
