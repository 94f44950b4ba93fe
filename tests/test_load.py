"""`ks.load` opens every kind of model."""

import json
import tarfile

import pytest

import keras_seq2seq as ks
from tests.basics import ROOT, released_saved_model, run_python, without_modules

SAMPLES = ROOT / "tests" / "samples"
FIRST = json.loads((SAMPLES / "format-1" / "outputs.json").read_bytes())[0]
SOURCE, TEXT = FIRST["source"], FIRST["text"]


@pytest.mark.tensorflow
@pytest.mark.parametrize("name", ["model.keras", "model.onnx"])
def test_a_model_and_its_export_generate_and_score(name):
    model = ks.load(SAMPLES / "format-1" / name)
    assert model.generate([SOURCE]) == [TEXT]
    best = model.search([SOURCE])[0].hypotheses[0]
    assert model.score([(SOURCE, best.ids)]) == pytest.approx([best.score], abs=1e-4)


@pytest.mark.tensorflow
def test_it_opens_a_run_a_saved_model_and_a_litert_file(tmp_path):
    assert isinstance(ks.load(SAMPLES / "format-1" / "run"), ks.Seq2Seq)
    assert ks.load(released_saved_model(tmp_path)).search([SOURCE])[0].hypotheses[0].ids
    with tarfile.open(SAMPLES / "format-2" / "litert.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert ks.load(next(tmp_path.rglob("*.tflite"))).search([SOURCE])[0].hypotheses[0].ids


def test_onnx_needs_no_tensorflow():
    path = str(SAMPLES / "format-1" / "model.onnx")
    script = f"import keras_seq2seq as ks; print(*ks.load({path!r}).generate([{SOURCE!r}]))"
    assert run_python("-c", without_modules("tensorflow", "keras") + script).strip() == TEXT


@pytest.mark.parametrize("name", ["runs/dtaes", "model", "absent/model.onnx", "a/b/c", "./a/b"])
def test_what_can_only_be_a_mistyped_path_is_not_looked_up(name, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    with pytest.raises(ValueError, match=r"^There is no model at [\w/.]+\.$"):
        ks.load(name)


def test_a_name_that_is_neither_here_nor_on_the_hub_says_both(hub):
    with pytest.raises(ValueError, match="no model at rnus/dates, and no checkpoint of that name"):
        ks.load("rnus/dates")
