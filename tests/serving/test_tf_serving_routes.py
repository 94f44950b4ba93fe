"""The REST API, against the text graph that a SavedModel runs too, and against a real one."""

import base64
import subprocess
import sys

import pytest

from tests.serving.servers import PREDICT, ROOT, running

TEXTS = [
    b"A hot dog runs.",
    b"  a {dog}. A cat.\n",
    b"",
    b" \t",
    "A ☃ 狗".encode(),
    b"a\0b",
    b"caf\xe9",
    b"a b " * 5000,
    b" " * 100_000,
    b" " * 100_001,
    b"{a}\n" * 1001,
]


def b64(text):
    return {"b64": base64.b64encode(text).decode()}


def assert_same(outputs, expected):
    assert outputs.keys() == expected.keys() - {"output_text"}  # the same, in padded bytes
    assert outputs["status"] == expected["status"].tolist()
    assert outputs["score"] == pytest.approx(expected["score"].tolist(), abs=1e-4)
    for name in "text", "lost_text":
        assert [text.encode() for text in outputs[name]] == list(expected[name])


def test_rows_get_what_the_exported_graph_gives(client, alone):
    outputs = client.ask(PREDICT, {"inputs": list(map(b64, TEXTS))}).json["outputs"]
    assert_same(outputs, alone.serve(TEXTS))
    assert [status == 2 for status in outputs["status"][5:]] == [0, 1, 1, 0, 1, 1]


def test_every_way_to_write_a_request(client):
    texts = ["A dog runs.", "A cät"]
    rows = client.ask(PREDICT, {"instances": texts}).json
    columns = {key: [row[key] for row in rows["predictions"]] for key in rows["predictions"][0]}
    unpadded = [{"b64": b64(text.encode())["b64"].rstrip("=")} for text in texts]
    for each in texts, unpadded:
        assert client.ask(PREDICT, {"instances": each, "signature_name": ""}).json == rows
        assert client.ask(PREDICT, {"instances": [{"text": x} for x in each]}).json == rows
        assert client.ask(PREDICT, {"inputs": each}).json == {"outputs": columns}
        named = {"inputs": {"text": each}, "signature_name": "serving_default"}
        assert client.ask("/v1/models/model/versions/1:predict", named).json == {"outputs": columns}


def test_the_rest_client_needs_only_the_address(client, alone):
    texts, script = ["A dog runs.", "A cat"], ROOT / "export/serving/rest_client.py"
    command = [sys.executable, script, "--address", f"127.0.0.1:{client.port}", *texts]
    expected = [result.hypotheses[0].text + "\n" for result in alone.results(texts)]
    assert subprocess.check_output(command).decode() == "".join(expected)


@pytest.mark.parametrize(
    "body, cause",
    [
        ({}, "either instances or inputs"),
        ({"instances": ["a"], "inputs": ["a"]}, "either instances or inputs"),
        ({"instances": []}, "instances is empty"),
        ({"instances": "a"}, "instances: Input should be a valid array"),
        ({"instances": ["a", 7]}, "instances[1] must be a string"),
        ({"instances": [["a"]]}, "instances[0] must be a string"),
        ({"instances": [{"text": "a", "beam_size": 2}]}, 'the only input is "text"'),
        ({"instances": [{"b64": "é!"}]}, "instances[0] is not valid base64"),
        ({"inputs": {"source": ["a"]}}, "inputs must be a list"),
        ({"inputs": [None]}, "inputs[0] must be a string"),
        ({"inputs": ["a"], "signature_name": "translate"}, "no signature 'translate'"),
        ({"inputs": ["a"], "beam_size": 2}, "'beam_size' is not a key"),
    ],
)
def test_a_bad_request_names_its_cause(client, body, cause):
    reply = client.ask(PREDICT, body)
    assert reply.code == 400 and cause in reply.json["error"]


@pytest.mark.parametrize("path", ["model", "model/versions/1", "seq2seq"])
def test_status_and_metadata(client, path):
    fine = {"error_code": "OK", "error_message": ""}
    assert client.ask(f"/v1/models/{path}").json == {
        "model_version_status": [{"version": "1", "state": "AVAILABLE", "status": fine}]
    }
    described = client.ask(f"/v1/models/{path}/metadata").json
    name = path.split("/")[0]
    assert described["model_spec"] == {"name": name, "signature_name": "", "version": "1"}
    signature = described["metadata"]["signature_def"]["signature_def"]["serving_default"]
    (row,) = client.ask(PREDICT, {"instances": ["a"]}).json["predictions"]
    types = {"DT_STRING": str, "DT_FLOAT": float, "DT_INT64": int}
    assert {k: types[v["dtype"]] for k, v in signature["outputs"].items()} == {
        key: type(value) for key, value in row.items()
    }


@pytest.mark.parametrize("path", ["other", "model/versions/2", "model/labels/stable"])
def test_another_model_is_not_found(client, path):
    for ending, body in ("", None), ("/metadata", None), (":predict", {"instances": ["a"]}):
        reply = client.ask(f"/v1/models/{path}{ending}", body)
        assert reply.code == 404 and reply.json["error"]


@pytest.mark.slow
def test_a_saved_model_has_the_same_signature_and_answers(tmp_path):
    from google.protobuf.json_format import ParseDict
    from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

    import keras_seq2seq as ks
    from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator

    model = ks.load_model(ROOT / "tests/samples/format-2/model.keras")
    generator = SavedModelGenerator(ks.export_saved_model(model, tmp_path / "1", temperature=1.0))
    with running(generator) as client:
        outputs = client.ask(PREDICT, {"inputs": list(map(b64, TEXTS))}).json["outputs"]
        described = client.ask("/v1/models/model/metadata").json["metadata"]["signature_def"]
    assert_same(outputs, generator.serve({"text": TEXTS}))

    stored = saved_model_pb2.SavedModel.FromString((tmp_path / "1/saved_model.pb").read_bytes())
    real = stored.meta_graphs[0].signature_def["serving_default"]
    ours = ParseDict(described["signature_def"]["serving_default"], meta_graph_pb2.SignatureDef())
    for tensor in *real.outputs.values(), *ours.outputs.values():
        tensor.ClearField("name")  # of a node inside the graph
    assert ours == real
