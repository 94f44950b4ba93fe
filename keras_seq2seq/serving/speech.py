"""A speech model that answers many requests at once."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, NamedTuple

import numpy as np

from keras_seq2seq.audio import SAMPLE_RATE, audio_seconds, read_audio
from keras_seq2seq.errors import InputError, explaining_missing
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.notices import FAULTS
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.runtime.threads import Stopper
from keras_seq2seq.serving.limits import LANE_SECONDS, MAX_UPLOAD_BYTES
from keras_seq2seq.serving.metrics import Metrics
from keras_seq2seq.text.speech import SpeechTokens

_NAME = "The file"  # its own name is the client's text


class Heard(NamedTuple):
    result: Result
    seconds: float
    notices: list[str]


class SpeechService:
    """Recordings wait in lanes by their length, each with threads of its own. So a clip passes a
    lecture, and only the recordings that are being searched are held as samples.
    """

    def __init__(
        self, generator: Generator, defaults: Mapping[str, Any], batch_size: int, workers: int
    ) -> None:
        with explaining_missing("Serving a speech model"):
            import av  # noqa: F401
            import babel
            import python_multipart  # noqa: F401

        self.manifest, self.metrics = generator.manifest, Metrics()
        self.language_names = {"jw": "Javanese", **babel.Locale("en").languages}
        self._generator, self._batch_size = generator, batch_size
        self._defaults = {name: x for name, x in defaults.items() if x is not None}
        self._lanes = [ThreadPoolExecutor(workers, "search") for _ in range(len(LANE_SECONDS) + 1)]
        tokens = SpeechTokens.of(self.manifest.text_tokenizer())
        self.framing = {
            "codes": list(tokens.languages),
            "language": self.manifest.options(defaults).source_language or tokens.language,
            "translates": tokens.translate is not None,
            "max_bytes": MAX_UPLOAD_BYTES,
        }
        # A first search may take seconds, to trace or compile.
        sound = self.manifest.audio.random(POSITIONS_A_SECOND, np.random.default_rng(0))
        generator.results([sound], **self._defaults)

    async def measure(self, file: IO[bytes], options: Mapping[str, Any]) -> float:
        """About its seconds. It refuses what it can without waiting in a lane."""
        self.manifest.options({**self._defaults, **options})
        return await asyncio.to_thread(audio_seconds, file, _NAME)

    async def transcribe(
        self,
        file: IO[bytes],
        seconds: float,
        options: Mapping[str, Any],
        progress: Callable[[float], object] | None = None,
    ) -> Heard:
        """`progress` is called on another thread. When this is cancelled, the search stops."""
        lane, stopper = self._lanes[sum(seconds > each for each in LANE_SECONDS)], Stopper()
        try:
            heard = await asyncio.get_running_loop().run_in_executor(
                lane, stopper.call, self._search, file, {**options, "progress": progress}
            )
        finally:
            stopper.stop()
        self.metrics.audio_seconds.inc(heard.seconds)
        return heard

    def _search(self, file: IO[bytes], options: Mapping[str, Any]) -> Heard:
        notices: list[str] = []
        samples = read_audio(file, _NAME, notices.append)
        options = {**self._defaults, **options, "batch_size": self._batch_size}
        (result,) = self._generator.results([samples], **options)
        if result.error:
            raise InputError(result.error)
        if result.status in FAULTS:
            notices.append(f"{_NAME} has {FAULTS[result.status]}.")
        return Heard(result, len(samples) / SAMPLE_RATE, notices)
