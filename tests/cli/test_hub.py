"""hf://, against a mock of the Hub."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import constants

import keras_seq2seq as ks
from tests.basics import ROOT, released_saved_model

SAMPLES = ROOT / "tests" / "samples" / "format-1"
FIRST = json.loads((SAMPLES / "outputs.json").read_bytes())[0]


@pytest.fixture
def repository(hub):
    folder = hub.root / "me" / "dates"
    shutil.copytree(SAMPLES / "run", folder / "run")
    for name in "model.keras", "model.onnx":
        shutil.copy(SAMPLES / name, folder)
    return folder


@pytest.mark.tensorflow
def test_each_loader_fetches_its_own_file_alone(hub, repository, monkeypatch):
    assert ks.OnnxGenerator("hf://me/dates").generate([FIRST["source"]]) == [FIRST["text"]]
    assert hub.fetched == {"model.onnx"}
    local = ks.load_model(SAMPLES / "model.keras", compile=False)
    np.testing.assert_equal(ks.load_model("hf://me/dates").get_weights(), local.get_weights())
    assert ks.load_model("hf://me/dates@v1/run/", compile=False).tokenizer
    assert hub.fetched == {"model.onnx", "model.keras", "run/model.keras"}

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    shutil.rmtree(repository)
    assert ks.OnnxGenerator(Path("hf://me/dates/model.onnx")).tokenizer


def test_a_command_takes_the_onnx_file_with_its_weights_if_there_is_no_other(repository, run):
    (repository / "model.keras").unlink()
    data = "model.onnx.0123456789ab.data"
    proto = onnx.load(SAMPLES / "model.onnx")
    onnx.save(proto, repository / "model.onnx", save_as_external_data=True, location=data)
    status, out, err = run("generate", "hf://me/dates", stdin=FIRST["source"].encode())
    assert (status, out) == (0, FIRST["text"] + "\n"), err
    size = sum(each.stat().st_size for each in repository.glob("model.onnx*"))
    assert json.loads(run("inspect", "hf://me/dates", "--json")[1])["bytes"] == size


def test_a_saved_model_comes_whole(hub, repository, run):
    folder = released_saved_model(repository)
    assert json.loads(run("inspect", "hf://me/dates/saved_model", "--json")[1])["defaults"]
    files = (each.relative_to(repository) for each in folder.rglob("*") if each.is_file())
    assert hub.fetched >= {each.as_posix() for each in files if each.name != "fingerprint.pb"}


@pytest.mark.slow
def test_training_goes_on_from_it_and_still_says_that_its_origin_is_unknown(repository, run):
    data, out = repository / "pairs.tsv", repository / "tuned"
    data.write_text("1/2/1999\t1999-01-02\n")
    assert run("train", data, "--from", "hf://me/dates", "--steps", 1, "--out", out)[0] == 0
    unknown, trained = json.loads(run("inspect", out, "--json")[1])["provenance"]
    assert unknown == {"event": "unknown"} and trained["files"] == ["pairs.tsv"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf://dates", "Expected hf://owner/name"),
        ("hf://me/dates/../other", "Expected hf://owner/name"),
        ("hf://me/dates//etc", "Expected hf://owner/name"),
        ("hf://me/absent", "hf://me/absent cannot be fetched"),
        ("hf://me/dates@v2", "hf://me/dates cannot be fetched"),
        ("hf://me/dates/other.onnx", "hf://me/dates has no other.onnx"),
    ],
)
def test_a_wrong_name_is_explained(repository, run, name, message):
    status, _, err = run("generate", name)
    assert status == 2 and message in err
