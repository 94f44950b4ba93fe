import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from keras_seq2seq.cli import main
from tests.serving.servers import GENERATE, MODEL, ROOT, Client, refuses_connections, reply, until

# The search waits for a line on stdin, once the server has warmed up.
SCRIPT = """
import sys, threading
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "onnx", *sys.argv.pop(1).split()]))
from keras_seq2seq.cli import main
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator

def run(self, inputs, usual=OnnxFileGenerator.run):
    if threading.current_thread() is not threading.main_thread():
        sys.stdin.readline()
    return usual(self, inputs)

OnnxFileGenerator.run = run
sys.exit(main())
"""


def start(*flags, missing="", **variables):
    command = [sys.executable, "-c", SCRIPT, missing, "serve", MODEL, "--port", "0", *flags]
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | variables, text=True, **pipes)


@pytest.mark.parametrize(
    "name", ["SIGTERM", *(pytest.param(x, marks=pytest.mark.slow) for x in ("SIGINT", "SIGHUP"))]
)
def test_it_needs_no_tensorflow_logs_no_text_and_finishes_what_it_accepted(name, alone):
    key, texts = {"Authorization": "Bearer sesame"}, ["A private dog.", "A private ☃."]
    with start("--name", "en-de", "--batch-size", "1", KERAS_SEQ2SEQ_API_KEY="sesame\n") as server:
        try:
            port = int(re.search(r"at http://127.0.0.1:(\d+)$", server.stderr.readline())[1])
            client = Client(port)
            assert client.ask("/v1/models/en-de?private").code == 401
            assert client.ask("/v1/models/model", None, key).code == 404
            assert client.ask("/v1/info", None, key).json["name"] == "en-de"
            assert client.ask(GENERATE, {"texts": "private"}, key).code == 400
            whole = client.send("/v1/models/en-de:predict", {"inputs": texts}, key)
            stream = client.send(GENERATE, {"texts": texts, "stream": True}, key)
            until(lambda: b"queued_requests 2.0" in client.ask("/metrics", None, key).body)
            server.send_signal(getattr(signal, name))
            until(lambda: refuses_connections(port))
            assert server.communicate(timeout=60) == ("", "") and server.returncode == 0
        finally:
            server.kill()
    expected = [result.hypotheses[0].text for result in alone.results(texts)]
    assert reply(whole).json["outputs"]["text"] == expected
    assert [line["text"] for line in reply(stream).lines] == expected


def test_without_the_extra():
    with start(missing="fastapi starlette uvicorn") as server:
        assert "Install keras-seq2seq[serve]" in server.communicate()[1]
    assert server.returncode == 2


def test_a_port_in_use_is_found_before_the_model_is_opened(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "no-model.onnx", "--port", str(port)]) == 2
    assert f"Port {port} on 127.0.0.1 is in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--port", "65536"], "--port must be from 0"),
        (["--name", "a/b"], "--name may have"),
        (["--api-key", ""], "--api-key must be"),
        (["--max-queue", "0"], "--max-queue must be above 0"),
        (["--beam-size", "0"], "beam_size must be"),
    ],
)
def test_bad_flags(flags, cause, capsys):
    assert main(["serve", str(MODEL), "--port", "0", *flags]) == 2
    assert cause in capsys.readouterr().err


def test_an_empty_key_does_not_open_the_server(monkeypatch, capsys):
    monkeypatch.setenv("KERAS_SEQ2SEQ_API_KEY", "")
    assert main(["serve", str(MODEL), "--port", "0"]) == 2
    assert "KERAS_SEQ2SEQ_API_KEY must be" in capsys.readouterr().err
