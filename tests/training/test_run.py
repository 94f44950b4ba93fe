import csv
import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import keras
import numpy as np
import pytest
import sacrebleu
from rapidfuzz.distance import Levenshtein

import keras_seq2seq as ks
from keras_seq2seq.backend.current import backend
from keras_seq2seq.data.batches import PackedRows
from keras_seq2seq.errors import Notice
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.runtime.manifest import GIB, Footprint
from keras_seq2seq.training.recipe import Recipe
from tests.basics import ROOT, run_python
from tests.helpers import greedy_texts
from tests.training.drive import watch_trash
from tests.training.small_runs import (
    PAIRS,
    STEPS,
    TOKENIZER,
    VALID,
    at_step,
    fit,
    new_model,
    new_run,
    stored,
)


@pytest.fixture(scope="module")
def model():
    """One model serves all tests, since tracing is what takes time. A run restores all of it."""
    keras.utils.set_random_seed(0)
    return new_model()


@pytest.fixture(scope="module")
def runs(tmp_path_factory, model):
    """The folders of one run after its first epoch, and after all three."""
    folder = tmp_path_factory.mktemp("runs")
    run = new_run(folder / "whole", model, average=2)
    assert len(run.dataset) == STEPS
    assert isinstance(next(iter(run.dataset))[0], PackedRows)
    copy = at_step(run, STEPS + 1, lambda: shutil.copytree(folder / "whole", folder / "begun"))
    fit(run, model, 3, copy)
    return folder


@pytest.fixture
def begun(runs, tmp_path):
    return shutil.copytree(runs / "begun", tmp_path / "run")


def assert_ends_like_the_whole_run(folder, runs, model):
    run = new_run(folder, model, average=2)
    fit(run, model, 3)
    assert [row["step"] for row in run.history] == [4, 8, 12]
    name = "step-000000012.npz"
    np.testing.assert_equal(stored(folder, name), stored(runs / "whole", name))


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_in_mid_epoch(begun, runs, model, capsys, number, error):
    handler = signal.getsignal(number)
    run = new_run(begun, model, average=2)
    with pytest.raises(error):
        fit(run, model, 3, at_step(run, 6, lambda: os.kill(os.getpid(), number)))
    assert signal.getsignal(number) is handler
    assert_ends_like_the_whole_run(begun, runs, model)
    assert "Resuming from step 6." in capsys.readouterr().err


def test_a_signal_after_the_last_epoch_is_not_lost(begun, model):
    interrupt = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        fit(new_run(begun, model), model, 2, interrupt)
    assert new_run(begun, model).step == 2 * STEPS


@pytest.mark.slow
def test_signals_are_still_held_after_keras_s_own_validation(begun, model):
    run, batch = new_run(begun, model), next(iter(ks.make_dataset(VALID, TOKENIZER)))
    interrupt = at_step(run, 10, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        fit(run, model, 3, interrupt, validation_data=batch)
    assert new_run(begun, model).step == 10


def test_a_new_model_resumes_from_a_timed_checkpoint(begun, runs, model, capsys):
    run = new_run(begun, model, average=2, checkpoint_minutes=1e-9)
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    with pytest.raises(ZeroDivisionError):
        fit(run, model, 3, at_step(run, 8, lambda: 1 / 0))
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert_ends_like_the_whole_run(begun, runs, new_model())
    assert "Resuming from step 7." in capsys.readouterr().err


KILLED_WHILE_SAVING = """
import os, signal, sys
import numpy as np
from tests.training.small_runs import fit, new_model, new_run

def savez(path, *, usual=np.savez, **arrays):
    usual(path, **arrays)
    if run.step == 7:
        os.truncate(path, 999)
        os.kill(os.getpid(), signal.SIGKILL)

np.savez, model = savez, new_model()
run = new_run(sys.argv[1], model, average=2, checkpoint_minutes=1e-9)
fit(run, model, 3)
"""


def test_a_process_that_is_killed_while_it_saves_loses_one_step(begun, runs, model, capsys):
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, begun], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    assert any(begun.glob("checkpoints/.unfinished-*"))
    assert_ends_like_the_whole_run(begun, runs, model)
    assert "Resuming from step 6." in capsys.readouterr().err
    assert not any(begun.glob("checkpoints/.unfinished-*"))
    resumed, whole = (ks.load_model(each, compile=False) for each in (begun, runs / "whole"))
    np.testing.assert_equal(resumed.get_weights(), whole.get_weights())


@pytest.mark.parametrize("damage", [lambda x: x[:-99], lambda x: x[:999] + b"\7" * 9 + x[1008:]])
def test_a_damaged_checkpoint_falls_back(begun, runs, model, damage):
    newest = begun / "checkpoints" / "step-000000004.npz"
    newest.write_bytes(damage(newest.read_bytes()))
    with pytest.warns(Notice, match="step-000000004.npz is damaged"):
        assert new_run(begun, model).step == 0
    assert_ends_like_the_whole_run(begun, runs, model)


def test_without_a_whole_checkpoint_nothing_starts_again_silently(begun, model):
    for path in begun.glob("checkpoints/step-*"):
        path.write_bytes(b"")
    with pytest.raises(ValueError, match="Every checkpoint"), pytest.warns(Notice):
        new_run(begun, model)


def test_a_model_outlives_the_loss_of_its_checkpoints(begun, model):
    before = (begun / "model.keras").read_bytes()
    (begun / "checkpoints" / "weights-000000004.npz").unlink()
    with pytest.warns(Notice) as notices:
        fit(new_run(begun, model), model, 1)
    assert any("is left as it was" in str(each.message) for each in notices)
    shutil.rmtree(begun / "checkpoints")
    with pytest.raises(ValueError, match="has a model but no checkpoint"):
        new_run(begun, model)
    assert (begun / "model.keras").read_bytes() == before


@pytest.mark.slow
def test_a_run_that_failed_at_once_may_change_its_settings(tmp_path, model):
    run = new_run(tmp_path / "run", model)
    with pytest.raises(ZeroDivisionError):
        fit(run, model, 1, at_step(run, 1, lambda: 1 / 0))
    run = new_run(tmp_path / "run", model, seed=1)
    fit(run, model, 1)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["seed"] == 1

    (tmp_path / "pairs.tsv").write_text("a\tb\n")  # a run inside the data's folder is not data
    assert ks.read_pairs(tmp_path) == [("a", "b")]


def test_a_full_disk_leaves_the_last_checkpoint(begun, runs, model, monkeypatch):
    def fill(path, **arrays):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in begun.glob("checkpoints/*")}
    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(OSError, match="No space left on device. The earlier checkpoints"):
        fit(new_run(begun, model), model, 2)
    assert {path: path.read_bytes() for path in begun.glob("checkpoints/*")} == before


@pytest.mark.parametrize("step", [6, 8], ids=["in the loss", "only in the weights"])
def test_nan_stops_the_run_and_keeps_good_weights(begun, runs, model, step):
    run, table = new_run(begun, model, average=2), model.target_embedding.table
    with pytest.raises(ValueError, match="NaN.*of step 4, is kept"):
        fit(run, model, 3, at_step(run, step, lambda: table.assign(table * np.nan)))
    assert all(np.isfinite(weights).all() for weights in model.get_weights())
    assert_ends_like_the_whole_run(begun, runs, model)


def test_other_data_or_another_model_is_refused(begun, model):
    before = {path: path.stat().st_mtime_ns for path in begun.rglob("*.*")}
    for message, changes in {
        "different training data": {"pairs": PAIRS[1:]},
        "different validation data": {"valid": VALID[1:]},
        "seed was 0 and is now 1": {"seed": 1},
        "pack was True and is now False": {"pack": False},
        "hidden_dim was 8 and is now 4": {"model": new_model(width=4)},
        "logit_scale was 1.0 and is now 2": {"model": new_model(logit_scale=2)},
    }.items():
        with pytest.raises(ValueError, match=message):
            new_run(begun, **{"model": model, **changes})
    before.pop(begun / ".lock")
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_arguments_that_another_version_has_or_lacks_do_not_end_a_run(begun, model):
    record = json.loads((begun / "run.json").read_text())
    record["encoder.gone"] = record.pop("encoder.gated")
    (begun / "run.json").write_text(json.dumps(record))
    assert new_run(begun, model).step == STEPS


def test_a_second_process_is_refused_but_not_a_second_cell(begun, model):
    script = (
        "from keras_seq2seq.training.folder import RunFolder\n"
        f"try: RunFolder({str(begun)!r})\n"
        "except ValueError as error: print(error)"
    )
    first, second = new_run(begun, model), new_run(begun, model)
    assert first.step == second.step
    assert "Another process is training" in run_python("-c", script)
    fit(second, model, 1)
    assert run_python("-c", script) == ""


def test_a_forgotten_initial_epoch_is_named(begun, model):
    run = new_run(begun, model)
    with pytest.raises(ValueError, match="initial_epoch=run.initial_epoch"):
        model.fit(run.dataset, epochs=2, callbacks=[run.callback], shuffle=False, verbose=0)


def test_stock_callbacks_follow_the_validation_scores(begun, model, tmp_path, capsys):
    run = new_run(begun, model)
    stop = keras.callbacks.EarlyStopping("val_bleu", min_delta=100, mode="max")
    best = keras.callbacks.ModelCheckpoint(
        tmp_path / "best.keras", "val_chrf", save_best_only=True, mode="max"
    )
    board = [keras.callbacks.TensorBoard(tmp_path / "board")] if backend.can_search else []
    logs = fit(run, model, 9, stop, best, *board)
    assert run.step == 3 * STEPS
    assert (tmp_path / "best.keras").exists()
    if board:  # it needs TensorFlow
        assert b"epoch_bleu" in next(tmp_path.glob("board/validation/*")).read_bytes()
    assert run.best_score == min(row["val_loss"] for row in run.history) == logs["val_loss"][-1]

    sources, targets = zip(*VALID, strict=True)
    outputs = greedy_texts(model, sources)
    assert 0 < logs["val_chrf"][-1] == sacrebleu.corpus_chrf(outputs, [targets]).score
    assert f"source    {sources[0]}\n  output    {outputs[0]}\n" in capsys.readouterr().err
    with (begun / "history.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file)] == ["4", "8", "12"]


def test_the_best_epoch_outlives_a_resume_and_patience_ends_the_run(begun, model):
    run = new_run(begun, model, patience=2)
    best = run.best_score
    ruin = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda *_, **__: model.decoder.norm.gamma.assign(np.full(8, -9.0))
    )
    fit(run, model, 9, ruin)
    assert (run.step, run.best_score) == (3 * STEPS, best)
    kept = stored(begun, "weights-000000004.npz")["model.table.0"]
    np.testing.assert_array_equal(ks.load_model(begun).target_embedding.table, kept)

    again = new_run(begun, model, patience=2)
    assert fit(again, model, 9) == {}
    np.testing.assert_array_equal(model.target_embedding.table, kept)
    assert new_run(begun, model, patience=3).initial_epoch == 3


def test_a_stop_between_two_validations_keeps_the_last_epoch(begun, runs, model):
    run = new_run(begun, model, average=2, validation_freq=5)
    fit(run, model, 9, keras.callbacks.EarlyStopping("loss", min_delta=100))
    assert ["val_loss" in row for row in run.history] == [True, False, True]
    for name in "step-000000012.npz", "weights-000000012.npz":
        np.testing.assert_equal(stored(begun, name), stored(runs / "whole", name))
    assert new_run(begun, model).best_score == run.history[-1]["val_loss"]


@pytest.mark.parametrize(
    "name", ["tokenizer.json", "run.json", "history.csv", "learning-curve.png"]
)
def test_a_new_run_replaces_no_file_of_the_user_s(tmp_path, model, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(ValueError, match=f"{name} exists already"):
        new_run(tmp_path, model)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_the_run_s_own_tokenizer_may_be_in_the_folder_already(tmp_path, model):
    TOKENIZER.save(tmp_path / "tokenizer.json")
    assert new_run(tmp_path, model).step == 0


def test_held_out_targets_past_the_limit_are_reported(tmp_path, model):
    pairs = [(source, target) for source in "123" for _, target in PAIRS[:20]]
    with pytest.warns(Notice, match="keeps 16 targets, so 8 pairs neither train nor validate"):
        new_run(tmp_path, model, pairs, None, hold_out=2)


def test_patience_without_validation_gives_a_notice(tmp_path, model):
    with pytest.warns(Notice, match="patience cannot end it"):
        new_run(tmp_path, model, valid=None, hold_out=0, patience=1)


def test_the_best_weights_include_statistics_and_late_lora_factors(tmp_path):
    model = new_model()
    statistic = model.encoder._sublayer(keras.layers.BatchNormalization)
    statistic.build((None, 8))
    statistic.trainable = False
    model.encoder._layers.append(statistic)
    run = new_run(tmp_path, model, valid=None, hold_out=0)
    model.enable_lora(2)
    model.compile()
    fit(run, model, 1)
    kept = {name.split(".")[1] for name in stored(tmp_path, "weights-000000004.npz")}
    assert kept == {"a", "b", "mean", "variance"}


@pytest.mark.parametrize(
    ("recipe", "patience", "losses", "stops"),
    [
        (Recipe(), None, [5, 4, 5, 5, 5, 5, 5], True),
        (Recipe(), None, [5, 4, 3, 5, 5, 5, 5], False),
        (Recipe(), 6, [5, 4, 5, 5, 5, 5, 5], False),
        (Recipe(), 5, [7, 6, 5, 4, 3, 2, 1], True),
        (Recipe(epochs=9), None, [5, 4, 5, 5, 5, 5, 5], False),
        (Recipe(max_minutes=9), None, [5, 4, 5, 5, 5, 5, 5], False),
    ],
)
def test_train_without_a_limit_stops_when_nothing_improves(
    tmp_path, model, recipe, patience, losses, stops
):
    callback = new_run(tmp_path, model, monitor="val_chrf", patience=patience).callback
    callback.policy = recipe.adapt(callback.policy, 1)
    for chrf, loss in zip([20, 30, 29, 30, 28, 29, 27], losses, strict=True):
        assert not callback.out_of_patience()
        callback.progress.history += [{"loss": 1}, {"val_chrf": chrf, "val_loss": loss}]
    assert callback.out_of_patience() == stops


@pytest.mark.parametrize(
    ("monitor", "log", "higher_is_better"),
    [
        ("loss", "val_loss", False),
        ("BLEU", "val_bleu", True),
        ("exact-match", "val_exact_match", True),
        ("rouge", "val_rougeL", True),
        ("val_rougeL", "val_rougeL", True),
        ("rouge2", "val_rouge2", True),
        ("word_error_rate", "val_word_error_rate", False),
        ("val_token_error_rate", "val_token_error_rate", False),
    ],
)
def test_any_metric_of_evaluate_can_be_monitored(tmp_path, model, monitor, log, higher_is_better):
    policy = new_run(tmp_path, model, monitor=monitor).callback.policy
    assert (policy.score({log: 2}) > policy.score({log: 1})) == higher_is_better


def test_an_error_rate_chooses_the_epoch_with_its_lowest_value(tmp_path, model):
    keras.utils.set_random_seed(0)
    run = new_run(tmp_path, model, monitor="character_error_rate")
    rates = fit(run, model, 3)["val_character_error_rate"]
    assert run.best_score == min(rates) < max(rates)

    sources, targets = zip(*VALID, strict=True)
    outputs = greedy_texts(model, sources)
    edits = sum(map(Levenshtein.distance, outputs, targets))
    assert min(rates) == pytest.approx(100 * edits / len("".join(targets)))
    assert f"character error rate {min(rates):.4g}" in (tmp_path / "README.md").read_text()
    with pytest.raises(ValueError, match="monitor was 'val_character_error_rate' and is now"):
        new_run(tmp_path, model, monitor="exact_match")
    with pytest.raises(ValueError, match="must be one of .*'val_exact_match'.*; got 'Meteor'"):
        new_run(tmp_path, model, monitor="Meteor")


def test_without_validation_the_last_epochs_are_averaged(tmp_path, model, runs):
    run = new_run(tmp_path, model, valid=None, hold_out=0, average=2)
    tables, average = [], model.optimizer._model_variables_moving_average[0]
    note = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_, **__: tables.append(average.numpy().copy())
    )
    fit(run, model, 3, note)
    np.testing.assert_allclose(model.trainable_weights[0], np.mean(tables[1:], axis=0), atol=1e-7)
    assert len(list(tmp_path.glob("checkpoints/step-*"))) == 2


@pytest.mark.usefixtures("masks_of_the_samples")
def test_the_stored_run_folder_goes_on(tmp_path, model):
    folder = shutil.copytree(ROOT / "tests/samples/format-1/run", tmp_path / "run")
    with pytest.raises(ValueError, match="pack was False"):
        new_run(folder, model, batch_tokens=560, pack=True)
    run = new_run(folder, model, batch_tokens=560)
    expected = json.loads((folder / "next-epoch.json").read_text())
    margin = 1e-3 if backend.can_search else 0.03  # another backend draws other dropout masks
    assert fit(run, model, 2)["val_loss"] == pytest.approx(expected["val_loss"], abs=margin)


def test_a_run_on_drive_leaves_nothing_in_the_trash(runs, tmp_path, model, monkeypatch):
    folder = shutil.copytree(runs / "begun", tmp_path / "MyDrive" / "run")
    (folder / ".unfinished-x").mkdir()
    (folder / ".unfinished-x" / "cut.npz").write_text("left by a killed process")
    trash = watch_trash(monkeypatch)
    fit(new_run(folder, model), model, 4)
    kinds = {re.match("[a-z]*", name)[0] for name, _ in trash}
    assert kinds >= {"step", "weights", "model", "history", "learning", "cut"}
    assert [name for name, size in trash if size] == []


def test_no_validation_source_is_too_long_for_the_memory_budget(begun, model, monkeypatch):
    sources = [source for source, _ in VALID]
    lengths = sorted(len(TOKENIZER.encode(source)) for source in sources)
    expected = new_run(begun, model).callback.validation.logs()
    monkeypatch.setattr(settings_of(model), "footprint", Footprint(GIB, 0))
    with pytest.raises(ValueError, match="max_memory is 3"):
        greedy_texts(model, sources)
    assert lengths[-1] < 32
    assert new_run(begun, model).callback.validation.logs() == expected

    monkeypatch.setattr(settings_of(model), "footprint", Footprint(32 * GIB // lengths[-1] + 1, 0))
    with pytest.warns(Notice, match=f"{lengths.count(lengths[-1])} validation sources are too"):
        assert "val_chrf" in fit(new_run(begun, model), model, 2)
