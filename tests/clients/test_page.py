"""The web page in headless Chromium and Firefox, served from this computer as static files."""

import re
import shutil
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.text import sentences
from tests.browsers import copied, focused, is_in_view, launched, notice, scrolls_sideways
from tests.clients.examples import (
    HTML,
    IDS_ONNX,
    LINES,
    STATUSES,
    WARNINGS,
    Answer,
    http_server,
    needs_installed,
    page_folder,
    python_answers,
)
from tests.clients.firefox import firefox
from tests.recordings import tone, write_wav
from tests.speech_models import tiny_whisper

pytestmark = [pytest.mark.slow, needs_installed("js/node_modules", "js")]

PAGE = ["index.html", "page.js", "worker.js", "model.js", "form.js", "page.css"]
DIST = "node_modules/onnxruntime-web/dist"
RUNTIME = ["ort.wasm.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"]
TEXTS = [*LINES, "A picture"]
ENDLESS = "A dog runs in the Park. " * 900  # the page finds no place to cut it

in_both = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture(scope="module")
def in_firefox(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.fixture
def downloads():
    """While it is clear, the site holds back the files whose names start with "late"."""
    allowed = threading.Event()
    allowed.set()
    yield allowed
    allowed.set()


@pytest.fixture
def site(tmp_path, downloads):
    """Serves `tmp_path`, with just the files that the manual says to publish."""
    (tmp_path / DIST).mkdir(parents=True)
    folder = page_folder()
    for name in [*PAGE, *(f"{DIST}/{name}" for name in RUNTIME)]:
        (tmp_path / name).symlink_to(folder / name)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

        def do_GET(self):
            if self.path.startswith("/late"):
                downloads.wait(60)
            with suppress(ConnectionError):  # the page was stopped
                super().do_GET()

    with http_server(Handler) as address:
        yield f"http://{address}/"


@pytest.fixture
def page(request, site):
    """Fails a test in which the page throws, or it or its worker asks another site for anything."""
    if getattr(request, "param", None) == "firefox":
        yield request.getfixturevalue("in_firefox")
        return
    page, requests, errors = request.getfixturevalue("browser").new_page(), [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda each: requests.append(each.url))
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


def generate(page, text):
    page.fill("#source", text)
    page.click("#generate")
    said = re.fullmatch(r'(.*?)\n?(?:The model loses "(.+)"\.)?', notice(page), re.S)
    statuses = {"Done.": 0, "": 0} | {words: status for status, words in WARNINGS.items()}
    assert said[0]
    return Answer(page.text_content("#output"), statuses[said[1]], said[2] or "")


@pytest.mark.parametrize(
    "page", [pytest.param("chromium", marks=pytest.mark.smoke), "firefox"], indirect=True
)
def test_it_writes_what_python_does_and_html_stays_text(page, load, text_terms_onnx):
    load(text_terms_onnx)
    assert [generate(page, text) for text in TEXTS] == python_answers(text_terms_onnx, TEXTS)
    assert HTML in page.text_content("#output")
    assert page.evaluate("document.querySelector('#output *')") is None
    assert page.text_content("h1") == page.title() == text_terms_onnx.name


@in_both
def test_a_long_text_comes_in_parts_that_add_up_to_python_s_output(page, load, text_terms_onnx):
    load(text_terms_onnx)
    texts = [
        "\n A dog runs.\n\n  Two men eat. Why? \n| a | b |\n\n ",
        "Dr. Dog eats approx. Two men eat a hot dog near the water. " * 9,
        "The children play near the water. " * 5 + '<a title="near the water. A dog runs here. A">',
    ]
    for text, expected in zip(texts, python_answers(text_terms_onnx, texts), strict=True):
        page.fill("#source", text)
        page.press("#source", "Control+Enter")
        notice(page)
        assert page.text_content("#output") == expected.text


def test_the_page_cuts_prose_only_where_the_file_would(page, load, parts_onnx, corpora):
    news = (corpora / "wmt/newstest2014.en").read_text("utf-8").splitlines()
    text = " ".join(line for line in news if not re.search(r"[<{[`]", line))
    load(parts_onnx)
    page.fill("#source", text := text[:100_000].strip())
    page.click("#generate")
    notice(page)
    parts = page.text_content("#output").split("¶")[:-1]
    assert len(parts) > 200 and "".join(parts) == text
    assert [each for part in parts for each in sentences.split(part)] == sentences.split(text)


@in_both
def test_progress_and_a_notice_among_many_lines(page, load, parts_onnx):
    load(parts_onnx)
    page.evaluate("""(() => {
        const bar = document.getElementById("progress");
        window.seen = [];
        new MutationObserver(() => seen.push(bar.value)).observe(bar, {attributeFilter: ["value"]});
    })()""")
    page.fill("#source", "A dog.\n" * 11 + "Nr. 123\n" + "A cat.\n" * 4)
    page.click("#generate")
    assert notice(page) == f"Line 12: {WARNINGS[4]}" and is_in_view(page, "#notice")
    assert page.text_content("mark") == "Nr. 123\n¶"
    seen = page.evaluate("window.seen")
    assert len(seen) == 16 and seen == sorted(seen) and seen[-1] == 1
    assert page.text_content("#output") == copied(page)


@in_both
def test_a_file_that_is_replaced_on_disk(page, site, tmp_path, long_outputs_onnx, statuses_onnx):
    picked = shutil.copy(long_outputs_onnx, tmp_path / "model.onnx")
    page.goto(site)
    page.set_input_files("#model", picked)
    assert notice(page) == "Loaded model.onnx."
    shutil.copy(statuses_onnx, picked)
    page.fill("#source", ENDLESS)
    page.click("#generate")
    page.click("#stop")
    assert notice(page) == "Stopped."
    assert [generate(page, "A dog")] == python_answers(long_outputs_onnx, ["A dog"])
    assert page.input_value("#model") == ""  # or a browser would not tell of the same name again
    page.set_input_files("#model", picked)
    assert notice(page) == "Loaded model.onnx." and generate(page, "abc") == Answer("abc", 3)


@in_both
def test_generate_loads_a_model_that_was_stopped(page, site, tmp_path, downloads, statuses_onnx):
    (tmp_path / "late.onnx").symlink_to(statuses_onnx)
    downloads.clear()
    page.goto(f"{site}?model=late.onnx")
    page.click("#stop")
    assert notice(page) == "Stopped."
    downloads.set()
    assert generate(page, "abc") == Answer("abc", 3) and page.text_content("h1") == "late.onnx"


def test_notices(page, load, text_onnx):
    load(text_onnx("word"))
    assert generate(page, "dog " * 5000) == Answer("", 2)
    texts = [*LINES, "☃", HTML]
    answers = [generate(page, text) for text in texts]
    assert answers == python_answers(text_onnx("word"), texts)
    assert {answer.status for answer in answers} >= {0, 1} and answers[-2].lost_text == "☃"
    assert "<img" in notice(page) and page.locator("#notice *").count() == 0


@in_both
def test_each_status_has_its_words(page, load, statuses_onnx):
    load(statuses_onnx)
    for status in STATUSES:
        assert generate(page, "a" * status) == Answer("a" * status, status)


def test_it_says_how_to_replace_a_file_that_takes_ids(page, site):
    page.goto(site)
    page.set_input_files("#model", IDS_ONNX)
    assert "takes ids" in notice(page) and "keras-seq2seq export MODEL" in notice(page)
    assert page.get_attribute("#notice", "class") == "error"


def test_each_required_input_gets_a_field(page, load, languages_onnx, options_onnx):
    load(languages_onnx)
    assert page.text_content("#about") == "Writes French, German."
    page.click("#generate")
    assert notice(page) == "Choose a target language above."
    page.get_by_label("Target language").select_option(label="German (de)")
    page.click("#generate")
    assert "beam_size must be a whole number" in notice(page)
    page.get_by_label("Beam size").fill("2")
    for code in "de", "fr":
        page.get_by_label("Target language").select_option(code)
        expected = python_answers(languages_onnx, ["A dog"], target_language=code, beam_size=2)
        assert [generate(page, "A dog")] == expected

    page.set_input_files("#model", options_onnx)
    assert notice(page) == "Loaded options.onnx."
    for label, value in ("Top p", "5.5"), ("Protect", "true"), ("Source prefix", "ä: "):
        page.get_by_label(label).fill(value)
    assert generate(page, "a") == Answer("ä: ", 5)
    assert page.locator("#options input").count() == 3


@in_both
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
        assert not scrolls_sideways(page)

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
    page.click("#generate")
    assert notice(page) == "Choose an ONNX file first."
    page.set_input_files("#model", {"name": "a.onnx", "mimeType": "text/plain", "buffer": b"text"})
    assert "not an ONNX file" in notice(page)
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


def test_it_says_when_its_own_scripts_fail_to_load(page, site, tmp_path):
    page.route("**/*", lambda route: route.continue_())  # turns the cache off
    (tmp_path / "worker.js").unlink()
    page.goto(site)
    assert "worker failed to load" in notice(page)
    (tmp_path / "page.js").unlink()
    page.goto(site)
    assert "needs JavaScript" in page.text_content("#notice")


def test_a_speech_model_takes_an_audio_file(page, load, tmp_path):
    (folder := tmp_path / "made").mkdir()
    ks.export_onnx(tiny_whisper(timestamps=False), folder / "speech.onnx")
    load(folder / "speech.onnx")
    (folder / "empty.wav").touch()
    page.set_input_files("#audio", folder / "empty.wav")
    assert "empty.wav is damaged" in notice(page) and not page.is_visible("#source")
    sound = tone(1.5) * tone(1.5, hertz=2)
    page.set_input_files("#audio", clip := write_wav(folder / "a.wav", np.outer(sound, [1, -1])))
    notice(page)
    (expected,) = ks.load(folder / "speech.onnx").search([clip])
    assert page.text_content("#output") == expected.hypotheses[0].text.strip() != ""
    assert page.text_content("#audio-name") == "a.wav: 1.5 seconds"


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
