"""Times what a user of t5-small waits for: importing, exporting, and the parts of fine-tuning.

python benchmarks/waiting.py multi30k/raw
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cpu import cpu_name
from generation.files import T5, T5_PREFIX

import keras_seq2seq as ks
from keras_seq2seq.backend.choice import keep_working_memory, start_keras

PAIRS, ROUNDS, LORA_RANK = 3000, 7, 8


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def command(*arguments):
    """From the process's start to its exit."""
    whole = [sys.executable, "-m", "keras_seq2seq", *arguments]
    took = seconds(subprocess.run, whole, check=True, capture_output=True)
    print(f"{arguments[0]}: {took:.1f} s")


def fine_tuning(path, data, folder, rank=None):
    """With the settings that `train --from` picks for a short run."""
    from keras_seq2seq.training.recipe import Recipe, compile_for

    model = ks.load_model(path)
    if rank:
        model.enable_lora(rank)
    pairs, valid = (ks.read_pairs(data / f"{x}.en", data / f"{x}.de") for x in ("train", "val"))
    run = ks.Run(folder / f"rank-{rank}", model, pairs[:PAIRS], valid, batch_tokens=512)
    compile_for(model, run, Recipe(steps=ROUNDS))
    return model, run


def steps_in_turn(*tunings):
    """The median seconds of each one's step. The first round only traces."""
    rounds = [
        [seconds(model.fit, run.dataset.take(1), verbose=0) for model, run in tunings]
        for _ in range(1 + ROUNDS)
    ]
    return map(statistics.median, zip(*rounds[1:], strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with train.{en,de} and val.{en,de}")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(cpu_name())
    with tempfile.TemporaryDirectory() as scratch:
        model, file = Path(scratch, "t5.keras"), Path(scratch, "t5.onnx")
        command("import", T5, "--prefix", T5_PREFIX, "--out", model)
        command("export", model, "--no-text", "--quantize", "int8", "--out", file)
        keep_working_memory("tensorflow")
        start_keras("tensorflow")
        full, lora = (fine_tuning(model, args.data, Path(scratch), n) for n in (None, LORA_RANK))
        print("a step: {:.2f} s, and with LoRA {:.2f} s".format(*steps_in_turn(full, lora)))
        print(f"the first validation: {seconds(full[1].callback.validation.logs):.0f} s")
