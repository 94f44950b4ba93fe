"""Layer normalisation."""

import keras

from keras_seq2seq.tensors import Shape


class LayerNorm(keras.layers.LayerNormalization):
    """Keras's layer, kept on the last axis: a decoding step has one axis fewer than training."""

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self.axis = [-1]
