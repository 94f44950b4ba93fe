"""The recordings that the speech benchmark runs on, with what is said in them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_seq2seq.audio import SAMPLE_RATE, read_audio


class Recording(NamedTuple):
    samples: np.ndarray
    language: str
    text: str
    boundaries: tuple[float, ...] = ()  # the seconds at which one clip follows another


def joined(clips):
    ends = np.cumsum([len(clip.samples) for clip in clips]) / SAMPLE_RATE
    samples = np.concatenate([clip.samples for clip in clips])
    return Recording(samples, clips[0].language, " ".join(x.text for x in clips), tuple(ends[:-1]))


def workloads(data: Path):
    table = (data / "ljspeech/metadata.csv").read_text(encoding="utf-8").splitlines()
    read = [
        Recording(read_audio(data / f"ljspeech/wavs/{name}.flac"), "en", text)
        for name, text, _ in (line.split("|") for line in table)
    ]
    english, german = (
        [
            Recording(
                read_audio(x), code, x.with_suffix(".txt").read_text(encoding="utf-8").strip()
            )
            for x in sorted(data.glob(f"fleurs/*-{code}-*.ogg"))
        ]
        for code in ("en", "de")
    )
    lines = (data / "long/de.txt").read_text(encoding="utf-8").splitlines()
    novel = " ".join(line.split("|")[1] for line in lines if line)
    many = (read + english) * 3
    count = np.searchsorted(np.cumsum([len(x.samples) for x in many]), 600 * SAMPLE_RATE) + 1
    return {
        "short": read + english + german,
        "long": [
            *map(joined, (read, english, german)),
            Recording(read_audio(data / "long/de.mp3"), "de", novel),
        ],
        "ten minutes": [joined(many[:count])],
    }
