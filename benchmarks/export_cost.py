"""Time, peak memory and file size of an ONNX export, its check included (Linux).

python benchmarks/export_cost.py [PRESET]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import keras_seq2seq as ks

if __name__ == "__main__":
    model = ks.Seq2Seq.from_preset(sys.argv[1] if sys.argv[1:] else "base", vocab_size=32_000)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        ks.export_onnx(model, Path(folder, "model.onnx"), text=False)
        print(f"{time.perf_counter() - start:.0f} s")
        print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB at most")
        size = Path(folder, "model.onnx").stat().st_size
        print(f"{size / 1e6:.0f} MB for {4 * model.count_params() / 1e6:.0f} MB of weights")
