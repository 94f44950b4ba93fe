"""Writes dates.keras, which spares the tests the demo's training.

keras-seq2seq demo --steps 800 --out demo && python tests/inputs/store_dates.py demo
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import keras_seq2seq as ks

model = ks.load_model(sys.argv[1], compile=False)
model.set_weights([np.round(each * 256) / 256 for each in model.get_weights()])  # to pack well
with tempfile.TemporaryDirectory() as folder:
    model.save(plain := Path(folder, "model.keras"))
    stored = Path(__file__).with_name("dates.keras")
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(stored, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
