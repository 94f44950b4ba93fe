"""What `train` chooses for a new run, and that a stored one goes on with what it began with."""

import argparse
import csv
import json
import shutil

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.cli.train import add_arguments
from keras_seq2seq.errors import Notice
from keras_seq2seq.models import presets
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.training import recipe
from keras_seq2seq.training.run_callback import RunCallback
from keras_seq2seq.training.train import OPTIONS
from tests.basics import ROOT, slow
from tests.data.toy_language import toy_sentences
from tests.helpers import EAGER
from tests.training.small_runs import PAIRS, fit
from tests.training.test_copying import new_model, new_run

FLAGS = ["--hold-out=10", "--samples=0"]


def train(folder, epochs, *flags):
    """Gives the last validation loss. The stored models are far smaller than any preset."""
    data = folder.with_name("pairs.tsv")
    data.write_text("".join(f"{source}\t{target}\n" for source, target in toy_sentences(100)))
    assert not main(["train", str(data), f"--out={folder}", f"--epochs={epochs}", *FLAGS, *flags])
    with (folder / "history.csv").open() as history:
        return float(list(csv.DictReader(history))[-1]["val_loss"])


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("version", "optimizer"),
    [*slow((2, "AveragingAdam"), (4, "AveragingMuon")), (3, "AveragingMuon")],
)
@pytest.mark.usefixtures("masks_of_the_samples")
def test_a_stored_run_of_a_preset_goes_on(tmp_path, version, optimizer):
    """The stored loss is that of the same run when it was not stopped, in the same release."""
    shutil.unpack_archive(
        ROOT / f"tests/samples/format-{version}/train.tar.xz", tmp_path, filter="data"
    )
    stored = ks.load_model(tmp_path / "run")
    assert type(stored.optimizer).__name__ == optimizer
    assert manifest_of(stored).folds_capitals == (version >= 3)
    expected = json.loads((tmp_path / "run/later.json").read_text())
    assert stored.score([expected["pair"]])[0] == pytest.approx(expected["score"], abs=1e-4)
    assert train(tmp_path / "run", expected["epochs"]) == pytest.approx(
        expected["val_loss"], abs=2e-4
    )


def test_a_model_that_a_stored_run_refuses_keeps_its_local_bias(tmp_path):
    shutil.unpack_archive(ROOT / "tests/samples/format-2/train.tar.xz", tmp_path, filter="data")
    model = ks.Seq2Seq.from_preset("tiny", ks.Tokenizer.load(tmp_path / "run/tokenizer.json"))
    with pytest.raises(ValueError, match="encoder.num_layers was 1 and is now 4"):
        ks.Run(tmp_path / "run", model, toy_sentences(100), hold_out=10, monitor="loss")
    assert model.encoder.positions.locality.numpy().any()


def test_a_run_with_muon_does_not_go_on_with_adam(tmp_path):
    shutil.unpack_archive(ROOT / "tests/samples/format-3/train.tar.xz", tmp_path, filter="data")
    model = ks.load_model(tmp_path / "run", compile=False)
    model.compile(keras.optimizers.Adam(use_ema=True))
    run = ks.Run(tmp_path / "run", model, toy_sentences(100), hold_out=10, monitor="loss")
    with pytest.raises(ValueError, match="muon was True"):
        model.fit(run.dataset, callbacks=[run.callback], verbose=0)


def test_an_older_run_from_python_goes_on_with_the_code_that_began_it(tmp_path):
    """It began when the defaults were sinusoids, plain Adam and no copying."""
    folder = shutil.copytree(ROOT / "tests/samples/format-2/run", tmp_path / "run")
    checkpoint = folder / "checkpoints/step-000000003.npz"
    with np.load(checkpoint) as file:  # the default has a schedule, and so no such variable
        arrays = {name: file[name] for name in file if name != "optimizer.rate.0"}
    np.savez(checkpoint, **arrays)
    model = new_model(ks.Tokenizer.load(folder / "tokenizer.json"))
    model.compile(metrics=[], run_eagerly=EAGER)
    with pytest.warns(Notice, match="began with sinusoidal positions"):
        run = new_run(folder, model)
    logs = fit(run, model, 2)
    assert type(model.optimizer).__name__ == "Adam" and int(model.optimizer.iterations) == 6
    assert "loss" in logs and "token_accuracy" not in logs
    assert not model.encoder.positions.locality.numpy().any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "tiny"}, "encoder.num_layers was 1 and is now 4"),
        ({"decoder_layers": 3}, "decoder.num_layers was 1 and is now 3"),
        ({"encoder_layers": 0}, "--encoder-layers must be above 0"),
        ({"decoder": "gru"}, "decoder was 'transformer' and is now 'gru'"),
        ({"lowercase": True}, "lowercase was None and is now True"),
        ({"from_": "model.keras"}, "--vocab-size cannot go with --from"),
        ({"epoch": 3}, "no option epoch. It has .*epochs"),
        ({"precision": "half"}, "--precision must be one of"),
    ],
)
def test_train_refuses_options_that_the_stored_run_cannot_follow(tmp_path, options, message):
    shutil.unpack_archive(ROOT / "tests/samples/format-3/train.tar.xz", tmp_path, filter="data")
    with pytest.raises(ValueError, match=message):
        ks.train(toy_sentences(100), out=tmp_path / "run", **options)


@pytest.mark.parametrize("kinds", [("gru", "parallel"), ("transformer", "lstm"), ("rnn", "ssru")])
def test_a_run_s_record_gives_its_model_back_and_spares_its_options(tmp_path, monkeypatch, kinds):
    def begin(model, run, *_):
        model.compile()
        run.callback._checkpoints.start()
        model.save(tmp_path / "model.keras")

    monkeypatch.setattr(recipe, "train", begin)
    monkeypatch.setitem(presets.TRANSFORMER_SIZES, "tiny", dict(num_layers=1, hidden_dim=8))
    monkeypatch.setitem(presets.RECURRENT_SIZES, "tiny", dict(num_layers=1, hidden_dim=8))
    options = dict(encoder=kinds[0], decoder=kinds[1], dropout=0.3, seed=7, batch_tokens=99)
    first = ks.train(PAIRS, out=tmp_path, source_tokens="char", decoder_layers=2, **options)
    assert (first.encoder.num_layers, first.decoder.num_layers) == (1, 2)
    monkeypatch.undo()
    monkeypatch.setattr(recipe, "train", begin)
    again = ks.train(PAIRS, out=tmp_path)
    np.testing.assert_equal(again.get_weights(), first.get_weights())
    assert again.decoder.get_config() | {"name": ""} == first.decoder.get_config() | {"name": ""}


@pytest.mark.parametrize(
    ("fast", "options", "expected"),
    [
        (True, {"steps": 10_000}, "bfloat16"),
        (True, {"steps": 10}, "float32"),
        (True, {"steps": 10_000, "precision": "float32"}, "float32"),
        (False, {"steps": 10_000}, "float32"),
    ],
)
def test_a_long_run_has_bfloat16_where_that_is_faster(
    tmp_path, monkeypatch, fast, options, expected
):
    seen = []

    def fit(model, *_, callbacks, **__):
        seen.append(model.encoder.blocks[0].compute_dtype)
        for callback in callbacks[: [type(x) for x in callbacks].index(RunCallback)]:
            callback.on_train_end({})
        seen.append(model.encoder.blocks[0].compute_dtype)  # as the run saves it
        return keras.callbacks.History()

    monkeypatch.setattr(ks.Seq2Seq, "fit", fit)
    monkeypatch.setattr(recipe.backend, "has_fast_bfloat16", fast)
    monkeypatch.setitem(presets.TRANSFORMER_SIZES, "tiny", dict(num_layers=1, hidden_dim=8))
    pairs = [(" ".join([x] * (1 + i % 5)), y) for i, (x, y) in enumerate(toy_sentences(100))]
    ks.train(pairs, out=tmp_path, hold_out=0, learn_copying=False, dropout=0.1, **options)
    assert seen == [expected, "float32"]


def test_the_command_s_flags_are_the_function_s_options():
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    assert set(vars(parser.parse_args(["a", "--out=b"]))) == {"data", "out", *OPTIONS}
