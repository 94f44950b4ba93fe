import keras
import numpy as np
import pytest

from tests.helpers import arrays_of
from tests.training.small_runs import PAIRS, new_model, new_run

VALID = [(source[:n], target[:n]) for n, (source, target) in enumerate(PAIRS[:24], start=1)]


@pytest.mark.skipif(keras.backend.backend() == "jax", reason="JAX compiles for each shape")
def test_without_a_compiler_the_loss_is_the_same_on_less_padding(tmp_path, monkeypatch):
    model = new_model()
    validation = new_run(tmp_path, model, valid=VALID, batch_tokens=64).callback.validation
    padded = arrays_of(validation._dataset)
    expected = model.evaluate(validation._dataset, verbose=0, return_dict=True)
    monkeypatch.setattr(
        "keras_seq2seq.training.validation.greedy_outputs", lambda _, x: [""] * len(x)
    )
    assert validation.logs()["val_loss"] == pytest.approx(expected["loss"], abs=1e-5)
    narrow = arrays_of(validation._dataset)
    assert all(np.any(side[:, -1]) for sides, _, _ in narrow for side in sides)
    assert not all(np.any(side[:, -1]) for sides, _, _ in padded for side in sides)
