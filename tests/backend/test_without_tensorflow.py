"""Run by `make test-jax` and `make test-torch`."""

import json
import os
import subprocess
import sys

import keras
import pytest

import keras_seq2seq as ks
from keras_seq2seq.backend.choice import is_installed
from keras_seq2seq.cli import main
from tests.basics import ROOT
from tests.helpers import DECODERS, EOS, make_half, pad

SAMPLE = ROOT / "tests/samples/format-1/model.keras"
pytestmark = pytest.mark.skipif(is_installed("tensorflow"), reason="`make test-jax` runs it")


def test_generating_and_exporting_say_what_to_install(tmp_path, capsys):
    model, advice = (
        ks.load_model(SAMPLE, compile=False),
        "needs tensorflow.*pip install.*KERAS_BACKEND",
    )
    for call in lambda: model.generate(["a"]), lambda: ks.export_onnx(model, tmp_path / "a.onnx"):
        with pytest.raises(ModuleNotFoundError, match=advice):
            call()
    assert main(["export", str(SAMPLE), "--format", "onnx", "--out", str(tmp_path / "a.onnx")]) == 2
    assert "needs tensorflow" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(ks, name)) for name in ks.__all__)


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="it is about keras.distribution")
@pytest.mark.parametrize("rows", ["packed", pytest.param("padded", marks=pytest.mark.slow)])
def test_three_devices_train_like_one(rows):
    variables = os.environ | {"JAX_NUM_CPU_DEVICES": "3"}
    command = [sys.executable, "-m", "tests.training.on_jax_devices", rows]
    printed = subprocess.check_output(command, env=variables, cwd=ROOT)
    assert max(json.loads(printed)) < 1e-5


@pytest.mark.skipif(keras.backend.backend() != "torch", reason="it is about PyTorch's tensors")
@pytest.mark.parametrize("decoder", DECODERS)
def test_no_tensor_of_a_step_goes_through_numpy_as_one_on_a_gpu_could_not(decoder, monkeypatch):
    import torch

    positions = {"positions": "relative"} if decoder == "transformer" else {}
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", decoder, 8, **positions)
    model, ids = ks.Seq2Seq(*halves, vocab_size=9), pad([[3, 4, EOS], [EOS]])
    model.compile()
    model.train_on_batch((ids, ids), ids)
    monkeypatch.setattr(torch.Tensor, "__array__", None)
    batch = keras.tree.map_structure(keras.ops.convert_to_tensor, ((ids, ids), ids))
    assert model.train_step(batch)["loss"].item() > 0
