"""Times ONNX and LiteRT files on one sentence at a time, text in and text out.

python benchmarks/latency.py test.en teacher.onnx student.onnx student.tflite
"""

import argparse
import statistics
import time
from pathlib import Path

from cpu import cpu_name

import keras_seq2seq as ks
from keras_seq2seq.corpus.pairs import read_sources


def opened(path, threads):
    if Path(path).suffix != ".tflite":
        return ks.OnnxGenerator(path, threads=threads)
    from keras_seq2seq.runtime.engines.litert import LiteRtGenerator

    return LiteRtGenerator(path, threads=threads)


def milliseconds_per_source(paths, sources, threads, rounds=3):
    """The files take turns, and each gets the median of its rounds."""
    generators = [opened(path, threads) for path in paths]
    times = [[] for _ in paths]
    for generator in generators:
        generator.search(sources[:20], batch_size=1)  # warm-up
    for _ in range(rounds):
        for generator, own in zip(generators, times, strict=True):
            start = time.perf_counter()
            generator.search(sources, batch_size=1)
            own.append(1000 * (time.perf_counter() - start) / len(sources))
    return [statistics.median(own) for own in times]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", help="a source on each line")
    parser.add_argument("files", nargs="+", help="each runs with its own default search")
    parser.add_argument("--lines", type=int, default=200)
    args = parser.parse_args()

    print(cpu_name())
    sources = [text for text, _ in read_sources(args.text, format="text")][: args.lines]
    for threads in (1, 2):
        times = milliseconds_per_source(args.files, sources, threads)
        for path, ms in zip(args.files, times, strict=True):
            print(f"{threads} thread(s)  {ms:7.2f} ms  {times[0] / ms:5.1f}x  {path}")
