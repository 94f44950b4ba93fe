"""A model and a corpus so small that a run of them takes a moment."""

import keras
import numpy as np

import keras_seq2seq as ks
from keras_seq2seq.backend.current import backend
from keras_seq2seq.cli.demo_data import date_pairs

PAIRS, VALID = date_pairs(72)[:64], date_pairs(72)[64:]
TOKENIZER = ks.Tokenizer.train(PAIRS + VALID, source_tokens="char", target_tokens="char")
STEPS = 4  # in an epoch


def new_model(width=8, **options):
    size = dict(num_layers=1, hidden_dim=width, num_heads=1, intermediate_dim=8, dropout=0.2)
    size["positions"] = "sinusoidal"  # as in the stored run
    halves = ks.TransformerEncoder(**size), ks.TransformerDecoder(**size)
    model = ks.Seq2Seq(*halves, TOKENIZER, **options)
    model.compile(keras.optimizers.Adam(0.02, use_ema=True, ema_momentum=0.5))
    return model


def new_run(folder, model, pairs=PAIRS, valid=VALID, **options):
    options = {"batch_tokens": 400, "max_shapes": 1, "monitor": "val_loss", **options}
    return ks.Run(folder, model, pairs, valid, **options)


def fit(run, model, epochs, *callbacks, **options):
    return model.fit(
        run.dataset,
        initial_epoch=run.initial_epoch,
        epochs=epochs,
        callbacks=[run.callback, *callbacks],
        shuffle=False,
        verbose=0,
        **options,
    ).history


def at_step(run, step, action):
    class Acting(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if run.step == step:
                backend.attach_state(self.model)
                action()

    return Acting()


def stored(folder, name):
    with np.load(folder / "checkpoints" / name) as file:
        return {key: file[key] for key in file.files if key != "progress"}
