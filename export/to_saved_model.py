"""Exports a trained model: python export/to_saved_model.py MODEL --out PATH [--beam-size N] ...

The same as `keras-seq2seq export --format saved_model`.
"""

import sys

from keras_seq2seq.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", "--format", "saved_model", *sys.argv[1:]]))
