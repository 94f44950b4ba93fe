"""Exports a trained model: python export/to_onnx.py MODEL --out PATH [--beam-size N] ...

The same as `keras-seq2seq export --format onnx`.
"""

import sys

from keras_seq2seq.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", "--format", "onnx", *sys.argv[1:]]))
