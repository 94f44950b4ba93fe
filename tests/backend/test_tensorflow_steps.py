import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_seq2seq.backend.tensorflow_replicas import TensorFlowSteps


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_step_is_traced_once_for_all_shapes_and_learns_as_kerass_does(jit_compile):
    batches = [np.full((rows, 5 - rows, 1), rows, "float32") for rows in (1, 2, 3)]
    spec = tf.TensorSpec([None, None, 1])
    pairs = tf.data.Dataset.from_generator(
        lambda: ((x, -x) for x in batches), output_signature=(spec, spec)
    )

    def train(*mixins):
        class Scale(*mixins, keras.Model):
            def build(self, shape):
                self.factor = self.add_weight((), "ones")

            def call(self, x):
                return x * self.factor

            def train_step(self, data):
                shapes.append(tuple(data[0].shape))
                return super().train_step(data)

        model, shapes = Scale(), []
        model.build(None)
        model.compile("sgd", "mse", jit_compile=jit_compile)
        model.optimizer.build(model.weights)
        losses = model.fit(pairs, epochs=2, shuffle=False, verbose=0).history["loss"]
        return losses, shapes

    losses, shapes = train(TensorFlowSteps)
    assert shapes == [(None, None, 1)], "Keras's Trainer._make_function has changed"
    assert losses == pytest.approx(train()[0])
