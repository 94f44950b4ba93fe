"""Times what `train` does before its first step, on corpora of growing size.

    python benchmarks/preparation.py DATA/tatoeba/spa.txt.gz

A corpus is made of random joins of two real pairs, so nearly all its lines differ. Each size runs
in a process of its own: it reads the file, learns a tokenizer, tokenizes the corpus into a run
folder and draws 200 batches. Importing TensorFlow is not timed. Peak memory needs Linux.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import keras_seq2seq as ks


def write_corpus(real, size, path):
    draw = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(size):
            first, second = draw.choices(real, k=2)
            file.write(f"{first[0]} {second[0]}\t{first[1]} {second[1]}\n")


def prepare(path):
    model_class, run_class = ks.Seq2Seq, ks.Run
    started = time.process_time()
    pairs = ks.read_pairs(path)
    model = model_class.from_preset("tiny", ks.Tokenizer.train(pairs, vocab_size=8000))
    run = run_class(path.with_suffix(".run"), model, pairs)
    for _ in run.dataset.take(200):
        pass
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    megabytes = path.stat().st_size / 1e6
    print(
        f"{len(pairs):,} pairs, {megabytes:.0f} MB: {seconds:.0f} CPU s, peak memory {peak:.2f} GiB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a file of real pairs")
    parser.add_argument("--sizes", type=int, nargs="+", default=[300_000, 3_000_000])
    parser.add_argument("--only-prepare", action="store_true", help="prepare DATA itself")
    args = parser.parse_args()

    if args.only_prepare:
        prepare(args.data)
    else:
        real = list(ks.read_pairs(args.data))
        for size in args.sizes:
            with tempfile.TemporaryDirectory() as folder:
                corpus = Path(folder, "corpus.tsv")
                write_corpus(real, size, corpus)
                subprocess.run([sys.executable, __file__, corpus, "--only-prepare"], check=True)
