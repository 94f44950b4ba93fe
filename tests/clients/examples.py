"""What the tests of all the clients share: texts, and ways to run an example."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

import keras_seq2seq as ks

EXPORT = Path(__file__).parents[2] / "export"
HTML = '<img src="x" onerror="document.title=1">'

PAIRS = [
    ("A dog runs in the park.", "Ein Hund rennt im Park."),
    ("Two men are eating a hot dog!", "Zwei Männer essen ein Würstchen!"),
    ("The children play near the water.", "Die Kinder spielen nahe am Wasser."),
    ("Is it 1,000 km to Ölfus... or 10,000?", "狗在公园里跑。🐕"),
] * 3
GLOSSARY = {"dog": "Hund", "hot dog": "Würstchen", "公园": "Park", "picture": HTML}

LINES = [
    *(text for pair in PAIRS[:4] for text in pair),
    "",
    " \t\u00a0\u3000",
    "  Dr. Dog runs.  The DOG eats a hot  dog! Why?",
    "狗在公园里跑。猫不跑！",
    "Hello {dog}, %s is at https://example.com/dog. 🐕",
    "\ufeffa\0b ▁ \ufdd0 </s> <pad>",
]


def run(*command, stdin=""):
    """Bytes go both ways, since text mode would rewrite the line ends that a model makes."""
    stdin = stdin if isinstance(stdin, bytes) else stdin.encode()
    done = subprocess.run([*map(str, command)], input=stdin, capture_output=True, timeout=300)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def python_results(path, texts, **options):
    """Each text's best output and its status. It is searched alone, as the clients do."""
    generator = ks.OnnxGenerator(path, threads=1)
    results = (generator.search([text], **options)[0] for text in texts)
    return [(result.hypotheses[0].text, result.status) for result in results]


def assert_lines_match_python(command, path, lines, **options):
    settings = [f"{name}={json.dumps(value)}" for name, value in options.items()]
    code, output, errors = run(*command, path, *settings, stdin="\n".join(lines) + "\n")
    assert code == 0, errors
    texts, statuses = zip(*python_results(path, lines, **options), strict=True)
    assert output.split("\n") == [*(re.sub("[\r\n]", " ", text) for text in texts), ""]
    cut = [str(number) for number, status in enumerate(statuses, 1) if status]
    assert re.findall(r"Line (\d+): The output hit the length limit", errors) == cut
    return texts


@contextmanager
def http_server(handler):
    """Yields the address of a server on a free port of this computer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not on PATH")


def needs_installed(path, target):
    reason = f"`make -C export {target}` installs what it needs"
    return pytest.mark.skipif(not (EXPORT / path).exists(), reason=reason)
