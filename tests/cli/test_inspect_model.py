import json
import shutil

import onnx
import pytest

import keras_seq2seq as ks
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.runtime.metadata import onnx_metadata
from keras_seq2seq.runtime.provenance import Changed, Imported, Provenance
from tests.basics import ROOT, released_saved_model, run_python, without_modules

SAMPLES = ROOT / "tests" / "samples" / "format-1"


@pytest.mark.slow
def test_a_model_and_both_exports_say_the_same(run, tmp_path):
    pairs = [("<2de> dog", "Hund"), ("<2fr> dog", "chien")]
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="char")
    model = ks.Seq2Seq(ks.TransformerEncoder(1, 8), ks.RecurrentDecoder("gru", 2, 12), tokenizer)
    origin = Imported("owner/name", "abc", "cc-by-nc-4.0"), Changed("Odd\x1b[2J\nname\u202e.")
    settings_of(model).provenance = Provenance(origin)
    model.set_search_defaults(beam_size=3, target_language="fr", prefix="dog")
    model.save(tmp_path / "model.keras")
    ks.export_onnx(model, tmp_path / "model.onnx", text=False)
    ks.export_saved_model(model, tmp_path / "saved", text=False)

    names = {"keras": "model.keras", "onnx": "model.onnx", "saved_model": "saved"}
    said = {k: json.loads(run("inspect", tmp_path / v, "--json")[1]) for k, v in names.items()}
    assert [each.pop("format") for each in said.values()] == list(names)
    sizes = [each.pop("bytes") for each in said.values()]
    assert sizes[1] == (tmp_path / "model.onnx").stat().st_size
    assert said["keras"] == said["onnx"] == said["saved_model"]
    summary = said["onnx"]
    assert summary["parameters"] == sum(each.numpy().size for each in model.trainable_weights)
    assert summary["decoder"] == {"kind": "RecurrentDecoder", "layers": 2, "width": 12}
    assert summary["source_vocab_size"] == tokenizer.source_vocab_size
    assert summary["languages"] == {"source": None, "target": "fr", "codes": ["de", "fr"]}
    assert summary["prefix"] == "dog"

    text = run("inspect", tmp_path / "model.onnx")[1]
    assert "owner/name, revision abc. Licence: cc-by-nc-4.0 (non-commercial)." in text
    assert r"Odd\x1b[2J\nname\u202e." in text and "beam_size=3" in text


def test_the_demo_s_files_remember_its_size_and_its_training(run, dates_run):
    names = "model.keras", "model.onnx", "saved_model"
    for said in (json.loads(run("inspect", dates_run[0] / x, "--json")[1]) for x in names):
        assert said["encoder"] == {"kind": "TransformerEncoder", "layers": 2, "width": 64}
        assert [each["event"] for each in said["provenance"]] == ["trained"]


@pytest.mark.parametrize("name", ["model.keras", "run", "model.onnx", "saved_model"])
def test_a_file_of_the_first_release_has_an_unknown_origin(run, tmp_path, name):
    path = released_saved_model(tmp_path) if name == "saved_model" else SAMPLES / name
    status, out, _ = run("inspect", path)
    assert status == 0 and "Unknown: the model was saved without a record" in out


def test_an_export_is_inspected_without_any_runtime(tmp_path):
    script = without_modules("tensorflow", "keras", "onnx", "onnxruntime", "huggingface_hub")
    script += "from keras_seq2seq.cli import main\nfor x in sys.argv[1:]: main(['inspect', x])"
    out = run_python("-c", script, SAMPLES / "model.onnx", released_saved_model(tmp_path))
    assert out.count("beam_size=") == 2


def test_the_metadata_is_that_which_onnx_reads():
    path = SAMPLES.with_name("format-2") / "model.onnx"
    assert onnx_metadata(path) == {each.key: each.value for each in onnx.load(path).metadata_props}


def test_a_bad_file_or_flag_is_named(run, tmp_path):
    whole, path = (SAMPLES / "model.onnx").read_bytes(), tmp_path / "bad.onnx"
    for content in (
        whole[:3],
        whole[:5000],
        whole[:-1],
        b"version https://",
        bytes(99),
        b"\xff" * 99,
    ):
        path.write_bytes(content)
        assert "bad.onnx is not an ONNX file, or only part" in run("inspect", path)[2]
    assert "is a model. Inspect it alone" in run("inspect", SAMPLES / "model.onnx", "--dump")[2]
    assert "There is no model at" in run("inspect", tmp_path / "absent.keras")[2]


def test_a_folder_of_data_stays_data_with_a_model_in_it(run, tmp_path):
    shutil.copy(SAMPLES / "model.keras", tmp_path)
    assert json.loads(run("inspect", tmp_path, "--json")[1])["format"] == "keras"
    (tmp_path / "pairs.tsv").write_text("dog\tHund\n")
    assert json.loads(run("inspect", tmp_path, "--json")[1])["pairs"] == 1
