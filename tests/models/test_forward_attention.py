"""Attention that favours moving forward, against a sum over every path through the source."""

import itertools
import json

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.backend.current import backend
from keras_seq2seq.layers.recurrent import ForwardAttention
from tests.basics import ROOT
from tests.helpers import (
    EOS,
    assert_exports_agree,
    assert_search_matches_full_pass,
    log_softmax,
    make_half,
    one_step,
    pad,
    shake,
)

SOURCES = [[3, 4, 5, 6, 7, 8, 9], [8], [9, 10, 3]]
TARGETS = [[4, 5, EOS], [EOS], [6, 7, 8, EOS]]


def new_model():
    decoder = make_half("Decoder", "lstm", 8, attention="forward")
    return shake(ks.Seq2Seq(make_half("Encoder", "lstm", 8), decoder, vocab_size=11))


def test_the_weights_are_those_of_all_paths_and_skip_padding_anywhere():
    random, attention = np.random.default_rng(0), ForwardAttention(4)
    memory, queries = (random.normal(size=(1, n, 4)).astype("float32") for n in (8, 3))
    mask = np.array([[0, 1, 1, 0, 1, 1, 1, 1]], bool)
    attention.build(memory.shape)
    shake(attention, 1.0)
    contexts = np.array(attention.attend(queries, *attention.prepare(memory, mask)))[0]

    real, scores = memory[mask], attention.move_scores.numpy()
    by_content = log_softmax(queries[0] @ np.array(attention.key_dense(real)).T / 2)
    for step, context in enumerate(contexts):
        odds = np.zeros(len(real))
        for path in itertools.product(range(len(real)), repeat=step + 1):
            moves = scores[np.diff(path, prepend=-1).clip(-4, 4) + 4]
            odds[path[-1]] += np.exp(moves.sum() + by_content[range(step + 1), path].sum())
        np.testing.assert_allclose(context, odds / odds.sum() @ real, atol=1e-5)


def test_it_learns_its_moves_and_searches_as_it_trains():
    model, targets = new_model(), pad([*TARGETS, []])
    _, gradients = one_step(model, (pad([*SOURCES, []]), targets), targets)
    assert all(np.isfinite(each).all() for each in gradients)
    names = [weight.name for weight in model.trainable_weights]
    assert gradients[names.index("move_scores")].all()
    if backend.can_search:
        assert_search_matches_full_pass(model, SOURCES)


def test_token_dropout_hides_whole_tokens_and_only_in_training():
    decoder = make_half("Decoder", "lstm", 4, token_dropout=0.25)
    inputs, memory = np.ones((2000, 1, 4), "float32"), np.ones((2000, 2, 4), "float32")
    shown, hidden = (np.array(decoder(each, memory)) for each in (inputs, 0 * inputs))
    trained = np.array(decoder(inputs, memory, training=True))
    is_hidden = np.isclose(trained, hidden, atol=1e-6).all(axis=-1, keepdims=True)
    np.testing.assert_allclose(trained, np.where(is_hidden, hidden, shown), atol=1e-6)
    assert is_hidden.mean() == pytest.approx(0.25, abs=0.05)


def test_a_stored_model_keeps_its_logits():
    samples = ROOT / "tests/samples/format-4"
    logits = ks.load_model(samples / "forward.keras")([pad([[3, 4, 5, 2]]), pad([[5, 3, 2]])])
    expected = json.loads((samples / "layers.json").read_text())["forward"]
    np.testing.assert_allclose(logits[0, -1], expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.tensorflow
def test_every_export(tmp_path):
    model = new_model()
    assert_exports_agree(model, SOURCES, tmp_path, max_length=8)
    ks.export_litert(model, tmp_path / "model.tflite", text=False, max_length=8)
    assert ks.load(tmp_path / "model.tflite").generate(SOURCES) == model.generate(
        SOURCES, max_length=8
    )
