"""Sources that are recordings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from keras_seq2seq.audio import MAX_SECONDS, SAMPLE_RATE, read_audio, resampled, with_rate
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.sources.base import InputSpec, pad
from keras_seq2seq.runtime.sources.vectors import VectorSources
from keras_seq2seq.text.tokenizer import Tokenizer

POSITION_SAMPLES = 320
POSITIONS_A_SECOND = SAMPLE_RATE // POSITION_SAMPLES
PCM_SCALE = 2**15
_TOKENS_A_SECOND, _MORE_TOKENS = 30, 20  # English takes about 4 a second, other scripts far more
_FOR_TEXT = ("split_sentences", "protect", "glossary")
LOUDEST = 100  # far past clipping, so the floats are on the scale of integers


@dataclass(frozen=True)
class AudioSources(VectorSources):
    """Each is mono at 16 kHz, and is prepared as a row of 320 samples for every 20 ms.

    Attributes:
        positions: The window, which is the most that the encoder takes at once.
        mels: The bands of the spectrogram.
        timestamps: Whether the model has learnt to write when each segment starts and ends.
        masked: Whether the encoder sees only the recording. Whisper's sees a whole window, which
            is filled with silence.
    """

    kind = "audio"
    features: int = field(default=POSITION_SAMPLES, kw_only=True)
    # A window's length limit is far off, and a search that might still win there takes long.
    search_defaults: ClassVar[Mapping[str, Any]] = {"early_stopping": 2}
    fixed_options = ("n_best", "min_length", "allow_unknown", "task", *_FOR_TEXT)
    position_bytes = 2 * 4 * 2000  # two frames, each with its spectrum and the squares of that
    positions: int = 30 * POSITIONS_A_SECOND
    mels: int = 80
    timestamps: bool = False
    masked: bool = True

    def __post_init__(self) -> None:
        check_positive(positions=self.positions, mels=self.mels)

    def prepare(self, source: Any, tokenizer: Tokenizer | None) -> np.ndarray:
        samples = self.samples(source)
        return np.pad(samples, (0, -len(samples) % self.features)).reshape(-1, self.features)

    def samples(self, source: Any) -> np.ndarray:
        """Checked, as float32 [samples]. Those that come so are not copied."""
        source, rate = with_rate(source) or (source, None)
        is_file = isinstance(source, str | os.PathLike) or hasattr(source, "read")
        samples = read_audio(source) if is_file else np.asarray(source)
        is_prepared = samples.shape[1:] == (self.features,) and len(samples.shape) == 2
        is_pcm = samples.dtype == np.int16
        has_shape = samples.ndim == 1 or is_prepared or (samples.ndim and rate is not None)
        if not has_shape or not (samples.dtype.kind == "f" or is_pcm):
            raise InputError(
                "Expected the path of an audio file, or one channel of 16 kHz samples as floats "
                f"or int16; got {samples.dtype} of shape {list(samples.shape)}. For other rates "
                "and several channels, give (samples, rate)."
            )
        if rate is None and samples.size > MAX_SECONDS * SAMPLE_RATE:
            raise InputError(f"A recording may last {MAX_SECONDS // 3600} hours at most. Split it.")
        if is_pcm:
            samples = samples / np.float32(PCM_SCALE)
        peak = np.maximum(samples.max(initial=0), -samples.min(initial=0))
        if not np.isfinite(peak):
            raise InputError("The samples hold NaN or infinity.")
        if peak > LOUDEST:
            raise InputError(
                f"Float samples lie between -1 and 1, but these reach {peak:,.0f}. If they were "
                f"16-bit integers, divide them by {PCM_SCALE:,}."
            )
        if rate is not None:
            samples = resampled(samples, rate)
        return samples.astype(np.float32, copy=False).reshape(-1)

    def most_tokens(self, positions: Any) -> Any:
        """In a transcript of that many, as a number or a tensor."""
        return positions * _TOKENS_A_SECOND // POSITIONS_A_SECOND + _MORE_TOKENS

    @property
    def graph_inputs(self) -> dict[str, InputSpec]:
        return {"audio": InputSpec((None, None), "float32")}

    def graph_batch(self, sources: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        rows = [source.reshape(-1) for source in sources]
        return {"audio": pad(rows, (len(rows), max(1, *map(len, rows))), 0, np.float32)}

    def random(self, length: int, generator: np.random.Generator) -> np.ndarray:
        """A buzz that swells and glides, a little like a voice. Hiss would not be searched."""
        times = np.arange(length * self.features) / SAMPLE_RATE
        buzz = (generator.uniform(100, 200) * times + 2 * np.sin(9 * times)) % 1 - 0.5
        return self.prepare(buzz * np.sin(7 * times) ** 2 / 2, None)

    def embedding(self, hidden_dim: int, scale: bool, **kwargs: Any) -> Any:
        from keras_seq2seq.layers.audio import AudioEmbedding

        window = None if self.masked else self.positions
        return AudioEmbedding(hidden_dim, self.mels, window, **kwargs)
