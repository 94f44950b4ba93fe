import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.data.batches import PackedRows
from tests.helpers import EAGER, EOS, make_half, one_step, pad, shake, small_transformer

# Rows of three pairs, one pair and none. A packed row is longer than any one sequence may be.
SOURCES = [[[3, 4, 5, 6], [7], [8, 9, EOS]], [[9, 9, 4]], []]
TARGETS = [[[5, EOS], [6, 7, 8, 9, EOS], [EOS]], [[4, 3, EOS]], []]


def packed(pad_id=0):
    ids = [pad([sum(row, []) for row in side], pad_id, extra=1) for side in (SOURCES, TARGETS)]
    positions = [
        pad([[i for each in row for i in range(len(each))] for row in side], extra=1)
        for side in (SOURCES, TARGETS)
    ]
    return PackedRows(*ids, *positions)


def padded(pad_id=0):
    return [pad(sum(side, []), pad_id) for side in (SOURCES, TARGETS)]


def learnt(model, x):
    """The loss, a stock metric, the counted lengths, and every gradient."""
    counts = model.length_statistics.counts
    counts.assign(np.zeros(counts.shape))
    metric = keras.metrics.SparseCategoricalCrossentropy("plain", from_logits=True)
    logs, gradients = one_step(model, x, x[1], metrics=[metric])
    assert counts.numpy().sum() == 4
    return [logs["loss"], logs["plain"], counts.numpy().copy(), *gradients]


@pytest.mark.parametrize(("positions", "pad_id"), [("local", 0), ("learned", 11), ("relative", 1)])
def test_packed_rows_train_like_padded_ones(positions, pad_id):
    stack = {"num_layers": 1, "positions": positions, "max_length": 5}
    model = shake(small_transformer(stack=stack, pad_id=pad_id))
    expected = learnt(model, padded(pad_id))
    for have, want in zip(learnt(model, packed(pad_id)), expected, strict=True):
        np.testing.assert_allclose(have, want, atol=2e-5)


def test_packed_rows_get_dropout_only_in_training():
    model = small_transformer(stack={"num_layers": 1, "dropout": 0.5})
    np.testing.assert_array_equal(model(packed()), model(packed()))
    assert not np.allclose(model(packed(), training=True), model(packed()))
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=EAGER)
    losses = [
        step(packed(), packed()[1])[0] for step in (model.test_on_batch, model.train_on_batch)
    ]
    assert losses[0] != pytest.approx(losses[1], rel=1e-3)


def test_a_model_that_would_mix_the_pairs_refuses_them():
    halves = make_half("Encoder", "gru", 8), make_half("Decoder", "transformer", 8)
    with pytest.raises(ValueError, match="Packed rows need"):
        ks.Seq2Seq(*halves, vocab_size=12)(packed())
