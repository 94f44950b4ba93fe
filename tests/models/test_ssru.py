"""The SSRU decoder against the recurrence as its paper writes it."""

import json

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.layers.ssru import SSRU, decayed_sums
from tests.basics import ROOT
from tests.helpers import (
    EOS,
    assert_exports_agree,
    assert_search_matches_full_pass,
    gradient,
    make_half,
    pad,
    shake,
)
from tests.models.test_packed_rows import learnt, packed, padded

SOURCES = [[3, 4, 5, 6, 7], [8], [9, 10, 3]]


def small_model(layers=1, **options):
    decoder = ks.SSRUDecoder(layers, 8, 2, 16, dropout=0.0, **options)
    return shake(ks.Seq2Seq(make_half("Encoder", "transformer", 12), decoder, vocab_size=12))


def one_by_one(gates, values):
    sums = np.array(values, "float64")
    for t in range(1, sums.shape[1]):
        sums[:, t] += gates[:, t] * sums[:, t - 1]
    return sums


@pytest.mark.parametrize("length", [1, 5, 3000])
def test_the_unit_follows_the_recurrence_however_long_the_target(length):
    """Some features forget nothing over the whole target, and others everything at each step."""
    x = np.random.default_rng(0).normal(size=(2, length, 4)).astype("float32")
    unit = SSRU(use_bias=True)
    unit.build(x.shape)
    unit.forget_dense.bias.assign([-200, 0, 4, 9])
    dense = unit.forget_dense, unit.value_dense
    forget, values = (x @ k + b for k, b in (each.get_weights() for each in dense))
    forget = 1 / (1 + np.exp(-forget.astype("float64")))
    expected = np.maximum(one_by_one(forget, (1 - forget) * values), 0)
    np.testing.assert_allclose(unit(x, np.arange(length)[None]), expected, atol=1e-5)


def test_the_gradient_of_the_scan_agrees_with_finite_differences():
    both, weights = np.split(np.random.default_rng(0).uniform(size=(3, 2, 7, 2)), [2])
    first_is_0 = (np.arange(7) > 0).astype("float32")[:, None]

    def loss(both):
        return decayed_sums(both[0] * first_is_0, both[1]) * weights[0].astype("float32")

    steps = np.eye(both.size).reshape(-1, *both.shape) * 1e-6
    changes = [((one_by_one(*both + x) - one_by_one(*both)) * weights).sum() for x in steps]
    found = gradient(loss, both.astype("float32"))
    np.testing.assert_allclose(found.ravel(), np.array(changes) / 1e-6, atol=1e-4)


def test_packed_rows_train_like_padded_ones():
    model = small_model()
    for have, want in zip(learnt(model, packed()), learnt(model, padded()), strict=True):
        np.testing.assert_allclose(have, want, atol=2e-5)


def test_its_steps_give_its_full_pass_from_one_vector_a_layer():
    decoder, random = small_model(2, normalize_first=False).decoder, np.random.default_rng(0)
    inputs, memory = (random.normal(size=(2, 5, n)).astype("float32") for n in (8, 12))
    inputs, memory, mask = map(keras.ops.array, (inputs, memory, np.arange(5) < [[5], [2]]))
    expected, state = decoder(inputs, memory, mask), decoder.initial_state(memory, mask)
    for t in range(5):
        features, cells = decoder.step(inputs[:, t], keras.ops.array(t, "int32"), state)
        np.testing.assert_allclose(features, expected[:, t], atol=1e-5)
        assert [tuple(cell.shape) for cell in cells] == [(2, 8), (2, 8)]
        state = state._replace(per_hypothesis=cells)


def test_a_stored_model_keeps_its_logits():
    samples = ROOT / "tests/samples/format-4"
    logits = ks.load_model(samples / "ssru.keras")([pad([[3, 4, 5, 2]]), pad([[5, 3, 2]])])
    expected = json.loads((samples / "layers.json").read_text())["ssru"]
    np.testing.assert_allclose(logits[0, -1], expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "mixed_bfloat16"])
def test_a_compiled_step_agrees_with_an_eager_one(precision):
    model = small_model(dtype=precision)
    batch, losses = [pad(SOURCES), pad([[4, 5, 6, 7, 8, EOS], [EOS], [6, EOS]])], []
    weights = model.get_weights()
    for options in {"run_eagerly": True}, {"jit_compile": keras.backend.backend() != "torch"}:
        model.set_weights(weights)
        model.compile(keras.optimizers.SGD(0.1), metrics=[], **options)
        losses.append([model.train_on_batch(batch, batch[1]) for _ in range(2)])
    np.testing.assert_allclose(*losses, rtol=1e-4 if precision == "float32" else 0.03)
    assert losses[1][1] < losses[1][0]


@pytest.mark.slow
@pytest.mark.tensorflow
@pytest.mark.filterwarnings("ignore:Sources")
def test_it_searches_and_exports_to_every_format(tmp_path):
    model = small_model(2)
    assert_search_matches_full_pass(model, SOURCES)
    assert_exports_agree(model, SOURCES, tmp_path, max_length=8)
    ks.export_litert(model, tmp_path / "model.tflite", text=False, max_length=8)
    expected = model.generate(SOURCES, max_length=8)
    assert ks.load(tmp_path / "model.tflite").generate(SOURCES) == expected
