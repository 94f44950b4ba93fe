"""An exported file, with the workers that the commands choose. It prints what peer.py does.

python ours.py FILE RECORDINGS.npz
"""

import json
import resource
import sys
import time

import numpy as np

from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator


def main(path, file):
    model, stored = OnnxFileGenerator(path, workers=None), np.load(file)
    recordings = [stored[name] for name in stored]
    model.generate([recordings[0][:48_000]] * 2)
    start = time.perf_counter()
    segments = [each.segments for each in model.search(recordings)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    memory = peak - sum(each.nbytes for each in recordings)
    print(json.dumps(dict(seconds=time.perf_counter() - start, segments=segments, memory=memory)))


if __name__ == "__main__":
    main(*sys.argv[1:])
