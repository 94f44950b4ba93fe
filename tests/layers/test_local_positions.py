import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from tests.helpers import shake, small_transformer

IDS = [np.array([[3, 4, 5, 6, 7, 2]]), np.array([[5, 3, 4, 2]])]


def model_with(positions):
    return small_transformer(stack={"num_layers": 1, "num_heads": 4, "positions": positions})


@pytest.mark.parametrize(
    ("half", "heads"),
    [
        (ks.TransformerEncoder, [(0, 0), (0.4, 0), (1.5, -1), (1.5, 1), (0, 0)]),
        (ks.TransformerDecoder, [(0, 0), (0.25, -1), (0.7, -1), (2, -1), (0, 0)]),
    ],
)
def test_a_heads_bias_falls_with_the_distance_from_its_centre(half, heads):
    queries = [0, 7, 59]
    positions = half(1, 10, 5, positions="local").positions
    positions.build((None, None, 10))
    expected = [
        [[max(-slope * abs(key - query - centre), -12) for key in range(60)] for query in queries]
        for slope, centre in heads
    ]
    bias = positions.score_bias(keras.ops.array(queries, "int32"), 60)
    np.testing.assert_allclose(bias, expected, atol=1e-5)


def test_weights_give_the_logits_of_the_positions_that_they_were_learnt_with(tmp_path):
    """So a preset still takes the weights that were saved when it had sinusoids alone."""
    logits, loading = [], model_with("local")
    for positions in ("sinusoidal", "local"):
        keras.utils.set_random_seed(0)
        saved = shake(model_with(positions))
        saved.save_weights(tmp_path / "model.weights.h5")
        loading.load_weights(tmp_path / "model.weights.h5")
        logits.append(np.array(saved(IDS)))
        np.testing.assert_allclose(loading(IDS), logits[-1], atol=1e-6)
    assert np.abs(logits[0] - logits[1]).max() > 0.1
