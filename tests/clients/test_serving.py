"""The TF Serving examples, against a mock server and a mock `docker`, and the server's loader."""

import json
import os
import re
import runpy
import sys
from functools import partial

import pytest

from keras_seq2seq.runtime.prompts import LANGUAGES
from tests.clients.examples import EXPORT, STATUSES, WARNINGS, needs_installed, needs_program, run

SERVING = EXPORT / "serving"
TEXTS = ["A dog runs. Two men eat!", "", "狗在公园里跑。{name}"]

needs_messages = needs_installed("serving/packages", "serving")


@pytest.fixture(autouse=True)
def messages_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(SERVING / "packages")


@pytest.fixture(scope="module")
def mock():
    pytest.importorskip("tensorflow")
    from tests.clients import mock_serving

    return mock_serving


@pytest.fixture(scope="module")
def servable(mock, saved_model):
    return mock.Servable(saved_model)


@pytest.fixture(scope="module")
def expected(mock, saved_model):
    """The lines that Python's own text handling gives with the same file."""
    from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator

    generate = SavedModelGenerator(saved_model).generate
    return lambda **options: "".join(f"{text}\n" for text in generate(TEXTS, **options))


@pytest.fixture
def client(monkeypatch, capsys):
    """Runs a script in this process, which has imported TensorFlow already."""

    def run_script(name, address, *arguments):
        monkeypatch.setattr(sys, "argv", [name, "--address", address, *arguments])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(SERVING / name), run_name="__main__")
        return ending.value.code, *capsys.readouterr()

    return run_script


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["rest", pytest.param("grpc", marks=needs_messages)])
@pytest.mark.smoke
def test_the_default_signature(protocol, mock, servable, expected, client):
    script = f"{protocol}_client.py"
    with getattr(mock, f"{protocol}_server")(servable) as address:
        assert client(script, address, *TEXTS)[:2] == (0, expected())
        code, output, errors = client(script, address, "1" * 5000)
        assert (code, output) == (1, "\n") and "Refused" in errors
        assert "not found" in client(script, address, "a", "--model", "other")[0]


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["rest", pytest.param("grpc", marks=needs_messages)])
def test_lost_characters_are_reported(protocol, mock, characters_saved_model, client):
    servable = mock.Servable(characters_saved_model)
    with getattr(mock, f"{protocol}_server")(servable) as address:
        code, _, errors = client(f"{protocol}_client.py", address, "A dog", "A ☃ dog")
        assert code == 0
        assert [line for line in errors.splitlines() if "loses" in line] == [
            'Text 2: The model loses "☃".'
        ]


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["rest", pytest.param("grpc", marks=needs_messages)])
def test_each_status_has_its_words_and_only_a_refusal_fails(protocol, mock, client):
    with getattr(mock, f"{protocol}_server")(mock.Statuses()) as address:
        for status in STATUSES:
            code, output, errors = client(f"{protocol}_client.py", address, str(status))
            assert (code, output) == (status == 2, f"{status}\n")
            reported = [line for line in errors.splitlines() if line.startswith("Text")]
            assert reported == ([f"Text 1: {WARNINGS[status]}"] if status else [])


@pytest.mark.slow
def test_rest_sends_a_language_to_either_server(mock, languages_saved_model, client):
    from google.protobuf.json_format import ParseDict

    from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator
    from tests.serving.servers import PREDICT, running

    servable = mock.Servable(languages_saved_model)
    generator = SavedModelGenerator(languages_saved_model)
    expected = {
        code: "\n".join(
            [*generator.generate(TEXTS, target_language=code, split_sentences=True), ""]
        )
        for code in ("de", "fr")
    }
    assert expected["de"] != expected["fr"]
    with mock.rest_server(servable) as theirs, running(generator) as ours:
        for address in theirs, f"127.0.0.1:{ours.port}":
            rest = partial(client, "rest_client.py", address, *TEXTS)
            assert {code: rest("--target-language", code)[1] for code in expected} == expected
            assert rest("--source-language", "en")[0] == "This model takes no source_language."
        described = ours.ask("/v1/models/model/metadata").json["metadata"]["signature_def"]
        partly = ours.ask(PREDICT, {"signature_name": "translate", "inputs": {"text": ["a"]}})
    assert partly.code == 400 and "target_language" in partly.json["error"]
    real = servable.signatures["translate"]
    assert ParseDict(described["signature_def"]["translate"], type(real)()).inputs == real.inputs


@pytest.mark.slow
@needs_messages
def test_grpc_knows_the_type_of_every_input(servable):
    import tensorflow as tf

    inputs = servable.signatures["generate_text"].inputs
    types = dict.fromkeys(LANGUAGES, tf.string) | {name: x.dtype for name, x in inputs.items()}
    known = runpy.run_path(str(SERVING / "grpc_client.py"))["DTYPES"]
    assert known == {name: each for name, each in types.items() if each != tf.int64}


@pytest.mark.slow
@needs_messages
def test_grpc_takes_some_options_and_defaults_for_the_rest(mock, servable, expected, client):
    options = dict(beam_size=2, max_length=9, length_penalty=2, protect=False, max_memory=1)
    with mock.grpc_server(servable) as address:
        answer = client("grpc_client.py", address, *TEXTS, "--options", json.dumps(options))
    assert answer[:2] == (0, expected(**options))


@pytest.mark.slow
@needs_messages
@pytest.mark.smoke
def test_the_warmup_requests_parse_and_run(servable, saved_model):
    import tensorflow as tf
    from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

    path = saved_model / "assets.extra" / "tf_serving_warmup_requests"
    (record,) = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    request = PredictionLog.FromString(record).predict_log.request
    assert request.model_spec.signature_name == "serving_default"
    assert 2 not in servable.predict("serving_default", request.inputs)["status"]


@pytest.mark.slow
@needs_installed("serving/loader/run", "loader")
@pytest.mark.parametrize("signature", ["serving_default", "generate_text"])
def test_the_cpp_loader_runs_it(saved_model, expected, signature):
    command = SERVING / "loader" / "run", saved_model, signature
    code, output, errors = run(*command, stdin="\n".join([*TEXTS, "1" * 5000]))
    assert code == 0, errors
    assert re.sub("(?m)^[013-7]\t", "", output) == expected() + "2\t\n"


@needs_program("sh")
def test_the_docker_command(tmp_path, monkeypatch):
    docker, version = tmp_path / "docker", tmp_path / "my models" / "1"
    docker.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    docker.chmod(0o755)
    version.mkdir(parents=True)
    (version / "saved_model.pb").touch()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    arguments = run("sh", SERVING / "serve.sh", version.parent)[1].splitlines()
    assert f"{version.parent}:/models/seq2seq:ro" in arguments
    assert arguments[-3:-1] == ["tensorflow/serving:latest", "--enable_batching=true"]
    monkeypatch.setenv("BATCHING", "false")
    assert run("sh", SERVING / "serve.sh", version.parent)[1].endswith("serving:latest\n")
    code, _, errors = run("sh", SERVING / "serve.sh", version)
    assert code == 1 and "numbered versions" in errors
