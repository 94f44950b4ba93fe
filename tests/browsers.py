"""Headless Chromium from PATH, and what the tests of the pages do in a browser."""

import shutil
import time
from contextlib import contextmanager

import pytest


@contextmanager
def launched():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def notice(page):
    """What the page says once it has finished."""
    page.wait_for_selector("#progress[hidden]", state="attached")
    return page.text_content("#notice")


def focused(page):
    return page.evaluate("document.activeElement.id")


def is_in_view(page, selector):
    box = f"document.querySelector({selector!r}).getBoundingClientRect()"
    return page.evaluate(f"{box}.top >= 0 && Math.floor({box}.bottom) <= innerHeight")


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def copied(page):
    """Presses Copy, and pastes over the source."""
    page.click("#copy")
    deadline = time.monotonic() + 60
    while page.text_content("#copy") != "Copied":
        assert time.monotonic() < deadline
    page.fill("#source", "")
    page.press("#source", "Control+v")
    return page.input_value("#source")
