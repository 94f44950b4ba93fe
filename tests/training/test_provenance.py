"""What a model remembers of its training, and a run's model card."""

import pytest
from huggingface_hub import ModelCard

import keras_seq2seq as ks
from keras_seq2seq.models.copying import merged
from keras_seq2seq.models.interface import manifest_of, settings_of
from keras_seq2seq.runtime.provenance import Changed, Imported, Provenance, Trained
from keras_seq2seq.training.outputs import write_model_card
from tests.helpers import small_transformer
from tests.training.small_runs import PAIRS, STEPS, VALID, fit, new_model, new_run

ORIGIN = Imported("facebook/nllb-200-distilled-600M", "f" * 40, "cc-by-nc-4.0")


def events(model):
    return settings_of(model).provenance.events


def test_a_run_records_its_data_once_with_the_scores_of_the_saved_weights(tmp_path):
    data = tmp_path / "dates.tsv"
    data.write_text("".join(f"{source}\t{target}\n" for source, target in PAIRS))
    pairs, model, folder = ks.read_pairs(data), new_model(), tmp_path / "run"
    settings_of(model).provenance = Provenance((ORIGIN,))
    for epochs in 1, 3:
        run = new_run(folder, model, pairs, average=2)
        fit(run, model, epochs)
        origin, trained = events(ks.load_model(folder, compile=False))
        assert origin == ORIGIN and events(model) == (origin, trained)
        assert (trained.files, trained.pairs) == (["dates.tsv"], len(PAIRS))
        assert (trained.steps, trained.validation_pairs) == (epochs * STEPS, len(VALID))
        loss = run.callback.validation.logs()["val_loss"]
        assert trained.scores["loss"] == pytest.approx(loss, 1e-4)
        card = ModelCard.load(folder / "README.md")
        assert f"up to step {trained.steps} " in card.text and str(tmp_path) not in card.content
    assert (card.data.license, card.data.base_model) == (ORIGIN.license, ORIGIN.checkpoint)

    for _ in range(2):
        model.fit(pairs, epochs=0)
    assert events(model) == (origin, trained, Trained(["dates.tsv"], len(PAIRS)))


def test_copies_keep_it():
    model = small_transformer(tokenizer=ks.Tokenizer.train(PAIRS), stack={"num_layers": 1})
    settings_of(model).provenance = Provenance((ORIGIN,))
    larger = model.with_characters("č")
    larger.enable_lora(2)
    assert events(merged(larger)) == (ORIGIN,)
    assert manifest_of(larger).sizes["parameters"] == manifest_of(model).sizes["parameters"] + 16


def test_a_later_release_may_add_to_it_but_damage_is_named():
    described = [{"event": "imported", "checkpoint": "a/b", "new": 1}, {"event": "pruned"}]
    first, second = Provenance.from_description(described, "x").events
    assert first == Imported("a/b") and "pruned" in str(second)
    with pytest.raises(ValueError, match="model.onnx has a damaged provenance"):
        Provenance.from_description([{"event": "trained", "pairs": "many"}], "model.onnx")


def test_a_readme_that_the_user_wrote_or_edited_stays(tmp_path):
    manifest, card = manifest_of(new_model()), tmp_path / "README.md"
    write_model_card(tmp_path, manifest)
    ours = card.read_bytes()
    for theirs in b"Mine", b"", b"\xff", ours + b"More", ours.replace(b"What it is", b"About"):
        card.write_bytes(theirs)
        write_model_card(tmp_path, manifest)
        assert card.read_bytes() == theirs


def test_text_from_files_is_no_markup_in_the_card(tmp_path):
    odd = "```\n<img src=x> {a}\x1b\udcff " + "x" * 80 + " ``` \n---\nlicense: mit"
    model = new_model()
    recorded = Imported(odd, "f" * 40, "My: Own"), Trained([odd], 1), Changed("```")
    settings_of(model).provenance = Provenance(recorded)
    write_model_card(tmp_path, manifest_of(model))
    card = ModelCard.load(tmp_path / "README.md")
    data = card.data
    assert (data.license, data.license_name, data.base_model) == ("other", "my-own", None)
    before, rest = card.text.split("\n```text\n")
    inside, after = rest.split("\n```\n")
    assert "<img" in inside and "<img" not in before + after
    assert all(line.isprintable() and "`" not in line[:4] for line in inside.split("\n"))
