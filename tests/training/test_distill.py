"""Which student a teacher gets, and what a run of `distill` remembers."""

import argparse
import json

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.cli.distill import add_arguments
from keras_seq2seq.documents.direction import own_languages
from keras_seq2seq.models import presets
from keras_seq2seq.models.interface import manifest_of, record_training, settings_of
from keras_seq2seq.runtime.provenance import Imported, Provenance, Trained
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.training import recipe
from keras_seq2seq.training.distillation import report
from keras_seq2seq.training.distillation.distill import OPTIONS
from keras_seq2seq.training.distillation.student import make_student
from keras_seq2seq.training.folder import RunFolder
from tests.basics import ROOT
from tests.data.toy_language import WORDS, toy_sentences
from tests.helpers import EOS, make_half, pad, shake, small_transformer

pytestmark = pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")

PAIRS = toy_sentences(60)
TOKENIZER = ks.Tokenizer.train([*PAIRS, ("translate English to German:", "x")])
BATCH = [pad([[5, 6, 7, EOS]]), pad([[8, 9, EOS]])]


@pytest.fixture(autouse=True)
def smaller_preset(monkeypatch):
    for sizes in presets.TRANSFORMER_SIZES, presets.SSRU_SIZES:
        monkeypatch.setitem(sizes, "tiny", dict(num_layers=1, hidden_dim=16))


def student_of(teacher, folder, pairs=PAIRS, **given):
    return make_student(teacher, manifest_of(teacher), pairs, RunFolder(folder), given)


def assert_same_weights(ours, theirs):
    np.testing.assert_equal(ours.get_weights(), theirs.get_weights())


def test_a_student_as_deep_as_its_teacher_starts_as_a_copy(tmp_path):
    stack = {"num_layers": 1, "positions": "relative", "norm": "rms"}
    teacher = shake(small_transformer(tokenizer=TOKENIZER, stack=stack, tie_embeddings=False))
    student = student_of(teacher, tmp_path, decoder="transformer")
    np.testing.assert_array_equal(student(BATCH), teacher(BATCH))
    assert manifest_of(student).defaults.beam_size == 1


def test_a_shallow_student_has_the_outer_layers_of_an_ensemble_s_first_member(tmp_path):
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", "transformer", 8, 3)
    first = shake(ks.Seq2Seq(*halves, TOKENIZER))
    other = small_transformer(tokenizer=TOKENIZER, stack={"num_layers": 1})
    assert student_of(first, tmp_path).decoder.num_layers == 1
    student = student_of(ks.ensemble(first, other), tmp_path, decoder_layers=2)
    assert isinstance(student.decoder, ks.SSRUDecoder)
    assert_same_weights(student.encoder, first.encoder)
    assert_same_weights(student.target_embedding, first.target_embedding)
    for ours, theirs in zip(student.decoder.blocks, first.decoder.blocks[::2], strict=True):
        assert_same_weights(ours.cross_attention, theirs.cross_attention)
        assert_same_weights(ours.feed_forward, theirs.feed_forward)


def test_the_student_of_a_wide_teacher_has_its_own_tokens_and_knows_its_languages(tmp_path):
    teacher = small_transformer(tokenizer=TOKENIZER, stack={"num_layers": 1, "hidden_dim": 32})
    teacher.set_search_defaults(prefix="translate English to German: ", task="translate")
    settings_of(teacher).provenance = Provenance((Imported("owner/name", license="mit"),))
    student = student_of(teacher, tmp_path, encoder_layers=1, decoder="parallel")
    record_training(student, Trained(pairs=60))
    manifest = manifest_of(ks.Seq2Seq.from_config(student.get_config()))
    assert student.encoder.hidden_dim == 16 and len(student.tokenizer.encode("")) == 1
    assert (manifest.defaults.task, manifest.provenance.imported.license) == ("translate", "mit")
    assert own_languages(manifest.tokenizer, manifest.provenance) == ("en", "de")
    tuned = manifest.provenance.with_training(Trained(pairs=9))  # perhaps into another language
    assert own_languages(manifest.tokenizer, tuned) == ("", "")

    tagged = [(f"<2{'fr' if i % 2 else 'de'}> {s}", t) for i, (s, t) in enumerate(PAIRS)]
    student = student_of(teacher, tmp_path, tagged, encoder_layers=1, decoder_layers=1)
    assert Languages.of(student.tokenizer).codes == ["de", "fr"]


def test_the_student_of_a_speller_is_what_train_makes_for_words(tmp_path):
    words = [(word, " ".join(word)) for word in WORDS]
    tokenizer = ks.Tokenizer.train(words, source_tokens="char", target_tokens="word")
    halves = make_half("Encoder", "rnn", 8), make_half("Decoder", "rnn", 8)
    student = student_of(ks.Seq2Seq(*halves, tokenizer), tmp_path, words, encoder_layers=1)
    assert student.tokenizer is tokenizer and student.encoder.num_layers == 1
    assert student.decoder.get_config()["attention"] == "forward"


@pytest.mark.tensorflow
def test_a_run_goes_on_as_it_began_and_refuses_anything_else(tmp_path, monkeypatch):
    def begin(model, run, *_):
        model.compile()
        run.callback._checkpoints.start()
        model.save(tmp_path / "run/model.keras")

    monkeypatch.setattr(recipe, "train", begin)
    monkeypatch.setattr(report, "compare", lambda *_: None)
    teacher = ROOT / "tests/samples/format-1/model.onnx"
    sources = [source for source, _ in date_pairs(20)]
    options = dict(out=tmp_path / "run", export=False)
    first = ks.distill(teacher, sources, encoder_layers=1, decoder_layers=1, beam_size=2, **options)
    file = tmp_path / "run/targets.jsonl"
    expected = ks.load(teacher).generate(sources, beam_size=2)
    assert ks.read_pairs(file) == list(zip(sources, expected, strict=True))

    written = file.stat().st_mtime_ns
    assert_same_weights(ks.distill(teacher, sources, **options), first)
    assert file.stat().st_mtime_ns == written
    for changes, message in [
        ({"teacher": ROOT / "tests/samples/format-2/model.onnx"}, "with another teacher"),
        ({"data": sources[1:]}, "with other sources"),
        ({"beam_size": 3}, "beam_size was 2 and is now 3"),
        ({"decoder_layers": 2}, "decoder_layers was 1 and is now 2"),
        ({"data": ["gone.en"]}, "many distinct sources, and the data has only 'gone.en'"),
        ({"decoder": "lstm"}, "--decoder must be one of"),
        ({"epoch": 1}, "no option epoch"),
    ]:
        with pytest.raises(ValueError, match=message):
            ks.distill(**{"teacher": teacher, "data": sources} | options | changes)
    (tmp_path / "run/distill.json").unlink()
    with pytest.raises(ValueError, match="holds a run of train"):
        ks.distill(teacher, sources, **options)


def test_the_command_s_flags_are_the_function_s_options():
    add_arguments(parser := argparse.ArgumentParser())
    flags = set(vars(parser.parse_args(["a", "b", "--out=c"])))
    assert flags == {"teacher", "data", "out", *OPTIONS}


@pytest.mark.slow
@pytest.mark.tensorflow
def test_the_table_has_the_scores_of_the_files_that_it_names(tmp_path, capsys):
    pairs, out = date_pairs(340), tmp_path / "run"
    (tmp_path / "dates.txt").write_text("".join(f"{source}\n" for source, _ in pairs[:300]))
    (tmp_path / "test.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in pairs[300:]))
    command = "distill", ROOT / "tests/inputs/dates.keras", tmp_path / "dates.txt", "--out", out
    flags = "--test", tmp_path / "test.tsv", "--steps=20", "--preset=tiny", "--encoder-layers=1"
    assert main([str(each) for each in (*command, *flags)]) == 0
    said = capsys.readouterr()
    assert said.out == f"{out / 'model.keras'}\n"
    found = json.loads((out / "comparison.json").read_text())
    (row,) = (line for line in said.err.splitlines() if line.startswith("chrF on test.tsv"))
    for role, shown in zip(("teacher", "student"), row.split()[-2:], strict=True):
        score = ks.evaluate(out / found[role]["runs_as"], pairs[300:])["chrf"]
        assert found[role]["scores"]["test.tsv"]["chrf"] == score and shown == f"{score:.1f}"
    assert found["teacher"]["scores"]["test.tsv"]["exact_match"] > 80
