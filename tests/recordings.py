"""Small audio files, made on the spot."""

import wave

import av
import numpy as np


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
