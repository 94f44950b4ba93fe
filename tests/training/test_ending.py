"""How a training ends, by a limit or by a loss that runs away, and what it says meanwhile."""

import re
import threading
import time
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice
from keras_seq2seq.training import status as status_module
from keras_seq2seq.training.divergence import BatchLoss, LossWatch, blind_loss
from keras_seq2seq.training.progress import Progress
from keras_seq2seq.training.recipe import Recipe, Stop, train
from keras_seq2seq.training.status import Status
from tests.helpers import make_half
from tests.training.small_runs import PAIRS, STEPS, TOKENIZER, at_step, fit, new_model, new_run


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    return new_model()


@pytest.fixture
def run(tmp_path, model):
    """It saves before every step, so the newest checkpoints hold whatever has gone wrong."""
    start = model.get_weights(), [each.numpy() for each in model.optimizer.variables]
    yield new_run(tmp_path, model, checkpoint_minutes=1e-9)
    model.set_weights(start[0])
    if len(start[1]) == len(model.optimizer.variables):
        model.optimizer.set_weights(start[1])


def blow_up(model, factor):
    gain = model.decoder.norm.gamma
    return lambda: gain.assign(gain * -factor)


@pytest.mark.slow
def test_after_a_divergence_the_run_goes_on_from_before_it(run, model, tmp_path):
    run.callback.policy = Recipe().adapt(run.callback.policy, 1)
    with pytest.raises(ValueError, match="diverged.*checkpoint, of step [34], is kept"):
        fit(run, model, 9, at_step(run, 5, blow_up(model, 60)))
    assert run.step < 5
    logs = fit(new_run(tmp_path, model), model, 3)
    assert max(logs["loss"]) < np.log(model.tokenizer.vocab_size) + 1


def test_in_python_a_loss_that_has_risen_gives_a_notice(run, model):
    with pytest.warns(Notice, match="The loss was once .* too high. Train in another folder"):
        fit(run, model, 2, at_step(run, 5, blow_up(model, 1000)))


def test_a_rate_that_was_reduced_stays_so_after_a_resume(tmp_path):
    schedule = ks.WarmupSchedule(0.01, 1)
    reducing = keras.callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=1, min_delta=1e9)
    for epochs, callbacks in (3, [reducing]), (4, []):
        model = new_model()
        model.compile(keras.optimizers.SGD(schedule), run_eagerly=True)
        run = new_run(tmp_path, model, PAIRS[:8], None, hold_out=0)
        fit(run, model, epochs, *callbacks)
    assert float(model.optimizer.learning_rate) == pytest.approx(0.5 * float(schedule(run.step)))


def test_long_sources_are_no_divergence_for_the_parallel_decoder(tmp_path):
    """Its loss for a token grows with the frames, so batches differ a hundredfold."""
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", "parallel", 8)
    model = ks.Seq2Seq(*halves, TOKENIZER)
    model.target_embedding.table.assign(0 * model.target_embedding.table)  # it guesses evenly
    pairs = [("1", "1"), ("12" * 200, "2")]
    batches = new_run(tmp_path, model, pairs, None, hold_out=0, max_shapes=2).callback.batches
    watch = LossWatch(Progress(), blind_loss(model, batches), stops_diverging=True)
    model.compile(run_eagerly=True)
    short, long = (model.test_on_batch([pair])[0] for pair in pairs)
    assert long > 50 * short
    assert all(watch.observe(loss) for loss in (short, *[long] * 20))


def test_a_batch_s_loss_is_recovered_from_the_epoch_s_mean():
    mean = keras.metrics.Mean(name="loss")
    recovered = BatchLoss(SimpleNamespace(metrics=[mean]))
    for batch, (loss, rows) in enumerate([(5.0, 10), (4.0, 3), (900.0, 7)]):
        mean.update_state(loss, rows)
        assert recovered.of(batch, float(mean.result())) == pytest.approx(loss, rel=1e-4)


def test_the_deadline_leaves_time_for_the_last_validation(monkeypatch):
    """By a made-up clock, a step takes 2 s and the end 30 s."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    callback = SimpleNamespace(validation=None, seconds_to_end=lambda: 30.0)
    callback.progress = Progress()
    deadline = Stop(callback, Status(), 1000, minutes=2)
    clock.now = 20.0  # reading and compiling count too
    deadline.set_model(SimpleNamespace(distribute_strategy=None, stop_training=False))
    deadline.on_train_begin()
    while not deadline.model.stop_training:
        deadline.on_train_batch_begin(0)
        clock.now += 2
        deadline.on_train_batch_end(0)
    assert 105 <= clock.now + 30 <= 120


def test_silence_brings_a_line_with_what_is_being_done(monkeypatch):
    monkeypatch.setattr(status_module, "_QUIET_SECONDS", 0.03)
    status, lines, repeated = Status(), [], threading.Event()
    monkeypatch.setattr(
        status, "say", lambda line: (lines.append(line), lines[1:] and repeated.set())
    )
    with status:
        status.begin("Compiling")
        assert repeated.wait(60)
    assert lines[0] == "Compiling..." and lines[1].endswith("] Compiling...")


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        (Recipe(steps=STEPS + 1), f"step {STEPS + 1}, after .*: it reached --steps {STEPS + 1}"),
        pytest.param(
            Recipe(max_minutes=1e-3),
            "step 1, after .*: --max-minutes 0.001 left no time",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_train_says_why_it_stopped(tmp_path, capsys, recipe, reason):
    model = new_model()
    train(model, new_run(tmp_path, model), recipe)
    said = capsys.readouterr().err
    assert ("Compiling" in said) == (keras.backend.backend() != "torch")
    assert re.search(f"Stopped at {reason}", said)
    assert (tmp_path / "model.keras").exists()
