"""Cutting a recording at its pauses, into windows that a model can take.

`speech_graph/windows.py` does the same in a graph. Python cuts first only so that it can share
the windows among its workers, and tell how far it is. Places count positions, of 20 ms each.
"""

from collections.abc import Iterator

import numpy as np

from keras_seq2seq.runtime.sources.audio import POSITION_SAMPLES, POSITIONS_A_SECOND

FULL_SCALE = 100  # a level is in whole decibels, and digital silence has 0
AT_A_TIME = 30 * POSITIONS_A_SECOND  # so that no copy of a whole recording is made
# A pause is quiet over each of these many positions to either side. Their levels have that weight.
PAUSE = {12: 1, 3: 4}
LATENESS = 3  # positions that are worth 1 of that sum, so that windows are long and few
_REACH = 8 * POSITIONS_A_SECOND
_MOST_WINDOWS, _MOST_POSITIONS = 8, 4500  # in a batch; more is no faster


def earliest_cut(window: int) -> int:
    return max(window - _REACH, (window + 1) // 2)


def batch_windows(window: int) -> int:
    return max(min(_MOST_POSITIONS // window, _MOST_WINDOWS), 1)


def windows_of(samples: np.ndarray, window: int) -> Iterator[tuple[int, int]]:
    """Each one's start and end. A recording that fits in one is not looked at."""
    start, length = 0, -(-len(samples) // POSITION_SAMPLES)
    if length > window:
        levels = _levels(samples)
        length = np.flatnonzero(levels).max(initial=0) + 1
        before = np.concatenate([[0], np.cumsum(levels)])
    while length - start > window:
        offsets = np.arange(earliest_cut(window), window + 1)
        costs = -((offsets - offsets[0]) // LATENESS)
        for reach, weight in PAUSE.items():
            first, last = (np.clip(start + offsets + x, 0, length) for x in (-reach, reach))
            costs += weight * (before[last] - before[first])
        yield start, (start := start + int(offsets[costs.argmin()]))
    yield start, int(length)


def _levels(samples: np.ndarray) -> np.ndarray:
    powers = []
    for start in range(0, len(samples), AT_A_TIME * POSITION_SAMPLES):
        part = samples[start : start + AT_A_TIME * POSITION_SAMPLES]
        part = np.pad(part, (0, -len(part) % POSITION_SAMPLES))
        powers.append(part.reshape(-1, POSITION_SAMPLES).var(axis=1))
    decibels = 10 * np.log10(np.maximum(np.concatenate(powers), 10 ** (-FULL_SCALE / 10)))
    return (decibels + FULL_SCALE + 0.5).astype(np.int64)
