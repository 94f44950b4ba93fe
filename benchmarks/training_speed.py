"""Compares real target tokens a second in training with PyTorch and with KerasHub's blocks.

python benchmarks/training_speed.py multi30k/raw --jax PYTHON --torch PYTHON --keras-hub PYTHON

Each system runs in a process of its own, and they take turns for each round. KerasHub 0.32 needs
an environment with Keras 3.15.
"""

import argparse
import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from cpu import cpu_name, has_bfloat16

import keras_seq2seq as ks
from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.data.batches import Batches, BatchOptions
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits
from keras_seq2seq.models.presets import TRANSFORMER_SIZES

PEERS = Path(__file__).parent / "training_peers"
STEPS = {"tiny": 10, "small": 3}  # in a round
KERAS_HUB_PAIRS = 64  # in a batch
# These do for PyTorch what `train` does for TensorFlow.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
# For each system: its label, its script, the batches that it gets, and its environment.
SYSTEMS = {
    "ours": ("keras-seq2seq", "ours.py", "ours", {"KERAS_BACKEND": "tensorflow"}),
    "ours-jax": ("keras-seq2seq on JAX", "ours.py", "ours", {"KERAS_BACKEND": "jax"}),
    "ours-torch": ("keras-seq2seq on PyTorch", "ours.py", "ours", {"KERAS_BACKEND": "torch"}),
    "pytorch": ("PyTorch, the same batches", "pytorch.py", "ours", {}),
    "pytorch-tuned": ("The same, with `malloc` tuned", "pytorch.py", "ours", KEEP_MEMORY),
    "pytorch-padded": ("PyTorch, padded length buckets", "pytorch.py", "padded", {}),
    "keras-hub": ("KerasHub, padded to 40", "keras_hub_blocks.py", "pairs", {}),
}


def plan(batches, steps):
    """One batch of each shape to warm up with, and then the first `steps` of an epoch."""
    epoch = [
        (*x, *[None] * (4 - len(x)))  # padded rows have no positions
        for x, _, _ in map(batches.at, range(max(batches.steps_per_epoch, steps)))
    ]
    warm_up = list({(x[0].shape, x[1].shape): x for x in epoch}.values())
    return {"warm_up": warm_up, "timed": epoch[:steps]}


def make_batches(kind, encoded, steps):
    if kind == "pairs":
        starts = range(0, (steps + 1) * KERAS_HUB_PAIRS, KERAS_HUB_PAIRS)
        chunks = [[encoded[start + i] for i in range(KERAS_HUB_PAIRS)] for start in starts]
        return {"warm_up": chunks[:1], "timed": chunks[1:]}
    return plan(Batches(encoded, BatchOptions(pack=None if kind == "ours" else False)), steps)


class Trainer:
    """A process that warms up, and then trains for one round each time that it is asked."""

    def __init__(self, python, script, job, environment, folder):
        (folder / "job.pickle").write_bytes(pickle.dumps(job))
        self.precision, self.speeds = job["precision"], []
        self._log = folder / f"{id(self)}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, PEERS / script, folder / "job.pickle"],
                env=os.environ | environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        _, self.warm_up_seconds = self._result()

    def run_round(self):
        print(file=self._process.stdin, flush=True)
        tokens, seconds = self._result()
        self.speeds.append(tokens / seconds)

    def speed(self):
        return statistics.median(self.speeds)

    def close(self):
        self._process.kill()
        self._process.wait()

    def _result(self):
        if line := self._process.stdout.readline():
            return json.loads(line)
        sys.exit(f"{self._process.args[1]} failed:\n{self._log.read_text()[-3000:]}")


def compare(preset, args, encoded, common, folder):
    """Returns each system's trainer in its fastest precision."""
    steps = args.steps or STEPS[preset]
    pythons = {"ours": sys.executable, "ours-jax": args.jax, "keras-hub": args.keras_hub}
    trainers = {system: [] for system in SYSTEMS if system in args.systems}
    for system, started in trainers.items():
        _, script, kind, environment = SYSTEMS[system]
        job = make_batches(kind, encoded, args.rounds * steps) | TRANSFORMER_SIZES[preset] | common
        job |= {"preset": preset, "steps": steps}
        bfloat16 = script == "pytorch.py" and has_bfloat16()
        for precision in ["float32"] + ["bfloat16"] * bfloat16:
            python = pythons.get(system, args.torch)
            started.append(
                Trainer(python, script, job | {"precision": precision}, environment, folder)
            )
    everyone = [each for started in trainers.values() for each in started]
    for trainer in everyone * args.rounds:
        trainer.run_round()
    for trainer in everyone:
        trainer.close()
    return {system: max(started, key=Trainer.speed) for system, started in trainers.items()}


def main(args):
    files = [str(args.data.resolve() / f"train.{language}") for language in ("en", "de")]
    pairs = ks.read_pairs(*files)
    tokenizer = ks.Tokenizer.train(pairs, vocab_size=args.vocab_size)
    encoded = EncodedPairs(placed_pairs(pairs), tokenizer, LengthLimits())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    print(f"{cpu_name()}, {cores} cores, {tokenizer.vocab_size:,} tokens in the vocabulary\n")
    print("| Preset | System | Precision | Tokens/s | Range | Ours / it | Compiling, s |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tokenizer.save(folder / "tokenizer.json")
        common = {"files": files, "tokenizer": str(folder / "tokenizer.json"), "cores": cores}
        common["vocab_size"] = tokenizer.vocab_size
        for preset in args.presets:
            results = compare(preset, args, encoded, common, folder)
            for system, each in results.items():
                cells = (
                    f"`{preset}`",
                    SYSTEMS[system][0],
                    each.precision,
                    f"{each.speed():,.0f}",
                    f"{min(each.speeds):,.0f} to {max(each.speeds):,.0f}",
                    f"{results['ours'].speed() / each.speed():.2f}" if "ours" in results else "",
                    f"{each.warm_up_seconds:.0f}",
                )
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with train.en and train.de")
    parser.add_argument("--torch", default=sys.executable, help="as in `make torch`")
    parser.add_argument("--jax", default=sys.executable, help="as in `make jax`")
    parser.add_argument("--keras-hub", default=sys.executable, help="a Python that has KerasHub")
    parser.add_argument("--presets", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--vocab-size", type=int, help="default: what `train` would choose")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="in each round (default: suits the preset)")
    main(parser.parse_args())
