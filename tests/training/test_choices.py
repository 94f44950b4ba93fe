"""What `train` chooses for a new run, and that a stored one goes on with what it began with."""

import csv
import json
import shutil

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.errors import Notice
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.models.presets import TRANSFORMER_SIZES
from keras_seq2seq.training.architecture import require_architecture
from keras_seq2seq.training.folder import RunFolder
from tests.data.toy_language import toy_sentences
from tests.helpers import EAGER, ROOT
from tests.training.small_runs import fit
from tests.training.test_copying import new_model, new_run

SIZE = dict(num_layers=1, hidden_dim=8, num_heads=4, intermediate_dim=8)
FLAGS = ["--vocab-size=320", "--hold-out=10", "--monitor=loss", "--samples=0"]


def train(folder, epochs, *flags):
    """Gives the last validation loss."""
    data = folder.with_name("pairs.tsv")
    data.write_text("".join(f"{source}\t{target}\n" for source, target in toy_sentences(100)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(TRANSFORMER_SIZES, "tiny", SIZE)
        assert not main(
            ["train", str(data), f"--out={folder}", f"--epochs={epochs}", *FLAGS, *flags]
        )
    with (folder / "history.csv").open() as history:
        return float(list(csv.DictReader(history))[-1]["val_loss"])


@pytest.mark.tensorflow
@pytest.mark.parametrize(("version", "optimizer"), [(2, "AveragingAdam"), (3, "AveragingMuon")])
def test_a_stored_run_of_a_preset_goes_on(tmp_path, version, optimizer):
    """The stored loss is that of the same run when it was not stopped, in the same release."""
    shutil.unpack_archive(
        ROOT / f"tests/samples/format-{version}/train.tar.xz", tmp_path, filter="data"
    )
    stored = ks.load_model(tmp_path / "run")
    assert type(stored.optimizer).__name__ == optimizer
    assert manifest_of(stored).folds_capitals == (version == 3)
    expected = json.loads((tmp_path / "run/later.json").read_text())
    assert stored.score([expected["pair"]])[0] == pytest.approx(expected["score"], abs=1e-4)
    assert train(tmp_path / "run", expected["epochs"]) == pytest.approx(
        expected["val_loss"], abs=2e-4
    )


def test_a_model_that_a_stored_run_refuses_keeps_its_local_bias(tmp_path):
    shutil.unpack_archive(ROOT / "tests/samples/format-2/train.tar.xz", tmp_path, filter="data")
    model = ks.Seq2Seq.from_preset("tiny", ks.Tokenizer.load(tmp_path / "run/tokenizer.json"))
    with pytest.raises(ValueError, match="different architecture: encoder"):
        require_architecture(RunFolder(tmp_path / "run"), model)
    assert model.encoder.positions.locality.numpy().any()


def test_a_run_with_muon_does_not_go_on_with_adam(tmp_path):
    shutil.unpack_archive(ROOT / "tests/samples/format-3/train.tar.xz", tmp_path, filter="data")
    model = ks.load_model(tmp_path / "run", compile=False)
    model.compile(keras.optimizers.Adam(use_ema=True))
    record = json.loads((tmp_path / "run/run.json").read_text())
    options = {"hold_out": 10, "monitor": "loss", **record["copying"], **record["sampling"]}
    run = ks.Run(tmp_path / "run", model, toy_sentences(100), **options)
    with pytest.raises(ValueError, match="different optimizer: muon was True"):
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
