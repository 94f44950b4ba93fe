"""The web page in headless Chromium, served from this computer as static files."""

import re
import shutil
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tests.clients.examples import (
    EXPORT,
    HTML,
    IDS_ONNX,
    LINES,
    STATUSES,
    WARNINGS,
    Answer,
    http_server,
    needs_installed,
    needs_program,
    python_answers,
)

pytestmark = [pytest.mark.slow, needs_program("chromium"), needs_installed("js/node_modules", "js")]

PAGE = ["index.html", "page.css", "page.js", "worker.js", "model.js"]
DIST = "node_modules/onnxruntime-web/dist"
RUNTIME = ["ort.wasm.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"]
TEXTS = [*LINES, "A dog runs.\n\n  Two men eat. Why?\n", "A picture"]
ENDLESS = "A dog runs in the park. " * 900


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def site(tmp_path):
    """Serves `tmp_path`, with just the files that the manual says to publish."""
    (tmp_path / DIST).mkdir(parents=True)
    for name in [*PAGE, *(f"{DIST}/{name}" for name in RUNTIME)]:
        (tmp_path / name).symlink_to(EXPORT / "js" / name)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

    with http_server(Handler) as address:
        yield f"http://{address}/"


@pytest.fixture
def page(browser, site):
    """Fails a test in which the page throws, or it or its worker asks another site for anything."""
    page, requests, errors = browser.new_page(), [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
    assert all(url.removeprefix("blob:").startswith(site) for url in requests)


@pytest.fixture
def load(page, site, tmp_path):
    def open_page_with(model: Path):
        (tmp_path / model.name).symlink_to(model)
        page.goto(f"{site}?model={model.name}")
        assert notice(page) == f"Loaded {model.name}."

    return open_page_with


@contextmanager
def other_site():
    """Yields its address, and the paths that it has been asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http_server(Handler) as address:
        yield f"http://{address}/", asked


def notice(page):
    page.wait_for_selector("#progress", state="hidden")
    return page.text_content("#notice")


def generate(page, text):
    page.fill("#source", text)
    page.click("#generate")
    said = re.fullmatch(r'(.*?)\n?(?:The model loses "(.+)"\.)?', notice(page), re.S)
    statuses = {"Done.": 0, "": 0} | {words: status for status, words in WARNINGS.items()}
    assert said[0]
    return Answer(page.text_content("#output"), statuses[said[1]], said[2] or "")


def focused(page):
    return page.evaluate("document.activeElement.id")


@pytest.mark.smoke
def test_it_writes_what_python_does_and_html_stays_text(page, load, text_terms_onnx):
    load(text_terms_onnx)
    assert [generate(page, text) for text in TEXTS] == python_answers(text_terms_onnx, TEXTS)
    assert HTML in page.text_content("#output")
    assert page.locator("#output *").count() == 0


def test_notices(page, load, text_onnx):
    load(text_onnx("word"))
    assert generate(page, "dog " * 5000) == Answer("", 2)
    texts = [*LINES, "☃", HTML]
    answers = [generate(page, text) for text in texts]
    assert answers == python_answers(text_onnx("word"), texts)
    assert {answer.status for answer in answers} >= {0, 1} and answers[-2].lost_text == "☃"
    assert "<img" in notice(page) and page.locator("#notice *").count() == 0


def test_each_status_has_its_words(page, load, statuses_onnx):
    load(statuses_onnx)
    for status in STATUSES:
        assert generate(page, "a" * status) == Answer("a" * status, status)


def test_it_says_how_to_replace_a_file_that_takes_ids(page, site):
    page.goto(site)
    page.set_input_files("#model", IDS_ONNX)
    assert "takes ids" in notice(page) and "keras-seq2seq export MODEL" in notice(page)
    assert page.is_disabled("#generate")


def test_each_required_input_gets_a_field(page, load, languages_onnx, options_onnx):
    load(languages_onnx)
    page.click("#generate")
    assert "beam_size must be a whole number" in notice(page)
    page.get_by_label("Beam size").fill("2")
    for code in "de", "fr":
        page.get_by_label("Target language").fill(code)
        expected = python_answers(languages_onnx, ["A dog"], target_language=code, beam_size=2)
        assert [generate(page, "A dog")] == expected

    page.set_input_files("#model", options_onnx)
    assert notice(page) == "Loaded options.onnx."
    for label, value in ("Top p", "5.5"), ("Protect", "true"), ("Source prefix", "ä: "):
        page.get_by_label(label).fill(value)
    assert generate(page, "a") == Answer("ä: ", 5)
    assert page.locator("#options input").count() == 3


def test_t5_small(page, load, t5_onnx):
    load(t5_onnx)
    texts = ["The house is wonderful. Open the door.\n\n  Two men are eating.", "Hello {name}."]
    answers = [generate(page, text) for text in texts]
    assert answers == python_answers(t5_onnx, texts)
    assert answers[0].text.startswith("Das Haus ist wunderbar. ") and "{name}" in answers[1].text


def test_it_stays_usable_while_it_works_and_generates_again_after_stop(
    page, load, long_outputs_onnx
):
    load(long_outputs_onnx)
    assert page.is_disabled("#stop")
    page.fill("#source", ENDLESS)
    page.click("#generate")
    page.set_default_timeout(10_000)
    page.wait_for_timeout(1000)
    page.fill("#source", "A dog")
    assert page.text_content("#notice") == "Generating…"
    assert page.is_visible("#progress") and page.is_disabled("#generate")

    (worker,) = page.workers
    with worker.expect_event("close"):
        page.click("#stop")
    assert notice(page) == "Stopped." and page.text_content("#output") == ""
    page.set_default_timeout(120_000)
    assert [generate(page, "A dog")] == python_answers(long_outputs_onnx, ["A dog"])


def test_a_file_that_is_picked_during_a_run_takes_over(page, load, long_outputs_onnx, text_onnx):
    load(long_outputs_onnx)
    page.fill("#source", ENDLESS)
    page.click("#generate")
    page.set_input_files("#model", text_onnx("word"))
    assert notice(page) == "Loaded text-word.onnx."
    assert [generate(page, "A dog")] == python_answers(text_onnx("word"), ["A dog"])


def test_the_keyboard_keeps_its_place(page, load, long_outputs_onnx):
    load(long_outputs_onnx)
    page.fill("#source", "A dog")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "length limit" in notice(page) and focused(page) == "generate"

    page.fill("#source", ENDLESS)
    for key in "Tab", "Enter", "Enter", "Tab", "Enter":  # the second Enter must start nothing
        page.keyboard.press(key)
    assert notice(page) == "Stopped." and focused(page) == "stop"


def test_it_fits_320_pixels(page, site, long_outputs_onnx):
    def assert_fits():
        assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(site)
    file = {"name": "a" * 80 + ".onnx", "mimeType": "", "buffer": long_outputs_onnx.read_bytes()}
    page.set_input_files("#model", file)
    assert notice(page).startswith("Loaded")
    assert_fits()
    assert generate(page, "Ж" * 80).lost_text
    assert_fits()
    page.fill("#source", ENDLESS)
    page.click("#generate")
    assert_fits()
    assert page.is_visible("#progress")


def test_a_picked_file_after_one_that_is_no_model(page, site, text_onnx):
    page.goto(site)
    assert notice(page) == "Choose a model."
    page.set_input_files("#model", {"name": "a.onnx", "mimeType": "text/plain", "buffer": b"text"})
    assert "not an ONNX file" in notice(page)
    assert page.is_disabled("#generate")
    for kind in "char", "byte_pairs":
        page.set_input_files("#model", text_onnx(kind))
        assert notice(page) == f"Loaded text-{kind}.onnx."
        assert [generate(page, text) for text in LINES] == python_answers(text_onnx(kind), LINES)


@pytest.mark.parametrize("damaged", [False, True], ids=["missing", "damaged"])
@pytest.mark.parametrize("name", RUNTIME)
def test_it_says_when_the_runtime_fails_to_load(page, site, tmp_path, name, damaged):
    (tmp_path / DIST / name).unlink()
    if damaged:
        (tmp_path / DIST / name).write_text("<html>")
    page.goto(site)
    assert "ONNX Runtime failed to load" in notice(page)
    page.set_input_files("#model", IDS_ONNX)
    assert "ONNX Runtime failed to load" in notice(page)
    assert page.is_disabled("#generate")


def test_it_says_when_its_own_scripts_fail_to_load(page, site, tmp_path):
    for name, message in [("worker.js", "worker failed to load"), ("page.js", "needs JavaScript")]:
        (tmp_path / name).unlink()
        page.route("**/*", lambda route: route.continue_())  # turns the cache off
        page.goto(site)
        assert message in notice(page)


def test_a_model_must_be_on_the_same_site(page, site):
    page.goto(f"{site}?model=missing.onnx")
    assert "404" in notice(page)
    with other_site() as (other, asked):
        page.goto(f"{site}?model={other}model.onnx")
        assert "own site" in notice(page) and not asked


def test_the_worker_cannot_ask_another_site(browser, site):
    with other_site() as (other, asked), browser.new_page() as page:
        page.goto(site)
        notice(page)
        page.workers[0].evaluate("url => fetch(url).catch(() => {})", other)
        assert not asked
