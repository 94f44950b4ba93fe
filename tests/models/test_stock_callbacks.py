"""Keras's own callbacks. Each works after a bare `compile()`, or is refused before a step."""

import csv

import keras
import numpy as np
import pytest
from keras import callbacks

import keras_seq2seq as ks
from tests.helpers import EOS, pad, small_transformer

X = pad([[3, 4, 5], [6]]), pad([[5, EOS], [6, 7, EOS]])


def compiled(optimizer=None, eagerly=True):
    model = small_transformer(stack={"num_layers": 1})
    model.compile(optimizer, run_eagerly=eagerly)
    return model


def fit(model, *given, epochs=3):
    options = dict(epochs=epochs, validation_data=(X, X[1]), verbose=0)
    return model.fit(X, X[1], callbacks=list(given), **options).history


def always_reducing():
    return callbacks.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=1e9)


def test_reducing_on_a_plateau_scales_the_schedule(tmp_path):
    """Plain gradient descent shows the rate that the traced step really used."""
    schedule, moves = ks.WarmupSchedule(1e-4, 10), []
    model = compiled(keras.optimizers.SGD(schedule), eagerly=False)
    table = model.target_embedding.table
    note = callbacks.LambdaCallback(on_epoch_begin=lambda *_: moves.append(table.numpy()))
    fit(model, always_reducing(), note)
    steps = np.abs(np.diff([*moves, table.numpy()], axis=0)).sum((1, 2))
    rates = np.array([schedule(i) for i in range(3)]) * [1, 1, 0.5]
    np.testing.assert_allclose(steps / steps[0], rates / rates[0], rtol=0.05)

    model.save(tmp_path / "model.keras")
    rate = ks.load_model(tmp_path / "model.keras").optimizer.learning_rate
    assert float(rate) == pytest.approx(0.25 * float(schedule(3)))


def test_the_callbacks_that_watch_and_save(tmp_path):
    model = compiled()
    logs = fit(
        model,
        always_reducing(),
        callbacks.BackupAndRestore(tmp_path / "backup"),
        callbacks.CSVLogger(tmp_path / "log.csv"),
        callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        callbacks.ModelCheckpoint(tmp_path / "last.weights.h5", save_weights_only=True),
        callbacks.EarlyStopping(patience=2, min_delta=1e9, restore_best_weights=True),
        callbacks.ProgbarLogger(),
        callbacks.TerminateOnNaN(),
        epochs=9,
    )
    with (tmp_path / "log.csv").open() as file:
        assert [float(row["loss"]) for row in csv.DictReader(file)] == logs["loss"]
    assert len(logs["loss"]) == 3
    np.testing.assert_array_equal(ks.load_model(tmp_path / "1.keras")(X), model(X))
    model.load_weights(tmp_path / "last.weights.h5")
    np.testing.assert_array_equal(ks.load_model(tmp_path / "3.keras")(X), model(X))


def test_the_callbacks_that_need_their_own_optimizer():
    model = compiled(keras.optimizers.Adam(1e-3, use_ema=True))
    halving = callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    logs = fit(model, halving, callbacks.SwapEMAWeights())
    assert logs["learning_rate"] == pytest.approx([5e-4, 2.5e-4, 1.25e-4])


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (callbacks.LearningRateScheduler(lambda _, rate: rate), r"Adam\(1e-3\)"),
        (callbacks.ModelCheckpoint("model.h5"), r"\.keras file"),
        (callbacks.SwapEMAWeights(), "use_ema=True"),
    ],
)
def test_what_would_fail_later_is_refused_at_once(callback, message):
    model = compiled(keras.optimizers.Adam(ks.WarmupSchedule(0.01, 10)))
    with pytest.raises(ValueError, match=message):
        fit(model, callback)
    assert int(model.optimizer.iterations) == 0


@pytest.mark.parametrize(("monitor", "epochs"), [("val_bleu", 3), ("val_word_error_rate", 2)])
def test_it_is_known_which_way_a_run_s_scores_are_better(monitor, epochs):
    rising = callbacks.LambdaCallback(on_epoch_end=lambda n, logs: logs.update({monitor: n}))
    stop = callbacks.EarlyStopping(monitor, patience=1)
    assert len(fit(compiled(), rising, stop)["loss"]) == epochs
