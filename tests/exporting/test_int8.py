import numpy as np
import onnx
import pytest
import tensorflow as tf

import keras_seq2seq as ks
from keras_seq2seq.errors import ExportError
from keras_seq2seq.exporting.onnx import previewing
from keras_seq2seq.exporting.onnx.passes.graphs import all_nodes
from keras_seq2seq.exporting.verification import verify_scores
from keras_seq2seq.models.interface import manifest_of, network_of
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from tests.helpers import (
    EOS,
    log_softmax,
    make_half,
    pad,
    shake,
    small_transformer,
    token_log_probs,
)

SOURCES = [list(range(3 + 50 * n, 3 + 51 * n)) for n in range(1, 20)]


def with_structure(model, rank=40):
    """As in a trained model, the output layer has a few large components, and some noise."""
    random, layer = np.random.default_rng(0), network_of(model).projection
    weight = layer.embedding.table if hasattr(layer, "embedding") else layer.kernel
    rows, columns = weight.shape
    matrix = random.normal(size=(rows, rank)) @ random.normal(size=(rank, columns)) / rank**0.5
    weight.assign(0.2 * (matrix + random.normal(0, 0.1, matrix.shape)))
    return model


def wide_model(**options):
    stack = {"num_layers": 1, "hidden_dim": 320, "intermediate_dim": 320}
    return shake(small_transformer(vocab_size=4810, stack=stack, **options), 0.02)


@pytest.fixture(scope="module", autouse=True)
def small_layers_get_a_preview():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(previewing, "FEWEST_WEIGHTS", 1_000_000)
        yield


@pytest.fixture(scope="module")
def model():
    model = with_structure(wide_model(tie_embeddings="inputs"))
    gain, layer = model.decoder.norm.weights[0], network_of(model).projection
    outliers = np.where(np.arange(320) < 3, 100.0, 1.0)  # as T5 has
    gain.assign(gain * outliers)
    layer.kernel.assign(layer.kernel * (outliers[:, None] == 1))
    bias = layer.bias
    bias.assign(bias - 15 + 4 * (np.arange(4810) == 4809))  # the last block is padded with zeros
    return model


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "model.onnx"
    ks.export_onnx(model, path, quantize="int8", target="onnxruntime", max_length=6)
    graph = onnx.load(path).graph
    assert [168, 4832] in [each.dims for each in graph.initializer]  # the preview
    assert all(node.op_type != "Round" for node in all_nodes(graph))  # it multiplies integers
    return path


def test_the_file_is_small_and_scores_as_the_model_does(model, path):
    assert path.stat().st_size < 0.33 * 4 * model.count_params()
    found = ks.OnnxGenerator(path).search(SOURCES[-1:], n_best=3)[0].hypotheses
    expected = token_log_probs(model, SOURCES[-1], [each.ids for each in found])
    np.testing.assert_allclose([each.token_scores for each in found], expected, atol=0.3)


@pytest.mark.filterwarnings("ignore:Sources")
def test_the_preview_finds_the_models_best_tokens(model, path):
    outputs = ks.OnnxGenerator(path).generate(SOURCES, beam_size=1)
    logits = np.array(model([pad(SOURCES), np.array(outputs)]))
    chosen = np.take_along_axis(logits, np.array(outputs)[:, :, None], 2)[:, :, 0]
    assert (logits[:, :, EOS + 1 :].max(axis=2) - chosen < 0.4).all()


@pytest.mark.parametrize(
    "options",
    [
        {"prefixes": [[7, 4000, 9]]},
        {"prefixes": [[7, 0, 4000]]},  # padding leaves a place free
        {"constraints": [[[7, 4000]]]},
        {"beam_size": 70, "n_best": 70},
        {"temperature": 5.0},
    ],
)
def test_unlikely_tokens_get_their_scores_from_the_whole_layer(model, path, options):
    found = ks.OnnxGenerator(path).search(SOURCES[:1], **options)[0].hypotheses
    expected = token_log_probs(model, SOURCES[0], [each.ids for each in found])
    assert len(found) == options.get("n_best", 1)
    assert np.abs(np.subtract([each.token_scores for each in found], expected)).max() < 0.6
    assert "n_best" in options or np.min(expected) < -10


@pytest.mark.parametrize("prefix", [[], [7, EOS]], ids=["throughout", "ending first"])
def test_a_neighbours_constraints_change_nothing(path, prefix):
    generator, empty = ks.OnnxGenerator(path), [[]] * len(SOURCES[1:])
    ruled = {"constraints": [[[7]], *empty], "prefixes": [prefix, *empty]}
    plain, mixed = (generator.search(SOURCES, beam_size=3, **each) for each in ({}, ruled))
    assert 7 in mixed[0].hypotheses[0].ids
    for first, second in zip(plain[1:], mixed[1:], strict=True):
        assert first.hypotheses[0].ids == second.hypotheses[0].ids
        assert first.hypotheses[0].score == pytest.approx(second.hypotheses[0].score, abs=1e-5)


def test_a_preview_is_unsure_of_features_unlike_those_that_it_has_seen():
    layer = network_of(wide_model(logit_scale=0.9, logit_bias=True)).projection  # a tied one
    layer.bias.assign(layer.bias - 40)
    random = np.random.default_rng(0)
    seen, other = (random.normal(size=(1000, 30)) @ random.normal(size=(30, 320)) for _ in "ab")
    seen, other = (tf.constant(each, tf.float32) for each in (seen, other))
    preview = previewing._with_tail(previewing._fitted(layer, seen.numpy()[100:]), seen[100:])
    likely = preview.likely(seen[:100])
    assert np.mean(likely.sure) > 0.8
    assert {len(set(row)) for row in likely.tokens.numpy()} == {64}
    exact = np.take_along_axis(log_softmax(layer(seen[:100])), likely.tokens.numpy(), 1)
    assert np.abs(likely.log_probs - exact).mean() < 0.05
    np.testing.assert_allclose(exact.max(axis=1), log_softmax(layer(seen[:100])).max(axis=1))
    assert not np.any(preview.likely(other).sure)

    mixed = tf.concat([seen[:2], other[:2]], 0)
    _, scores, tokens = preview.ranked(mixed, tf.zeros([4, 1]), tf.zeros([4], tf.bool), 5)
    expected = log_softmax(layer(mixed))
    np.testing.assert_array_equal(tokens[2:], np.argsort(-expected[2:])[:, :5])
    np.testing.assert_allclose(scores[2:], -np.sort(-expected[2:])[:, :5], atol=1e-3)
    np.testing.assert_array_equal(tokens[:2, 0], expected[:2].argmax(axis=1))


def test_a_layer_without_large_components_gets_no_preview():
    model = wide_model(tie_embeddings=False)
    assert previewing.preview_for(network_of(model), manifest_of(model)) is None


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
