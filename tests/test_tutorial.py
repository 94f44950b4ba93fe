"""Follows docs/tutorial.md with a model of one layer, and gets the outputs that the page shows."""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from keras_seq2seq.cli import main
from keras_seq2seq.models.presets import TRANSFORMER_SIZES
from tests.basics import ROOT
from tests.clients.examples import http_server, needs_installed, needs_program, page_folder
from tests.doc_examples import code_blocks

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
COMMANDS = "".join(code_blocks("docs/tutorial.md", "sh")).splitlines()
SHOWN = re.findall(r"```sh\n(.+)\n```\n\n```text\n([^`]+)```", PAGE)


def run(command):
    """Returns what it prints. Ours run in this process, which has started TensorFlow already."""
    match shlex.split(command):
        case ["cd", folder]:
            os.chdir(folder)
            return ""
        case [".", ".venv/bin/activate"]:
            return ""
        case ["make", *arguments]:  # these install and serve, so they only say what they would do
            dry_run = ["make", "--dry-run", "--always-make", *arguments]
            return subprocess.check_output(dry_run, text=True)
        case ["python", *arguments]:
            return subprocess.check_output([sys.executable, *arguments], text=True)
        case ["keras-seq2seq", *arguments]:
            return run_ours(arguments)
        case ["echo", line, "|", "keras-seq2seq", *arguments]:
            return run_ours(arguments, stdin=line + "\n")
    pytest.fail(f"This test cannot run {command!r}.")


def run_ours(arguments, stdin=""):
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(TRANSFORMER_SIZES["tiny"], "num_layers", 1)
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            status = main(arguments)
    text = printed.buffer.getvalue().decode()
    assert status == 0, text
    return text


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Has what the commands need of a clone, and takes the files that they write."""
    folder = tmp_path_factory.mktemp("tutorial")
    for name in "Makefile", "pyproject.toml", "setup.cfg", "requirements", "examples", "export":
        (folder / name).symlink_to(ROOT / name)
    return folder


@pytest.fixture(scope="module")
def printed(clone, pytestconfig):
    """Only the browser needs a file that takes text, which takes four times as long to write."""
    export = "seq2seq export" if pytestconfig.getoption("--all") else "seq2seq export --no-text"
    with contextlib.chdir(clone):
        return {command: run(command.replace("seq2seq export", export)) for command in COMMANDS}


def test_the_commands_print_what_the_page_shows(printed):
    assert len(SHOWN) == len(code_blocks("docs/tutorial.md", "text")) > 0
    for command, shown in SHOWN:
        for passage in shown.split("...\n"):
            assert passage in printed[command]


def test_the_run_draws_its_learning_curve(clone, printed):
    assert (clone / "runs/tutorial/model/learning-curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_first_command_installs_and_the_last_serves_the_web_page(printed):
    assert "pip install" in printed[COMMANDS[0]]
    host, port = re.search(r"Open <http://(.+):(\d+)>", PAGE).groups()
    assert f"http.server --bind {host} --directory js {port}" in printed[COMMANDS[-1]]


@pytest.mark.slow
@needs_program("chromium")
@needs_installed("js/node_modules", "js")
def test_the_browser_translates(clone, printed):
    api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    file, source, translation = re.search(
        r"pick `(.+?)`.*?Type `(.+?)`.*?The page shows `(.+?)`", PAGE, re.DOTALL
    ).groups()
    files = partial(SimpleHTTPRequestHandler, directory=page_folder())
    with http_server(files) as address, api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.goto(f"http://{address}/")
        page.get_by_label("Choose an ONNX file").set_input_files(clone / file)
        page.get_by_text(f"Loaded {Path(file).name}.").wait_for()
        page.get_by_label("Text").fill(source)
        page.get_by_role("button", name="Generate").click()
        page.get_by_text("Done.").wait_for()
        assert page.get_by_label("Output").text_content() == translation
