"""Real servers on free loopback ports, with a model that a test can hold still."""

import http.client
import json
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.serving.app import make_app
from keras_seq2seq.serving.server import listen, make_server
from keras_seq2seq.serving.service import Service
from keras_seq2seq.serving.speech import SpeechService

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "tests/samples/format-2/model.onnx"  # it takes text, and has a glossary
GENERATE, PREDICT = "/v1/generate", "/v1/models/model:predict"


class Gated(OnnxFileGenerator):
    """Notes each batch's texts, and searches it only while the gate is open."""

    def __init__(self):
        super().__init__(MODEL, threads=1)
        self.gate, self.batches, self.poison = threading.Event(), [], None
        self.gate.set()
        self._local = threading.local()

    def search_rows(self, maker, rows, *more):
        self.batches.append(texts := [row.rewritten.text for row in rows])
        assert self.gate.wait(60)
        if self.poison in texts:
            raise RuntimeError(f"It chokes on {self.poison}")
        self._local.texts = texts
        return super().search_rows(maker, rows, *more)

    @contextmanager
    def running_batch(self, text):
        """Holds each batch with that text inside the runtime, and lists their `RunOptions`."""
        session, go_on, runs = self._session, threading.Event(), []

        def run(names, inputs, options):
            if text in self._local.texts:
                runs.append(options)
                assert go_on.wait(60)
            return session.run(names, inputs, options)

        self._session = SimpleNamespace(run=run)
        try:
            yield runs
        finally:
            self._session = session
            go_on.set()


class Reply(NamedTuple):
    code: int
    body: bytes
    headers: object

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def lines(self):
        return [json.loads(line) for line in self.body.decode().splitlines()]


class Client:
    def __init__(self, port, prefix="", server=None):
        self.port, self._prefix, self._server = port, prefix, server
        self.url = f"http://127.0.0.1:{port}{prefix}/"

    def crash(self):
        """To its clients, the server then looks as if it had been killed."""
        self._server.should_exit = True
        until(lambda: refuses_connections(self.port))
        for connection in list(self._server.server_state.connections):
            with suppress(OSError):  # an idle one is closed already
                connection.transport.get_extra_info("socket").shutdown(socket.SHUT_RDWR)

    def send(self, path, body=None, headers=()):
        """Returns the connection, without waiting for the answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(
            "GET" if body is None else "POST", self._prefix + path, body, dict(headers)
        )
        return connection

    def ask(self, path, body=None, headers=()):
        return reply(self.send(path, body, headers))

    def generate(self, *texts, **options):
        return self.ask(GENERATE, {"texts": texts, **options})

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("/metrics").body.decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(x.value for x in samples if x[:2] == (f"keras_seq2seq_{name}", labels))

    def wait_for(self, name, value, **labels):
        until(lambda: self.metric(name, **labels) == value)


def reply(connection):
    with closing(connection):
        response = connection.getresponse()
        return Reply(response.status, response.read(), response.headers)


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def running(generator, batch_size=32, workers=1, defaults=(), port=0, **settings):
    usual = dict(names=["model", "seq2seq"], version="1", max_queue=64, api_key=None)
    usual |= dict(title="en-de.onnx", on_loopback=True)
    kind = SpeechService if generator.manifest.transcribes else Service
    service = kind(generator, dict(defaults), batch_size, workers)
    server = make_server(make_app(service, **usual | settings))
    with listen("127.0.0.1", port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield Client(listener.getsockname()[1], server=server)
        finally:
            server.should_exit = True
            thread.join(60)
    assert not thread.is_alive()


@contextmanager
def held(client, generator):
    """Keeps the one worker busy, so that what is sent meanwhile waits together."""
    generator.gate.clear()
    generator.batches.clear()
    first = client.send(GENERATE, {"texts": ["first"]})
    try:
        until(lambda: generator.batches)
        generator.batches.clear()
        yield
    finally:
        generator.gate.set()
    assert reply(first).code == 200
