"""The web page in headless Chromium, served from this computer as static files."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from tests.clients.examples import (
    EXPORT,
    HTML,
    LINES,
    http_server,
    needs_installed,
    needs_program,
    python_results,
)

pytestmark = [pytest.mark.slow, needs_program("chromium"), needs_installed("js/node_modules", "js")]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def site(browser, terms_onnx, tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    for path in [*(EXPORT / "js").iterdir(), terms_onnx]:
        (root / path.name).symlink_to(path)
    with http_server(partial(SimpleHTTPRequestHandler, directory=root)) as address:
        yield f"http://{address}/"


@pytest.fixture
def page(browser, site):
    """Fails a test in which the page throws, or asks another site for anything."""
    page, requests, errors = browser.new_page(), [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
    assert all(url.startswith(site) for url in requests)


def notice(page):
    page.wait_for_selector("#controls:enabled")
    return page.text_content("#notice")


def generate(page, text):
    page.fill("#source", text)
    page.click("#generate")
    cut = "length limit" in notice(page)
    return page.text_content("#output"), int(cut)


def test_a_named_model_writes_what_python_does_and_html_stays_text(page, site, terms_onnx):
    page.goto(f"{site}?model=terms.onnx")
    assert notice(page) == "Loaded terms.onnx."
    texts = [*LINES, "A dog runs.\n\n  Two men eat. Why?\n", "A picture"]
    assert [generate(page, text) for text in texts] == python_results(terms_onnx, texts)
    assert HTML in page.text_content("#output")
    assert page.locator("#output *").count() == 0

    assert generate(page, "dog " * 40)[0] == ""
    assert "refused" in notice(page)


def test_a_picked_file_after_one_that_is_no_model(page, site, characters_onnx):
    page.goto(site)
    page.set_input_files("#model", {"name": "a.onnx", "mimeType": "text/plain", "buffer": b"text"})
    assert "not an ONNX file" in notice(page)
    assert page.is_disabled("#generate")
    page.set_input_files("#model", characters_onnx)
    assert notice(page) == "Loaded characters.onnx."
    assert [generate(page, text) for text in LINES] == python_results(characters_onnx, LINES)


def test_a_model_must_be_on_the_same_site(page, site):
    page.goto(f"{site}?model=missing.onnx")
    assert "404" in notice(page)
    with http_server(SimpleHTTPRequestHandler) as other:
        page.goto(f"{site}?model=http://{other}/terms.onnx")
        assert "own site" in notice(page)
