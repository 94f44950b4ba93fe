import json
import re
import zipfile
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.models.interface import manifest_of, settings_of
from tests.basics import ROOT, released_saved_model, run_python
from tests.helpers import small_transformer

PAIRS = date_pairs(40)
SAMPLES = ROOT / "tests" / "samples" / "format-1"
FORMAT_4 = SAMPLES.with_name("format-4")
EXPORTS = pytest.mark.tensorflow


@pytest.mark.slow
def test_a_new_process_goes_on_training_where_this_one_stopped(tmp_path):
    tokenizer = ks.Tokenizer.train(PAIRS)
    model = small_transformer(tokenizer=tokenizer, stack={"num_layers": 1})
    model.compile()
    dataset = ks.make_dataset(PAIRS, tokenizer, shuffle=False, max_shapes=1)
    model.fit(dataset, epochs=3, verbose=0, shuffle=False)
    model.save(tmp_path / "model.keras")
    script = f"""
import keras, keras_seq2seq as ks, keras_seq2seq.models
from keras_seq2seq.cli.demo_data import date_pairs
model = keras.models.load_model({str(tmp_path / "model.keras")!r})
print(int(model.optimizer.iterations))
dataset = ks.make_dataset(date_pairs(40), model.tokenizer, shuffle=False, max_shapes=1)
model.fit(dataset, epochs=2, verbose=0)
model.save({str(tmp_path / "later.keras")!r})
"""
    assert run_python("-c", script) == "3\n"
    model.fit(dataset, epochs=2, verbose=0, shuffle=False)
    later = ks.load_model(tmp_path / "later.keras")
    for ours, theirs in zip(model.get_weights(), later.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_frozen_layers_and_unusual_arguments_survive(tmp_path):
    stack = {"num_layers": np.int64(1), "activation": keras.activations.gelu}
    model, ids = small_transformer(stack=stack), np.array([[3, 4, 2]])
    model.target_embedding.trainable = model.encoder.blocks[0].trainable = False
    model.compile()
    model.train_on_batch((ids, ids), ids)
    model.save(tmp_path / "model.keras")
    loaded = ks.load_model(tmp_path / "model.keras")
    assert int(loaded.optimizer.iterations) == 1
    assert [w.trainable for w in loaded.weights] == [w.trainable for w in model.weights]
    np.testing.assert_array_equal(loaded([ids, ids]), model([ids, ids]))


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(self, path, **options):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    (tmp_path / "model.keras").write_bytes(b"old")
    monkeypatch.setattr(keras.Model, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        small_transformer().save(tmp_path / "model.keras")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda m: ks.export_onnx(m, "gs://bucket/model.onnx"), marks=EXPORTS),
        pytest.param(
            lambda m: ks.export_saved_model(m, "gs://bucket/m", next_version=True), marks=EXPORTS
        ),
        lambda model: ks.Run(Path("s3://bucket/run"), model, PAIRS),
        lambda model: model.tokenizer.save("gs://bucket/tokenizer.json"),
        lambda model: ks.load_model("gs://bucket/model.keras"),
    ],
)
def test_a_url_does_not_become_a_local_folder(tmp_path, monkeypatch, call):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="bucket.* is a URL"):
        call(ks.load_model(SAMPLES / "model.keras", compile=False))
    assert not list(tmp_path.iterdir())


def edited_sample(folder, edit, sample=SAMPLES / "model.keras"):
    path = folder / "edited.keras"
    with zipfile.ZipFile(sample) as old, zipfile.ZipFile(path, "w") as new:
        config = json.loads(old.read("config.json"))
        edit(config["config"])
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    return path


def test_a_newer_format_is_refused(tmp_path):
    path = edited_sample(tmp_path, lambda config: config.update(format_version=5))
    with pytest.raises(ValueError, match="format version 5.*Upgrade keras-seq2seq.$"):
        ks.load_model(path)


def test_code_in_a_file_is_not_run(tmp_path):
    layer = keras.saving.serialize_keras_object(keras.layers.Lambda(lambda x: x))
    path = edited_sample(tmp_path, lambda config: config.update(encoder=layer))
    with pytest.raises(ValueError, match="arbitrary code"):
        ks.load_model(path)


def test_a_cut_file_is_named(tmp_path):
    (tmp_path / "model.keras").write_bytes((SAMPLES / "model.keras").read_bytes()[:5000])
    with pytest.raises(ValueError, match="model.keras is not a .keras file, or only part"):
        ks.load_model(tmp_path)


def assert_outputs(generator, stored):
    expected = json.loads(stored.read_bytes())
    results = generator.search([row["source"] for row in expected])
    for row, result in zip(expected, results, strict=True):
        assert result.hypotheses[0].text == row["text"]
        assert result.hypotheses[0].score == pytest.approx(row["score"], abs=1e-4)


@pytest.mark.parametrize("folder", [SAMPLES, SAMPLES.with_name("format-2")], ids=lambda x: x.name)
@pytest.mark.parametrize(
    ("name", "load"),
    [
        pytest.param("model.keras", ks.load_model, marks=pytest.mark.tensorflow),
        ("model.onnx", ks.OnnxGenerator),
    ],
)
def test_stored_samples_keep_their_outputs(folder, name, load):
    assert_outputs(load(folder / name), folder / "outputs.json")


def test_the_sample_of_format_4_opens_whole():
    model = ks.load_model(FORMAT_4 / "model.keras")
    manifest = manifest_of(model)
    assert (manifest.window, manifest.needs_language) == (300, True)
    assert (manifest.term_style, manifest.folds_capitals) == ("annotated", True)
    defaults = manifest.defaults
    assert (defaults.task, defaults.split_sentences, defaults.protect) == ("translate", True, False)
    assert not defaults.repair and settings_of(model).set_by_user == {"protect"}
    logits = model([np.array([[3, 4, 5, 2]]), np.array([[5, 3, 2]])])
    expected = json.loads((FORMAT_4 / "logits.json").read_text())
    np.testing.assert_allclose(logits[0, -1], expected, atol=1e-4)


def as_format_3(config, **changes):
    defaults = json.loads(config["search_defaults"]) | {"split_sentences": False}
    for name in ("set_by_user", "window", "needs_language"):
        del config[name]
    del defaults["task"], defaults["repair"]
    config.update(format_version=3, search_defaults=json.dumps(defaults), **changes)


@pytest.mark.parametrize(("rate", "window"), [(None, 37), (1e-4, None)])
def test_an_older_translator_gets_its_task_and_keeps_its_splitting(tmp_path, rate, window):
    edit = partial(as_format_3, fine_tuning_rate=rate)
    manifest = manifest_of(ks.load_model(edited_sample(tmp_path, edit, FORMAT_4 / "model.keras")))
    defaults = manifest.defaults
    assert (defaults.task, defaults.split_sentences, defaults.protect) == ("translate", False, True)
    assert defaults.repair and manifest.needs_language and manifest.window == window


def test_an_older_model_of_dates_is_left_alone():
    manifest = manifest_of(ks.load_model(SAMPLES / "model.keras"))
    assert (manifest.defaults.task, manifest.defaults.protect) == ("map", False)
    assert not manifest.needs_language


def test_an_older_parallel_translator_does_not_protect():
    tokenizer = ks.load_model(FORMAT_4 / "model.keras").tokenizer
    halves = ks.TransformerEncoder(1, 8), ks.ParallelDecoder(1, 8)
    as_format_3(config := ks.Seq2Seq(*halves, tokenizer).get_config())
    defaults = settings_of(ks.Seq2Seq.from_config(config)).search_defaults
    assert (defaults.task, defaults.protect) == ("translate", False)


def test_an_older_t5_gets_its_window():
    as_format_3(
        config := small_transformer(stack={"positions": "relative"}).get_config(),
        fine_tuning_rate=5e-4,
    )
    assert manifest_of(ks.Seq2Seq.from_config(config)).window == 512


@pytest.mark.tensorflow
def test_a_glossary_that_was_stored_as_ids_keeps_its_outputs(tmp_path):
    model = ks.load_model(SAMPLES / "glossary.keras")
    model.set_search_defaults(allow_unknown=True)
    assert settings_of(model).search_defaults.glossary.terms == {"hot dog": "Würstchen"}
    assert_outputs(model, SAMPLES / "glossary.json")
    pytest.importorskip("tensorflow_text")
    from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator

    assert_outputs(SavedModelGenerator(released_saved_model(tmp_path)), SAMPLES / "glossary.json")


def test_an_older_file_refuses_only_an_option_that_it_cannot_follow():
    generator = ks.OnnxGenerator(SAMPLES / "model.onnx")
    assert generator.generate(["1/2/1999"], allow_unknown=True) == ["1922-09-11"]
    (text,) = generator.generate(["%s 1/2/1999 %d {a}"], protect=True, max_length=30)
    assert re.findall("%[sd]", text) == ["%s", "%d"] and text.count("{a}") == 1
    with pytest.raises(ValueError, match="older than the option allow_unknown.*Export the model"):
        generator.generate(["1/2/1999"], allow_unknown=False)


@pytest.mark.parametrize("name", ["t5-to-lstm", "gru-to-parallel", "bart-to-t5"])
def test_stored_samples_of_the_other_layers_keep_their_logits(name):
    expected = json.loads((SAMPLES / "logits.json").read_text())[name]
    model = ks.load_model(SAMPLES / f"{name}.keras")
    logits = model([np.array([[3, 4, 5, 2]]), np.array([[5, 3, 2]])])
    np.testing.assert_allclose(logits[0, -1], expected, atol=1e-4)
    assert int(model.optimizer.iterations) == 1 if name != "bart-to-t5" else not model.compiled
