"""`model.fit` with the settings that `train` picks for a long run."""

import os
import tempfile
from copy import copy

import numpy as np
from timing import PAD, fit, read_job

import keras_seq2seq as ks
from keras_seq2seq.backend.choice import keep_working_memory, start_keras

keep_working_memory(os.environ["KERAS_BACKEND"])
start_keras(os.environ["KERAS_BACKEND"])

from keras_seq2seq.data.dataset import Epochs  # noqa: E402
from keras_seq2seq.training.recipe import Recipe, compile_for  # noqa: E402

job = read_job()
model = ks.Seq2Seq.from_preset(job.preset, ks.Tokenizer.load(job.tokenizer))
with tempfile.TemporaryDirectory() as folder:
    run = ks.Run(
        folder, model, ks.read_pairs(*job.files), hold_out=0, learn_copying=False, vary_case=False
    )
    compile_for(model, run, Recipe(muon=False))  # Adam, as the peers have

    # The timed batches are made while it trains, as in any run.
    batches = run.callback.batches
    epoch = list(map(batches.at, range(batches.steps_per_epoch)))
    warm_up = list({(x[0].shape, y.shape): (x, y, weights) for x, y, weights in epoch}.values())
    targets = [x[1] for x in job.batches]
    for (_, y, _), target in zip(warm_up + epoch, targets, strict=False):
        np.testing.assert_array_equal(y, target)
    assert model.tokenizer.pad_id == PAD

    def batch(index):
        return warm_up[index] if index < len(warm_up) else batches.at(index - len(warm_up))

    timed = copy(batches)
    timed.at = batch
    fit(model, Epochs(timed, lambda: 0).dataset(len(targets)), job, targets)
