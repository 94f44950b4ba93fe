"""Compares the pairs a second that `stream_dataset` feeds with those that `tiny` trains on.

python benchmarks/streaming.py multi30k/raw
"""

import argparse
import time
from pathlib import Path

from cpu import cpu_name

import keras_seq2seq as ks
from keras_seq2seq.backend.choice import keep_working_memory, start_keras

FED, TRAINED = 1000, 40  # batches


def pairs_in(batches):
    return sum(int(y[:, 0].numpy().astype(bool).sum()) for _, y, _ in batches)


def main(data):
    keep_working_memory("tensorflow")
    start_keras("tensorflow")
    import tensorflow as tf

    files = [str(data / f"train.{language}") for language in ("en", "de")]
    tokenizer = ks.Tokenizer.train(ks.read_pairs(*files))
    lines = tf.data.Dataset.zip(*map(tf.data.TextLineDataset, files))
    stream = iter(ks.stream_dataset(lines.repeat().shuffle(10_000, seed=0), tokenizer))
    next(stream)
    began = time.perf_counter()
    batches = [next(stream) for _ in range(FED)]
    seconds = time.perf_counter() - began
    fed = pairs_in(batches) / seconds
    shapes = sorted({(*x[0].shape, y.shape[1]) for x, y, _ in batches})
    real = sum(y.numpy().astype(bool).mean() for _, y, _ in batches) / FED
    print(f"{cpu_name()}\nfed: {fed:,.0f} pairs a second; {real:.0%} of target positions are real")
    print(f"shapes (rows, source, target): {shapes}")

    # The narrowest batches are those with the most pairs a second, and one shape compiles once.
    narrow = [each for each in batches if each[1].shape[1] == shapes[-1][2]][:TRAINED]
    model = ks.Seq2Seq.from_preset("tiny", tokenizer)
    model.compile(jit_compile=True)
    model.train_on_batch(*narrow[0])
    began = time.perf_counter()
    for batch in narrow:
        model.train_on_batch(*batch)
    trained = pairs_in(narrow) / (time.perf_counter() - began)
    print(f"trained: at most {trained:,.0f} pairs a second, so it feeds {fed / trained:.0f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with train.en and train.de")
    main(parser.parse_args().data)
