"""Real `train` commands on a small task, to be killed."""

import os
import subprocess
import sys
import time

import numpy as np

from keras_seq2seq.cli.demo_data import date_pairs
from tests.basics import ROOT

# The command's own code, on a preset small enough to trace in a moment. It treats the dates as
# sentences, so that it validates often.
_MAIN = """
import sys
from keras_seq2seq.cli import main
from keras_seq2seq.data.short_strings import ShortStrings
from keras_seq2seq.models.presets import TRANSFORMER_SIZES
ShortStrings.of = lambda pairs: None
TRANSFORMER_SIZES["tiny"] = dict(num_layers=1, hidden_dim=16, num_heads=2, intermediate_dim=16)
sys.exit(main(sys.argv[1:]))
"""


def start_training(folder, *flags, **environment):
    data = folder.parent / "dates.tsv"
    if not data.exists():
        data.write_text("".join(f"{source}\t{target}\n" for source, target in date_pairs(400)))
    flags = ["--batch-tokens", 200, "--checkpoint-minutes", 0.002, "--average", 2, *flags]
    return subprocess.Popen(
        [sys.executable, "-c", _MAIN, "train", data, "--out", folder, *map(str, flags)],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
    )


def finish(process):
    errors = process.communicate(timeout=600)[1]
    assert process.returncode == 0, errors[-3000:]
    return errors


def last_step(folder):
    steps = [int(path.stem.split("-")[1]) for path in folder.glob("checkpoints/step-*.npz")]
    return max(steps, default=-1)


def wait_until(condition, process):
    deadline = time.monotonic() + 600
    while not condition():
        assert process.poll() is None, process.communicate()[1][-3000:]
        assert time.monotonic() < deadline
        time.sleep(0.001)


def last_state(folder):
    with np.load(max(folder.glob("checkpoints/step-*.npz"))) as file:
        return {name: file[name] for name in file.files if name != "progress"}
