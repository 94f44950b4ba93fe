"""The page at / and the OpenAPI page."""

import json
import re
from contextlib import contextmanager, nullcontext

import pytest

from tests.browsers import copied, focused, is_in_view, launched, notice, scrolls_sideways
from tests.clients.examples import HTML, STATUSES, WARNINGS, with_languages
from tests.recordings import Counter, tone, write_wav
from tests.serving.nginx import proxied
from tests.serving.servers import running, until

UNREACHABLE = "The server cannot be reached. Check that it is running, and try again."


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_a_page_names_only_files_of_the_server_and_by_relative_paths(client, path):
    files = re.findall(
        r'<(?:link|script)[^>]* (?:src|href)="(.*?)"', client.ask(path).body.decode()
    )
    assert [client.ask(f"/{file}").code for file in files] == [200] * 3


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails a test in which the page throws, or asks for anything that is not on loopback."""
    requests, errors = [], []
    with browser.new_page(viewport={"width": 360, "height": 640}) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors and all(url.startswith("http://127.0.0.1:") for url in requests)


@pytest.fixture(params=["direct", "behind nginx"])
def way(request, tmp_path):
    """Turns a client of the server into one that takes this way to it."""
    return nullcontext if request.param == "direct" else lambda client: proxied(client, tmp_path)


def visit(page, client):
    page.goto(client.url)
    return notice(page)


def generate(page, text):
    page.fill("#source", text)
    page.press("#source", "Control+Enter")
    return notice(page)


def is_error(page):
    return page.get_attribute("#notice", "class") == "error"


@contextmanager
def answering(page, *lines):
    """For what no small model gives on demand."""
    body = "".join(
        json.dumps({"index": 0, "remaining": len(lines) - i, "text": "", **line}) + "\n"
        for i, line in enumerate(lines, 1)
    )
    with page.route("**/v1/generate", lambda route: route.fulfill(body=body)):
        yield


@pytest.mark.slow
def test_it_names_the_model_and_writes_what_python_does_as_text(page, client, alone, way):
    text = f"A dog {HTML} runs.\nA cat."
    with way(client) as reached:
        assert visit(page, reached) == ""
        assert page.text_content("h1") == page.title() == "en-de.onnx"
        generate(page, text)
    expected = alone.results([text])[0].hypotheses[0].text
    assert page.text_content("#output") == expected
    assert copied(page) == re.sub("\r\n?", "\n", expected)  # as any text field does
    assert HTML in expected and not page.query_selector("img")
    assert not page.is_visible("#key") and not page.is_visible("select")


@pytest.mark.slow
def test_a_server_that_stops_midway_and_comes_back_with_a_key(page, gated, way):
    with running(gated) as client, way(client) as reached:
        visit(page, reached)
        with gated.running_batch("b"):
            page.fill("#source", "a\nb")
            page.click("#generate")
            page.wait_for_selector("#progress[value='0.5']")
            client.crash()
            assert notice(page) == f"{UNREACHABLE}\nThe output is incomplete."
        assert is_error(page) and page.text_content("#output")
        assert generate(page, "a").removesuffix(" A proxy answered with HTTP 502.") == UNREACHABLE

        with running(gated, port=client.port, api_key="sesame", title="other.onnx"):
            assert "needs an API key. Ask whoever runs it" in generate(page, "a")
            assert is_error(page) and focused(page) == "key"
            for wrong in "sesam", "sésame ☃":
                page.fill("#key", wrong)
                assert "refuses this key" in generate(page, "a")
            page.fill("#key", " sesame ")
            generate(page, "a")
            assert not is_error(page) and page.text_content("h1") == "other.onnx"


@pytest.mark.slow
def test_stop_ends_the_search(page, client, gated):
    visit(page, client)
    with gated.running_batch("b") as runs:
        page.fill("#source", "a\nb")
        page.click("#generate")
        page.wait_for_selector("#progress[value='0.5']")
        until(lambda: runs)
        page.click("#stop")
        assert notice(page) == "Stopped.\nThe output is incomplete."
        until(lambda: runs[0].terminate)


@pytest.mark.slow
def test_the_docs_run_their_example_of_a_glossary(page, client, way):
    with way(client) as reached:
        page.goto(f"{reached.url}docs")
        page.click(".opblock-summary-path[data-path='/v1/generate']")
        page.click("text=Try it out")
        with page.expect_response(f"{reached.url}v1/generate") as answer:
            page.click("text=Execute")
        assert "Vierbeiner" in answer.value.json()["results"][0]["text"]
    assert not page.query_selector(".errors-wrapper")


@pytest.mark.slow
def test_each_status_has_its_words(page, client):
    visit(page, client)
    for status in {*STATUSES} - {0, 2}:
        with answering(page, {"text": "Hund", "status": status}):
            assert generate(page, "dog") == WARNINGS[status]
        assert page.text_content("#output") == "Hund" and not is_error(page)
    with answering(page, {"status": 0, "lost_text": "☃"}):
        assert generate(page, "☃") == 'The model loses "☃".'
    assert "Its length is" in generate(page, "a b " * 5000) and is_error(page)


@pytest.mark.slow
def test_a_notice_is_in_view_and_names_its_lines(page, client):
    visit(page, client)
    lines = [{"text": f"Zeile {i}\n", "status": 4 * (i in (7, 15))} for i in range(1, 17)]
    page.set_viewport_size({"width": 360, "height": 320})
    with answering(page, *lines):
        assert generate(page, "line\n" * 16) == f"Lines 7, 15: {WARNINGS[4]}"
    assert is_in_view(page, "#notice") and not scrolls_sideways(page)
    assert page.locator("mark").all_text_contents() == ["Zeile 7\n", "Zeile 15\n"]


@pytest.mark.slow
def test_a_model_of_several_languages(page, tmp_path):
    from keras_seq2seq.models.generators import generator_of
    from tests.helpers import shake, small_transformer

    model = shake(small_transformer(stack={"num_layers": 1}, tokenizer=with_languages()))
    options = {"no_repeat_ngram_size": 2, "max_length": 8}
    generator = generator_of(model)
    with running(generator, defaults=options) as client:
        visit(page, client)
        assert page.text_content("#about") == "Writes French, German."
        assert generate(page, "A dog") == "Choose a target language above."
        assert is_error(page) and focused(page) == "target-language"
        outputs = {}
        for code, label in ("de", "German (de)"), ("fr", "French (fr)"):
            page.select_option("#target-language", label=label)
            generate(page, "A dog")
            outputs[code] = page.text_content("#output")
            (result,) = model.search(["A dog"], target_language=code, **options)
            assert outputs[code] == result.hypotheses[0].text
        assert outputs["de"] != outputs["fr"]
    with running(generator, defaults=options | {"target_language": "French"}) as client:
        visit(page, client)
        generate(page, "A dog")
        assert page.input_value("#target-language") == "fr"
        assert page.text_content("#output") == outputs["fr"]


@pytest.mark.slow
def test_a_speech_model_takes_an_audio_file(page, tmp_path, way):
    def pick(name, seconds):
        page.set_input_files("#audio", write_wav(tmp_path / name, tone(seconds)))

    with running(counter := Counter([HTML, "Two."])) as client, way(client) as reached:
        visit(page, reached)
        assert not page.is_visible("#source") and not scrolls_sideways(page)
        page.click("#generate")
        assert notice(page) == "Choose an audio file first."
        for seconds, words in (0, "The file holds no sound."), (0.5, "No speech was found."):
            pick("short.wav", seconds)
            assert notice(page) == words
        page.select_option("#source-language", "de")
        page.select_option("#target-language", "en")
        counter.held = 1
        pick("<b>.wav", 2)
        page.wait_for_selector("#progress[value='0.5']")
        page.click("#stop")
        until(lambda: not counter.searching)
        counter.gate.set()
        page.click("#generate")
        assert (notice(page), page.text_content("#output")) == ("Done.", f"{HTML} Two.")
    asked = counter.calls[-1][1]
    assert (asked.source_language, asked.target_language) == ("de", "en")
    assert page.text_content("#audio-name") == "<b>.wav"
