"""The memory that a search takes beside the weights, against what the model reckons (Linux).

python benchmarks/memory.py MODEL [ROWS,SOURCE,BEAM,OUTPUT[,sample] ...]

MODEL is a .keras file or either export, with a tokenizer. Each case runs three times in a process
of its own, on random ids, and every output is held to the full length.
"""

import multiprocessing
import re
import sys
from pathlib import Path

import numpy as np

from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.options import MAX_MEMORY, Status

CASES = ["1,4096,1,4", "4,1024,4,8", "64,128,4,8", "1,16,1024,8", "1,16,256,8,sample"]
CASES += ["32,32,4,128", "1,32,64,256"]


def resident_gib(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def measure(path, case):
    generator = open_generator(path)
    manifest, sampled = generator.manifest, case.endswith("sample")
    rows, source, beam, output = map(int, case.split(",")[:4])
    options = dict(max_length=output, max_memory=MAX_MEMORY)
    if manifest.autoregressive:
        options |= dict(beam_size=beam, min_length=output, repetition_penalty=1.2)
        options |= dict(n_best=beam, top_p=0.9) if sampled else {}
    ids = np.random.default_rng(0).integers(3, manifest.sources.vocab_size, (rows, source))
    inputs = manifest.sources.graph_batch(ids) | manifest.option_inputs(manifest.options(options))

    generator.search([[3]], max_length=2)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_gib("VmRSS")
    for _ in range(3):
        assert generator.run(inputs)["status"].max() < Status.INVALID_INPUT
    taken = resident_gib("VmHWM") - before
    reckoned = rows * manifest.footprint.gib(source, beam, output, sampled)
    return f"{case:20} {taken:5.2f} GiB taken, {reckoned:5.2f} reckoned: {taken / reckoned:.0%}"


if __name__ == "__main__":
    for case in sys.argv[2:] or CASES:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(measure, (sys.argv[1], case)), flush=True)
