import json

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

import keras_seq2seq as ks
from keras_seq2seq.errors import ExportError
from keras_seq2seq.exporting.onnx import export as onnx_export
from keras_seq2seq.exporting.onnx.passes.graphs import all_nodes
from keras_seq2seq.exporting.saved_model import export as saved_model
from keras_seq2seq.exporting.verification import prepared
from keras_seq2seq.models.interface import record_training
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator
from keras_seq2seq.runtime.options import OPTIONS
from keras_seq2seq.runtime.provenance import Trained
from keras_seq2seq.search.graph import TracedGenerator
from tests.basics import run_python, without_modules
from tests.helpers import shake, small_transformer

TEXTS = ["March 3rd, 2031", "7/4/1976", "Friday, the 13th of May 2011", "", "▁ 二〇二四年 🐕\t"]


@pytest.fixture(scope="module")
def folder(dates_run):
    return dates_run[0]


@pytest.fixture(scope="module")
def model(folder):
    return ks.load_model(folder)


@pytest.fixture(scope="module", params=["model.onnx", "saved_model"])
def exported(request, folder):
    load = OnnxFileGenerator if request.param == "model.onnx" else SavedModelGenerator
    return load(folder / request.param)


@pytest.mark.parametrize(
    "options",
    [{}, {"beam_size": 1}, {"beam_size": 5, "n_best": 3, "length_penalty": 0.3}, {"max_length": 3}],
)
def test_options_change_per_call_as_in_the_model(model, exported, options):
    results = model.search(TEXTS, **options), exported.search(TEXTS, **options)
    for want, have in zip(*results, strict=True):
        assert have.status == want.status
        assert [h.text for h in have.hypotheses] == [h.text for h in want.hypotheses]
        np.testing.assert_allclose(
            have.hypotheses[0].token_scores, want.hypotheses[0].token_scores, atol=1e-4
        )


def test_bad_rows_are_flagged_and_spare_the_others(model, exported):
    good = model.tokenizer.encode(TEXTS[0])
    ids = np.array([good, [-1, *good[1:]], [2**32 + 5, *good[1:]], [0] * len(good)])
    outputs = exported.run({"source_ids": ids})
    assert outputs["status"].tolist() == [0, 2, 2, 0]
    assert outputs["output_lengths"][1:].tolist() == [[0]] * 3
    assert model.tokenizer.decode(outputs["output_ids"][0, 0]) == model.generate(TEXTS[:1])[0]
    assert np.isfinite(outputs["scores"]).all()
    assert exported.run({"source_ids": np.full((1, 5000), 7)})["status"].tolist() == [2]


@pytest.mark.parametrize(
    "option", [{"beam_size": 0}, {"beam_size": 2**40}, {"n_best": 9}, {"max_length": -1}]
)
def test_bad_options_are_flagged(exported, option):
    inputs = {"source_ids": np.array([[7, 2]])} | {k: np.array(v) for k, v in option.items()}
    assert exported.run(inputs)["status"].tolist() == [2]


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (2, 0)])
def test_empty_input_gives_empty_output(exported, shape):
    outputs = exported.run({"source_ids": np.zeros(shape, "int64")})
    assert outputs["output_ids"].shape == (shape[0], 1, 0)
    assert outputs["status"].tolist() == [0] * shape[0]


def test_the_onnx_file_is_standard_and_complete_for_a_foreign_client(model, folder):
    proto = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(proto, full_check=True)  # the demo's process exported it
    assert {node.domain for node in all_nodes(proto.graph)} == {""}
    loops = [node for node in all_nodes(proto.graph) if node.op_type == "Loop"]
    assert not [name for loop in loops for name in loop.input if name.startswith("weight_")]

    session = onnxruntime.InferenceSession(folder / "model.onnx")
    assert [each.name for each in session.get_inputs()] == ["text"]
    metadata = {k: json.loads(x) for k, x in session.get_modelmeta().custom_metadata_map.items()}
    assert (metadata["format_version"], metadata["pad_id"]) == (3, 0)
    assert metadata["defaults"].keys() == OPTIONS.keys() and metadata["defaults"]["task"] == "map"
    (text,) = session.run(["output_text"], {"text": np.frombuffer(TEXTS[0].encode(), "B")[None]})
    assert [text.tobytes().decode()] == model.generate(TEXTS[:1])


def test_an_export_names_the_data_files_only_if_asked():
    model = small_transformer(stack={"num_layers": 1})
    record_training(model, Trained(files=["patients.csv"], pairs=7))
    plain, named = (str(prepared(model, None, x)[1].manifest.to_metadata()) for x in (False, True))
    assert "patients" in named and "patients" not in plain and '"pairs": 7' in plain


def test_onnx_generation_needs_no_tensorflow(model, folder):
    script = without_modules("tensorflow", "keras", "tf2onnx", "onnx") + (
        "import json, keras_seq2seq as ks\n"
        f"print(json.dumps(ks.OnnxGenerator(sys.argv[1]).generate({TEXTS!a})))"
    )
    assert json.loads(run_python("-c", script, folder / "model.onnx")) == model.generate(TEXTS)


@pytest.mark.slow
def test_the_saved_model_needs_neither_keras_nor_this_package(model, folder):
    """Once as Python loads it, and once as TF Serving does, where options have defaults."""
    script = (
        without_modules("keras_seq2seq", "keras", "tensorflow_text")
        + f"""
import json, tensorflow as tf
loaded = tf.saved_model.load(sys.argv[1])
outputs = loaded.signatures["serving_default"](text=tf.constant({TEXTS!a}))
assert sorted(outputs) == ["lost_text", "score", "status", "text"]
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    signature = graph.signature_def["generate_text"]
    assert set(signature.inputs) - set(signature.defaults) == {{"text"}}
    feeds = {{signature.inputs["text"].name: {TEXTS!a}}}
    texts = session.run(signature.outputs["text"].name, feeds)
print(json.dumps([[t.decode() for t in each] for each in (outputs["text"].numpy(), texts[:, 0])]))
"""
    )
    assert (
        json.loads(run_python("-c", script, folder / "saved_model")) == [model.generate(TEXTS)] * 2
    )


@pytest.mark.slow
def test_defaults_are_set_at_export_and_each_weight_is_stored_once(tmp_path):
    model = small_transformer(vocab_size=60_000, stack={"num_layers": 1, "dtype": "mixed_float16"})
    ks.export_onnx(model, tmp_path / "model.onnx", beam_size=3, n_best=2, max_length=4)
    ks.export_saved_model(model, tmp_path / "1", beam_size=3, n_best=2, max_length=4)
    ids = np.array([[5, 6]])
    serve = tf.saved_model.load(tmp_path / "1").signatures["serving_default"]
    for outputs in (
        serve(tf.constant(ids)),
        OnnxFileGenerator(tmp_path / "model.onnx").run({"source_ids": ids}),
    ):
        assert outputs["output_ids"].shape == (1, 2, 4)
    for files in [tmp_path / "model.onnx"], (tmp_path / "1").rglob("*"):
        assert sum(file.stat().st_size for file in files) < 1.5 * 4 * model.count_params()


@pytest.mark.parametrize("format", ["onnx", pytest.param("saved_model", marks=pytest.mark.slow)])
def test_a_mismatch_is_an_error_and_keeps_the_old_file(format, tmp_path, monkeypatch):
    model, other = (shake(small_transformer(stack={"num_layers": 1})) for _ in range(2))
    convert, build = onnx_export.convert, saved_model._build
    monkeypatch.setattr(onnx_export, "convert", lambda _, *rest: convert(other, *rest))
    monkeypatch.setattr(saved_model, "_build", lambda _, *rest: build(other, *rest))
    old = tmp_path / ("model.onnx" if format == "onnx" else "saved_model.pb")
    old.write_bytes(b"old")
    with pytest.raises(ExportError, match="where the model gives"):
        getattr(ks, f"export_{format}")(model, old if format == "onnx" else tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    "export", [ks.export_onnx, pytest.param(ks.export_saved_model, marks=pytest.mark.slow)]
)
def test_a_gpu_that_multiplies_in_tf32_does_not_fail_the_check(export, tmp_path, monkeypatch):
    """Simulated: while TF32 is allowed, the model's scores move as far as t5-small's do."""
    rounds, run = tf.config.experimental.tensor_float_32_execution_enabled, TracedGenerator.run

    def rounded(self, inputs):
        outputs, error = dict(run(self, inputs)), 7e-3 * rounds()
        return outputs | {name: outputs[name] + error for name in ("scores", "token_scores")}

    monkeypatch.setattr(TracedGenerator, "run", rounded)
    export(shake(small_transformer(stack={"num_layers": 1})), tmp_path / "exported")
    assert (tmp_path / "exported").exists() and rounds()


def test_a_folder_of_other_files_is_not_replaced(model, folder):
    with pytest.raises(ValueError, match="which the export would delete"):
        ks.export_saved_model(model, folder)


@pytest.mark.slow
def test_an_earlier_export_is_replaced(model, tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"an earlier export")
    ks.export_saved_model(model, tmp_path)
    assert SavedModelGenerator(tmp_path).generate(TEXTS) == model.generate(TEXTS)
