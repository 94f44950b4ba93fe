"""Compares encoders and decoders on CMUdict, spelling to phonemes, after equal training time.

    python benchmarks/architectures.py DATA/cmudict --out runs/architectures

Each model trains on one core of its own, and as many run at once as there are cores (Linux only).
Error rates come from the exported ONNX files. Latency is timed last, with nothing else running.
A model whose results are in --out already is not trained again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

from cpu import cpu_name
from latency import milliseconds_per_source

import keras_seq2seq as ks
from keras_seq2seq.evaluation.metrics import score


def group_references(pairs):
    grouped = {}
    for word, phonemes in pairs:
        grouped.setdefault(word, []).append(phonemes)
    return grouped


def transformer(**options):
    return ks.TransformerEncoder(**options), ks.TransformerDecoder(**options)


def recurrent(cell, attention):
    return ks.RecurrentEncoder(cell), ks.RecurrentDecoder(cell, attention=attention)


MODELS = {
    "Transformer, the preset": lambda: transformer(),
    "Transformer, sinusoids and Adam": lambda: transformer(positions="sinusoidal"),
    "The same, post-norm": lambda: transformer(positions="sinusoidal", normalize_first=False),
    "LSTM, dot attention": lambda: recurrent("lstm", "dot"),
    "GRU, dot attention": lambda: recurrent("gru", "dot"),
    "RNN, dot attention": lambda: recurrent("rnn", "dot"),
    "LSTM, fixed context": lambda: recurrent("lstm", None),
    "Transformer, parallel decoder": lambda: (
        ks.TransformerEncoder(),
        ks.ParallelDecoder(),
    ),
}
WITH_MUON = ("Transformer, the preset", "Transformer, parallel decoder")  # as `train` has them
LETTERS = {"1-5": range(1, 6), "6-8": range(6, 9), "9-11": range(9, 12), "12+": range(12, 999)}


def read_words(path):
    return ks.read_pairs(path, delimiter="  ")


def train_and_test(name, args):
    import keras

    from keras_seq2seq.training.recipe import Recipe, train

    keras.utils.set_random_seed(0)
    pairs = read_words(args.data / "train.dic")
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="word")
    model = ks.Seq2Seq(*MODELS[name](), tokenizer)
    with tempfile.TemporaryDirectory() as folder:
        run = ks.Run(folder, model, pairs, hold_out=0, batch_tokens=1024, max_shapes=2, pack=False)
        train(model, run, Recipe(max_minutes=args.minutes, muon=name in WITH_MUON))
    model.save(file_for(name, args, ".keras"))
    ks.export_onnx(model, file_for(name, args, ".onnx"), text=False)

    test = group_references(read_words(args.data / "test.dic"))
    generator = ks.OnnxGenerator(file_for(name, args, ".onnx"), threads=1)
    outputs = dict(zip(test, generator.generate(test, batch_size=64), strict=True))

    def errors(words):
        metrics = ["word_error_rate", "token_error_rate"]
        return score(metrics, [outputs[w] for w in words], [test[w] for w in words], False)

    results = {
        "Parameters": f"{sum(w.numpy().size for w in model.trainable_weights) / 1e6:.2f}M",
        "Steps": f"{int(model.optimizer.iterations):,}",
        "Word errors": f"{errors(test)['word_error_rate']:.1f}",
        "Phoneme errors": f"{errors(test)['token_error_rate']:.1f}",
    }
    for label, lengths in LETTERS.items():
        rate = errors([word for word in test if len(word) in lengths])["word_error_rate"]
        results[f"{label} letters"] = f"{rate:.1f}"
    file_for(name, args, ".json").write_text(json.dumps(results))


def file_for(name, args, suffix):
    return args.out / (name.lower().replace(",", "").replace(" ", "-") + suffix)


def train_all(args):
    cores = Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def run(name):
        core = cores.get()
        command = ["taskset", "-c", str(core), sys.executable, *sys.argv, "--only", name]
        try:
            with file_for(name, args, ".log").open("w") as log:
                subprocess.run(command, stderr=log, check=True)
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as pool:
        list(pool.map(run, [n for n in MODELS if not file_for(n, args, ".json").exists()]))


def print_table(args):
    words = list(group_references(read_words(args.data / "test.dic")))[::40]
    times = milliseconds_per_source([file_for(n, args, ".onnx") for n in MODELS], words, threads=1)
    rows = [
        {"Model": name, **json.loads(file_for(name, args, ".json").read_text()), "ms": f"{ms:.1f}"}
        for name, ms in zip(MODELS, times, strict=True)
    ]
    print(f"{cpu_name()}, {args.minutes:g} minutes each\n")
    for cells in [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]:
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder with train.dic and test.dic")
    parser.add_argument("--out", type=Path, default=Path("runs/architectures"))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--only", choices=MODELS, help="train just this one, in this process")
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    if args.only:
        train_and_test(args.only, args)
    else:
        train_all(args)
        print_table(args)
