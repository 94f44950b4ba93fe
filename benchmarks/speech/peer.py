"""faster-whisper in one of its settings. It runs in the peers' environment.

    python peer.py MODEL RECORDINGS.npz SETTING

Prints the seconds that it took, and each recording's segments, as JSON.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from faster_whisper import BatchedInferencePipeline, WhisperModel

RATE = 16_000
# Workers, threads for each, and windows in a batch. A batch has no timestamps, as by default.
SETTINGS = {
    "1x2": (1, 2, 0),
    "2x1": (2, 1, 0),
    "1x2, batched": (1, 2, 8),
    "2x1, batched": (2, 1, 8),
}


def main(folder, file, setting):
    workers, threads, batch = SETTINGS[setting]
    model = WhisperModel(folder, compute_type="int8", cpu_threads=threads, num_workers=workers)
    stored = np.load(file)
    recordings = [(stored[name], name.split("-")[0]) for name in stored]

    def segments(audio, language, **options):
        if batch:
            options["batch_size"] = batch
        system = BatchedInferencePipeline(model) if batch else model
        found, _ = system.transcribe(audio, language=language, beam_size=5, **options)
        return [(each.start, each.end, each.text.strip()) for each in found]

    def together(clips):
        """It batches only within a recording. So short clips are joined, and their bounds given."""
        ends = np.cumsum([len(audio) for audio, _ in clips]) / RATE
        bounds = [dict(start=a, end=b) for a, b in zip([0, *ends[:-1]], ends, strict=True)]
        found = segments(np.concatenate([x for x, _ in clips]), clips[0][1], clip_timestamps=bounds)
        middles = np.searchsorted(ends, [(start + end) / 2 for start, end, _ in found])
        return [
            [x for x, i in zip(found, middles, strict=True) if i == j] for j in range(len(ends))
        ]

    segments(recordings[0][0][: 3 * RATE], recordings[0][1])
    start = time.perf_counter()
    with ThreadPoolExecutor(workers) as pool:
        if batch and all(len(audio) <= 30 * RATE for audio, _ in recordings):
            groups = [[]]
            for each in recordings:
                if groups[-1] and (len(groups[-1]) == batch or groups[-1][0][1] != each[1]):
                    groups.append([])
                groups[-1].append(each)
            found = [each for group in pool.map(together, groups) for each in group]
        else:
            found = list(pool.map(lambda each: segments(*each), recordings))
    print(json.dumps({"seconds": time.perf_counter() - start, "segments": found}))


if __name__ == "__main__":
    main(*sys.argv[1:])
