"""The backend that Keras has in this process. It imports no other."""

from typing import TYPE_CHECKING

import keras

from keras_seq2seq.backend.base import Backend

backend: Backend

# `OnDevices` is the mixin with which a model trains on several devices as it does on one.
if TYPE_CHECKING or keras.backend.backend() == "tensorflow":
    from keras_seq2seq.backend.on_tensorflow import TensorFlow
    from keras_seq2seq.backend.tensorflow_replicas import TensorFlowSteps as OnDevices

    backend = TensorFlow()
elif keras.backend.backend() == "jax":
    from keras_seq2seq.backend.on_jax import Jax
    from keras_seq2seq.backend.on_jax import JaxSteps as OnDevices

    backend = Jax()
elif keras.backend.backend() == "torch":
    from keras_seq2seq.backend.on_torch import Torch

    backend, OnDevices = Torch(), type("OnOneDevice", (), {})
else:  # the blocks work there, and `Seq2Seq` refuses it
    backend, OnDevices = Backend(), type("OnOneDevice", (), {})
