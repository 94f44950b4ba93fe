"""Headless browsers from PATH, and what the tests of the pages do in them."""

import shutil
from contextlib import contextmanager

import pytest

# Firefox would otherwise look for updates and settings, which no test needs.
_OFFLINE = {"network.dns.disabled": True, "network.trr.mode": 5}


@contextmanager
def launched(name="chromium"):
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not on PATH")
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    with api.sync_playwright() as playwright:
        if name == "chromium":
            browser = playwright.chromium.launch(executable_path=path)
        else:  # this channel drives a stock Firefox, by WebDriver BiDi
            settings = dict(channel="moz-firefox", firefox_user_prefs=_OFFLINE)
            browser = playwright.firefox.launch(executable_path=path, **settings)
        with browser:
            yield browser


def notice(page):
    """What the page says once it has finished."""
    page.wait_for_selector("#progress", state="hidden")
    return page.text_content("#notice")


def focused(page):
    return page.evaluate("document.activeElement.id")


def is_in_view(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["y"] >= 0 and int(box["y"] + box["height"]) <= page.viewport_size["height"]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def copied(page):
    """Presses Copy, and pastes over the source."""
    page.click("#copy")
    page.wait_for_selector("#copy:has-text('Copied')")
    page.fill("#source", "")
    page.press("#source", "ControlOrMeta+v")
    return page.input_value("#source")
