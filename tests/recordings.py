"""Small audio files, made on the spot, and a speech model that says what a test tells it to."""

import threading
import wave
from dataclasses import replace

import av
import numpy as np

from keras_seq2seq.audio import SAMPLE_RATE, read_audio
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.results import Hypothesis, Result, Segment
from keras_seq2seq.runtime.sources import AudioSources
from keras_seq2seq.runtime.threads import before_run
from tests.basics import ROOT
from tests.speech_models import whisper_tokenizer

TEXT_MODEL = ROOT / "tests/samples/format-2/model.onnx"


def tone(seconds, rate=16_000, hertz=440):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype("f4")


def write_wav(path, samples, rate=16_000):
    """`samples` is [samples] or [samples, channels]. Python's own module writes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(samples * 32767).astype("<i2").tobytes())
    return path


def encode(path, codec, samples, rate=48_000, layout="mono", start=0, video=0, **options):
    """The sound starts after `start` seconds, beside `video` seconds of pictures."""
    with av.open(str(path), "w", options=options) as file:
        pictures = file.add_stream("mpeg4", 5, width=16, height=16) if video else None
        sound = file.add_stream(codec, rate, layout=layout) if codec else None
        if pictures:
            black = np.zeros((16, 16, 3), np.uint8)
            frames = [av.VideoFrame.from_ndarray(black, "rgb24") for _ in range(5 * video)]
            for frame in (*frames, None):
                file.mux(pictures.encode(frame))
        if sound:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, start * rate
            file.mux([*sound.encode(frame), *sound.encode(None)])
    return path


class Counter(Generator):
    """Hears one of `words` a second. A recording over `held` seconds waits for `gate`."""

    def __init__(self, words=("One.", "Two.", "Three."), status=Status.FINISHED):
        manifest = open_generator(TEXT_MODEL, None).manifest
        defaults = manifest.defaults.replace(glossary=None)
        changes = dict(tokenizer=whisper_tokenizer(), sources=AudioSources(), defaults=defaults)
        super().__init__(replace(manifest, **changes, newer_options=()))
        self.words, self.status, self.calls = words, status, []
        self.gate, self.held, self.searching = threading.Event(), float("inf"), 0

    def run(self, inputs):
        raise AssertionError("It has no graph.")

    def results(self, sources, progress=None, batch_size=32, truncate=False, **given):
        options = self.manifest.options(given)
        self.calls.append((len(sources), options))
        return [self._result(each, options, progress or float) for each in sources]

    search = results

    def _result(self, source, options, progress):
        seconds = (
            len(source if isinstance(source, np.ndarray) else read_audio(source)) / SAMPLE_RATE
        )
        progress(0.5)
        self.searching += 1
        try:
            while seconds > self.held and not self.gate.wait(0.005):
                before_run()
        finally:
            self.searching -= 1
        progress(0.5)
        segments = tuple(Segment(i, i + 0.9, x) for i, x in enumerate(self.words[: int(seconds)]))
        best = Hypothesis(" ".join(each.text for each in segments), [], [], -0.25)
        language = options.source_language or "en"
        return Result([best], self.status, segments=segments, language=language)
