from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture(autouse=True, scope="module")
def undrawn_curves():
    """Drawing takes longer than an epoch of these runs. The tutorial's test draws."""
    with mock.patch("matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch()):
        yield


@pytest.fixture
def masks_of_the_samples(monkeypatch):
    """Dropout as it was drawn for the stored runs, so that their later losses hold exactly."""
    import keras

    from keras_seq2seq.layers import dropout

    def row_keys(layer, rows):
        return keras.random.randint((*rows, 1), 0, 2**31 - 1, "int32", layer.seed_generator)

    monkeypatch.setattr(dropout.Dropout, "_row_keys", row_keys)
