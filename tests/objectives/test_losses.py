import keras
import numpy as np
import pytest

from keras_seq2seq.objectives.losses import SmoothedCrossentropy
from tests.helpers import gradient


@pytest.mark.parametrize("smoothing", [0.0, 0.3])
def test_the_loss_and_its_gradient_are_those_of_keras(smoothing):
    random = np.random.default_rng(0)
    ids, weights = random.integers(7, size=(2, 5)), random.random((2, 5))
    logits = random.normal(100, 3, (2, 5, 7)).astype("float32")  # whose exp overflows
    stock = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=smoothing)

    def with_gradient(loss, y):
        return loss(y, logits, weights), gradient(lambda x: loss(y, x, weights), logits)

    ours = with_gradient(SmoothedCrossentropy(smoothing), ids)
    for have, want in zip(ours, with_gradient(stock, np.eye(7)[ids]), strict=True):
        np.testing.assert_allclose(have, want, atol=1e-5)
