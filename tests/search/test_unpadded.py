import numpy as np
import pytest
import tensorflow as tf

import keras_seq2seq as ks
from keras_seq2seq.models.encoders.transformer import encode_unpadded
from tests.helpers import shake

T5 = dict(positions="relative", norm="rms", use_bias=False, head_dim=5, gated=True)
BART = dict(positions="learned", normalize_first=False, normalize_inputs=True)


@pytest.mark.parametrize("options", [{"positions": "local"}, T5, BART])
def test_the_memory_is_that_of_the_padded_pass(options):
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0], [0, 1, 0, 1]], bool)
    inputs = np.random.default_rng(0).normal(size=(4, 4, 12)).astype("float32")
    encoder = ks.TransformerEncoder(2, 12, 3, 8, **options)
    encoder.build(inputs.shape)
    expected = shake(encoder)(inputs, mask=mask).numpy()
    memory = encode_unpadded(encoder, tf.constant(inputs), tf.constant(mask)).numpy()
    np.testing.assert_allclose(memory[mask], expected[mask], atol=1e-5)
    assert np.isfinite(memory).all()
