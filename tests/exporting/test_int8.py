import numpy as np
import onnx
import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import ExportError
from keras_seq2seq.exporting.verification import verify_scores
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from tests.helpers import make_half, shake, small_transformer, token_log_probs

SOURCES = [list(range(3 + 50 * n, 3 + 51 * n)) for n in range(1, 20)]


@pytest.fixture(scope="module")
def model():
    stack = {"num_layers": 1, "hidden_dim": 320, "intermediate_dim": 320}
    return shake(small_transformer(vocab_size=4800, stack=stack), 0.02)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "model.onnx"
    ks.export_onnx(model, path, quantize="int8", target="onnxruntime", max_length=6)
    return path


def test_the_file_is_small_and_scores_as_the_model_does(model, path):
    assert path.stat().st_size < 0.3 * 4 * model.count_params()
    found = ks.OnnxGenerator(path).search(SOURCES[-1:], n_best=3)[0].hypotheses
    expected = token_log_probs(model, SOURCES[-1], [each.ids for each in found])
    np.testing.assert_allclose([each.token_scores for each in found], expected, atol=0.15)


@pytest.mark.parametrize("beam_size", [1, 3])
def test_an_output_depends_neither_on_its_batch_nor_on_its_worker(path, beam_size):
    together = ks.OnnxGenerator(path).search(SOURCES, beam_size=beam_size)
    alone = ks.OnnxGenerator(path, workers=3).search(SOURCES, beam_size=beam_size, batch_size=1)
    for first, second in zip(together, alone, strict=True):
        assert first.hypotheses[0].ids == second.hypotheses[0].ids
        assert first.hypotheses[0].score == pytest.approx(second.hypotheses[0].score, abs=1e-5)


def test_a_file_whose_scores_are_not_the_models_is_refused(model, path):
    weights = model.get_weights()
    try:
        with pytest.raises(ExportError, match="log-probabilities change by"):
            verify_scores(shake(model, 0.1), OnnxFileGenerator(path))
    finally:
        model.set_weights(weights)


@pytest.mark.slow
@pytest.mark.parametrize(("encoder", "decoder"), [("gru", "lstm"), ("transformer", "parallel")])
def test_other_halves_export_as_standard_int8(encoder, decoder, tmp_path):
    halves = make_half("Encoder", encoder, 320), make_half("Decoder", decoder, 320)
    model, path = ks.Seq2Seq(*halves, vocab_size=1000), tmp_path / "model.onnx"
    ks.export_onnx(model, path, quantize="int8")
    onnx.checker.check_model(path, full_check=True)
    assert path.stat().st_size < 0.4 * 4 * model.count_params()


@pytest.mark.parametrize("option", [{"quantize": "int4"}, {"target": "tensorrt"}])
def test_an_unknown_kind_of_file_is_refused(model, tmp_path, option):
    with pytest.raises(ValueError, match="must be one of"):
        ks.export_onnx(model, tmp_path / "model.onnx", **option)
