"""The page at / and the OpenAPI page."""

import json
import re
import shutil

import pytest

from tests.clients.examples import STATUSES, WARNINGS
from tests.serving.servers import running

HTML = '<img src="x" onerror="document.title=1">'


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_the_server_has_every_file_that_a_page_names(client, path):
    files = re.findall(
        r'<(?:link|script)[^>]* (?:src|href)="(.*?)"', client.ask(path).body.decode()
    )
    assert len(files) == 3 and not any("//" in file for file in files)
    assert [client.ask("/" + file.lstrip("/")).code for file in files] == [200] * 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_both_pages_in_a_browser(gated, alone):
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    text, requests, errors = f"A dog {HTML} runs.\nA cat.", [], []
    with running(gated, api_key="sesame") as client, api.sync_playwright() as playwright:
        site = f"http://127.0.0.1:{client.port}/"
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(site)
        page.fill("#source", text)
        page.click("text=Generate")
        page.wait_for_selector("#notice:has-text('API key is missing')")
        page.fill("#key", "sesame")
        page.click("text=Generate")
        page.wait_for_selector("#notice:not(:text-matches('Generating|API key'))")
        assert page.text_content("#output") == alone.results([text])[0].hypotheses[0].text
        assert HTML in page.text_content("#output") and not page.query_selector("img")

        gated.gate.clear()
        page.click("text=Generate")
        page.click("text=Stop")
        page.wait_for_selector("#notice:has-text('Stopped.')")
        gated.gate.set()

        page.goto(f"{site}docs")
        page.click(".opblock-summary-path[data-path='/v1/generate']")
        page.wait_for_selector("text=A dog runs.")
        assert not page.query_selector(".errors-wrapper")
    assert not errors and all(url.startswith(site) for url in requests)


@pytest.fixture
def page(client):
    """The page, told of two languages. The test supplies the answers to its requests."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    description = client.ask("/openapi.json").json
    body = description["paths"]["/v1/generate"]["post"]["requestBody"]["content"]
    body["application/json"]["schema"]["properties"]["target_language"]["examples"] = ["de", "fr"]
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route("**/openapi.json", lambda route: route.fulfill(json=description))
        page.goto(f"http://127.0.0.1:{client.port}/")
        page.wait_for_selector("#language")
        page.fill("#source", "A dog")
        yield page


def notice_after(page, answer, code=200):
    body = json.dumps(answer) + "\n"
    page.route("**/v1/generate", lambda route: route.fulfill(status=code, body=body), times=1)
    page.click("text=Generate")
    return page.wait_for_selector("#notice:not(:has-text('Generating'))").text_content()


@pytest.mark.slow
def test_each_status_has_its_words(page):
    for status in STATUSES[3:]:
        answer = {"text": "Hund", "status": status, "shortened": status == 5}
        assert notice_after(page, answer) == WARNINGS[status]
        assert page.text_content("#output") == "Hund"
    assert notice_after(page, {"status": 2, "error": "Too long."}) == "Too long."
    assert notice_after(page, {"status": 0, "lost_text": "☃"}) == 'The model loses "☃".'


@pytest.mark.slow
@pytest.mark.parametrize("code", [200, 400], ids=["of a text", "of the request"])
def test_an_error_that_asks_for_a_language_leads_to_its_field(page, code):
    error = "Set target_language."
    assert notice_after(page, {"error": error}, code) == f"Choose a target language above.\n{error}"
    assert page.evaluate("document.activeElement.id") == "language"
    page.select_option("#language", "fr")
    with page.expect_request("**/v1/generate") as sent:
        assert notice_after(page, {"text": "Chien", "status": 0}) == "Done."
    assert sent.value.post_data_json["target_language"] == "fr"
