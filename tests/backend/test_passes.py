from types import SimpleNamespace

import keras
import numpy as np
import pytest

from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.passes import PassAdapter, PassDataset
from keras_seq2seq.data.dataset import Epochs


@pytest.mark.skipif(keras.backend.backend() == "tensorflow", reason="it has tf.data")
def test_fit_takes_an_adapter_and_goes_on_after_an_epoch_that_was_ended():
    asked = []

    def batch(index):
        asked.append(index)
        return np.ones((1, 1), "float32"), np.ones((1, 1), "float32")

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mae", run_eagerly=True)

    class Pause(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            self.model.stop_training = int(self.model.optimizer.iterations) == 2

        def on_epoch_end(self, epoch, logs=None):
            self.model.stop_training = False

    model.fit(PassAdapter(PassDataset(lambda: batch, 5)), epochs=2, callbacks=[Pause()], verbose=0)
    assert int(model.optimizer.iterations) == 2 + 5
    assert asked[-5:] == [0, 1, 2, 3, 4], "Keras's PyDatasetAdapter has changed"


def test_epochs_that_are_shorter_than_a_pass_go_on_to_the_next_pass():
    asked = []

    def at(step):
        asked.append(step)
        return (np.ones((1, 1), "int64"),) * 2, np.ones((1, 1), "int64"), np.ones((1, 1), "float32")

    pairs = SimpleNamespace(sources=SimpleNamespace(inputs={"ids": ([None, None], "int64")}))
    batches = SimpleNamespace(at=at, steps_per_epoch=4, pairs=pairs, packed=False)
    inputs = keras.Input((1,)), keras.Input((1,))
    model = keras.Model(inputs, keras.layers.Dense(1)(inputs[0] + inputs[1]))
    model.compile("sgd", "mae", run_eagerly=True)
    given = {"x": Epochs(batches).dataset()}
    backend.prepare_fit(given)
    model.fit(**given, epochs=6, steps_per_epoch=2, verbose=0)
    assert sorted(set(asked))[:12] == list(range(12))
