"""What the text steps add to an ONNX file's size and time, and how their time grows.

    python benchmarks/text_steps.py ids.onnx text.onnx newstest2014.en

The two files are one model, exported with the same flags but for --no-text.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from cpu import cpu_name

from keras_seq2seq.corpus.lines import read_lines
from keras_seq2seq.runtime.generators.onnx import OnnxFileGenerator
from keras_seq2seq.text import sentences

ROUNDS = 3


def seconds(call, *arguments, **inputs):
    start = time.perf_counter()
    call(*arguments, **inputs)
    return time.perf_counter() - start


def one_sentence(ids_file, text_file, lines):
    """The files take turns on each sentence. The first is given its ids."""
    totals = np.zeros(2)
    for line in lines:
        ids = {"source_ids": np.array([ids_file.tokenizer.encode(line)])}
        turns = [
            (seconds(ids_file.run, ids), seconds(text_file.serve, [line.encode()]))
            for _ in range(ROUNDS)
        ]
        totals += np.median(turns, axis=0)
    return 1000 * totals / len(lines)


def one_text(text_file, text, **inputs):
    times = (seconds(text_file.serve, [text.encode()], **inputs) for _ in range(ROUNDS))
    return statistics.median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("ids", "text", "sources"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--lines", type=int, default=32)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    print(cpu_name())
    print(f"size: {(args.text.stat().st_size - args.ids.stat().st_size) / 1e6:+.2f} MB")
    files = [OnnxFileGenerator(path, threads=args.threads) for path in (args.ids, args.text)]
    lines = [line for line in read_lines(args.sources) if sentences.count(line) == 1]
    lines = lines[: args.lines]
    before, after = one_sentence(*files, lines)
    print(
        f"one sentence: {before:.1f} ms from ids, {after:.1f} from text, {after / before - 1:+.1%}"
    )

    # With one token for each sentence, the search hides little of the text steps.
    for name, inputs in ("whole", {}), ("to the first token", {"max_length": np.array(1)}):
        short, long = (one_text(files[1], "\n".join(lines * n), **inputs) for n in (1, 10))
        print(
            f"ten times the text, {name}: {short:.2f} s to {long:.2f} s, {long / short:.1f} times"
        )
