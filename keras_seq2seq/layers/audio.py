"""From samples of sound to the features that an encoder takes, as in Whisper."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.audio import SAMPLE_RATE
from keras_seq2seq.errors import check_positive
from keras_seq2seq.layers.base import Layer, register
from keras_seq2seq.layers.feed_forward import gelu
from keras_seq2seq.layers.masks import LengthMask
from keras_seq2seq.tensors import Shape, Tensor

_FRAME, _HOP = 400, 160  # samples: 25 ms, every 10 ms
_BINS = _FRAME // 2 + 1
_DECADES = 8  # of power below the loudest, beyond which all is alike


@register
class LogMel(Layer):
    """Whisper's log-mel spectrogram, from 16 kHz [batch, samples] to [batch, samples // 160, mels].

    Each row is floored 80 dB below its own maximum. It always computes in float32.

    >>> import numpy as np
    >>> import keras_seq2seq as ks
    >>> tuple(ks.LogMel()(np.zeros((2, 16_000), "float32")).shape)
    (2, 100, 80)

    Args:
        mels: The number of bands.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name`.
    """

    def __init__(self, mels: int = 80, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})  # 16 bits would add noise
        check_positive(mels=mels)
        self.mels = mels
        self.supports_masking = False
        self._waves, self._bands = spectrogram_matrices(mels)
        self.built = True

    def call(self, samples: Tensor) -> Tensor:
        batch, count = ops.shape(samples)[0], ops.shape(samples)[1] // _HOP
        samples = ops.cast(samples, "float32")
        centred = ops.pad(samples, [[0, 0], [_FRAME // 2, _FRAME // 2]], mode="reflect")
        hops = ops.reshape(centred[:, : (count + 2) * _HOP], (batch, count + 2, _HOP))
        parts = hops[:, :-2], hops[:, 1:-1], hops[:, 2:, : _FRAME - 2 * _HOP]
        frames = ops.reshape(ops.concatenate(parts, axis=2), (-1, _FRAME))
        # A product, since not every runtime has a fast Fourier transform, or a fast one.
        squares = ops.square(ops.matmul(frames, self._waves))
        power = ops.matmul(squares[:, :_BINS] + squares[:, _BINS:], self._bands)
        levels = ops.log(ops.maximum(power, 1e-10)) * float(1 / np.log(10))
        levels = ops.reshape(levels, (batch, count, self.mels))
        floor = ops.max(levels, axis=(1, 2), keepdims=True) - _DECADES
        return (ops.maximum(levels, floor) + 4) / 4

    def compute_output_spec(self, samples: Tensor) -> Tensor:
        batch, count = samples.shape
        return keras.KerasTensor((batch, count and count // _HOP, self.mels), "float32")


def spectrogram_matrices(mels: int) -> tuple[np.ndarray, np.ndarray]:
    """Their products span 80 dB, so an export must not round them to 8 bits."""
    return _windowed_waves(), _mel_bands(mels)


def _windowed_waves() -> np.ndarray:
    """[frame, 2 * bins]: the Fourier transform's cosines and sines, under a Hann window."""
    turns = 2 * np.pi * np.arange(_FRAME)[:, None] / _FRAME
    angles, hann = turns * np.arange(_BINS), (1 - np.cos(turns)) / 2
    return (hann * np.hstack([np.cos(angles), np.sin(angles)])).astype("float32")


def _mel_bands(mels: int) -> np.ndarray:
    """[bins, mels]: triangles of equal area on Slaney's scale, which is linear up to 1 kHz."""
    knee, step = 15, np.log(6.4) / 27
    scale = np.linspace(0, knee + np.log(SAMPLE_RATE / 2 / 1000) / step, mels + 2)
    hertz = 1000 * np.where(scale < knee, scale / knee, np.exp(step * (scale - knee)))
    low, peak, high = hertz[:-2], hertz[1:-1], hertz[2:]
    bins = np.linspace(0, SAMPLE_RATE / 2, _BINS)[:, None]
    triangles = np.minimum((bins - low) / (peak - low), (high - bins) / (high - peak))
    return (np.maximum(triangles, 0) * 2 / (high - low)).astype("float32")


class AudioEmbedding(Layer):
    """A spectrogram and two convolutions, from [batch, positions, 320] samples to as many features.

    With a `window`, every row is filled up to that many positions with silence, and all of them
    count. Without one, a row's features do not depend on its padding. It also returns their mask.
    """

    def __init__(self, hidden_dim: int, mels: int, window: int | None, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # 16 bits would add noise to the samples
        self.window = window
        self.supports_masking = False
        self.log_mel = LogMel(mels, name="log_mel")
        self.first = self._sublayer(keras.layers.Conv1D, hidden_dim, 3, name="first")
        self.second = self._sublayer(keras.layers.Conv1D, hidden_dim, 3, strides=2, name="second")

    def build(self, frames_shape: Shape) -> None:
        self.first.build((None, None, self.log_mel.mels))
        self.second.build((None, None, self.first.filters))

    def call(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        mask = LengthMask().call(frames, lengths)
        frames = ops.where(mask[:, :, None], ops.cast(frames, "float32"), 0.0)
        batch, positions = ops.shape(frames)[0], ops.shape(frames)[1]
        # One position of silence is as far as the last real one can see.
        silence = self.window - positions if self.window else 1
        frames = ops.pad(frames, [[0, 0], [0, silence], [0, 0]])
        x = self.log_mel(ops.reshape(frames, (batch, (positions + silence) * 2 * _HOP)))
        for convolution in (self.first, self.second):
            x = gelu(convolution(ops.pad(x, [[0, 0], [1, 1], [0, 0]])))
        return (x, ops.ones((batch, self.window), "bool")) if self.window else (x[:, :-1], mask)

    def compute_output_spec(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        features = keras.KerasTensor((None, None, self.second.filters), self.compute_dtype)
        return features, keras.KerasTensor((None, None), "bool")
