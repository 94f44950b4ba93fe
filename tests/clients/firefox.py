"""A stock Firefox behind a few methods of Playwright's page, which needs its own build."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest

SECONDS = 120
# Any free port, and no lookups: Firefox would otherwise ask for updates and settings.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.trr.mode": 5}


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    driver = pytest.importorskip("marionette_driver", reason="pip install marionette_driver")
    lines = (f'user_pref("{name}", {json.dumps(x)});\n' for name, x in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = profile / "MarionetteActivePort"
            driver.Wait(None, SECONDS).until(lambda _: port.exists() and port.read_text())
            session = driver.marionette.Marionette("127.0.0.1", int(port.read_text()))
            session.start_session()
            yield Page(driver, session)
            session.delete_session()
        finally:
            process.terminate()


class Page:
    def __init__(self, driver, session):
        self._driver, self._session = driver, session

    def _find(self, selector):
        return self._session.find_element("css selector", selector)

    def goto(self, url):
        self._session.navigate(url)

    def title(self):
        return self._session.title

    def evaluate(self, expression):
        return self._session.execute_script(f"return {expression}", sandbox=None)

    def click(self, selector):
        self._find(selector).click()

    def fill(self, selector, text):
        self._session.execute_script(
            "arguments[0].value = arguments[1]", [self._find(selector), text]
        )

    def press(self, selector, shortcut):
        keys = self._driver.keys.Keys
        key = shortcut.removeprefix("Control+").replace("Enter", keys.RETURN)
        self._find(selector).send_keys(keys.CONTROL, key)

    def set_input_files(self, selector, path):
        self._find(selector).send_keys(str(path))

    def text_content(self, selector):
        return self._find(selector).get_property("textContent")

    def input_value(self, selector):
        return self._find(selector).get_property("value")

    def wait_for_selector(self, selector, state):
        assert state == "attached"
        self._driver.Wait(self._session, SECONDS).until(
            lambda session: session.find_elements("css selector", selector)
        )
