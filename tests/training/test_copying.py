import json
import re
import shutil

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.models import fit_defaults
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.text.terms import TermStyle
from tests.basics import ROOT
from tests.data.toy_language import toy_pairs
from tests.helpers import EAGER, arrays_of, make_half

PAIRS = toy_pairs(400)
TOKENIZER = ks.Tokenizer.train(PAIRS, 400)


def new_model(tokenizer=TOKENIZER, decoder="transformer"):
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", decoder, 8)
    return ks.Seq2Seq(*halves, tokenizer)


def new_run(folder, model, pairs=PAIRS, **options):
    options = {"hold_out": 20, "max_shapes": 1, "monitor": "val_loss", "samples": 0, **options}
    return ks.Run(folder, model, pairs, **options)


def sources_of(run, tokenizer=TOKENIZER):
    return [tokenizer.decode(row) for x, _, _ in run.dataset for row in np.array(x[0])]


def test_a_run_rewrites_nothing_if_told_so(tmp_path):
    model = new_model()
    sources = sources_of(new_run(tmp_path, model, pack=False, learn_copying=False))
    assert set(sources) - {""} < {source for source, _ in PAIRS}
    assert settings_of(model).term_style == TermStyle.FORCED


def test_held_out_pairs_are_neither_rewritten_nor_trained_on(tmp_path):
    pairs = [(f"{source} {1000 + i}", target) for i, (source, target) in enumerate(PAIRS)]
    run = new_run(tmp_path, new_model(), pairs, hold_out=100, learn_copying=True)
    held_out = run.callback.validation.sources
    assert len(held_out) == 100 and set(held_out) < {source for source, _ in pairs}
    seen = " ".join(sources_of(run))
    assert "X1" in seen and "\x02" in seen
    assert not any(source[-4:] in seen for source in held_out)


@pytest.mark.parametrize(
    ("tokens", "imported", "decoder", "marks"),
    [
        ("sentencepiece", False, "gru", {"X1", "\x02"}),
        ("sentencepiece", True, "transformer", {"X1"}),
        ("char", False, "transformer", {"<unk>"}),
        ("sentencepiece", False, "parallel", set()),
    ],
)
def test_the_pairs_teach_what_the_model_can_take(tmp_path, tokens, imported, decoder, marks):
    tokenizer = ks.Tokenizer.train(PAIRS, source_tokens=tokens, target_tokens=tokens)
    model = new_model(tokenizer, decoder)
    settings_of(model).fine_tuning_rate = 1e-4 if imported else None
    seen = " ".join(sources_of(new_run(tmp_path, model, learn_copying=True), tokenizer))
    assert set(re.findall("X1|\x02|<unk>", seen)) == marks
    assert settings_of(model).term_style == TermStyle.FORCED  # it has learnt nothing yet


def test_a_saved_model_is_shown_annotations_only_if_it_copies_them(tmp_path, monkeypatch):
    def copy(model, sources):
        return [TOKENIZER.decode(ids).partition("\x03")[2] for ids in sources]

    def saved_style(epochs):
        model = new_model()
        settings_of(model).term_style = TermStyle.ANNOTATED if epochs == 1 else TermStyle.FORCED
        model.compile(run_eagerly=EAGER)
        run = new_run(tmp_path, model, learn_copying=True, batch_tokens=8000, hold_out=0)
        options = {"initial_epoch": run.initial_epoch, "verbose": 0}
        model.fit(run.dataset, epochs=epochs, callbacks=[run.callback], **options)
        return settings_of(ks.load_model(tmp_path, compile=False)).term_style

    assert saved_style(1) == TermStyle.FORCED
    monkeypatch.setattr(fit_defaults, "greedy_outputs", copy)
    assert saved_style(2) == TermStyle.ANNOTATED


def test_translating_alone_passes_no_probe(tmp_path):
    probes = new_run(tmp_path, new_model(), learn_copying=True).callback.batches.rewritten.probes
    targets = dict(PAIRS)
    assert len(probes) == 32
    for source, term in probes:
        assert f"\x03 {term}\x04" in source
        assert term not in targets[re.sub("\x02 |\x03.*\x04", "", source)]


def test_pairs_that_do_not_align_train_as_they_would_without(tmp_path):
    pairs = date_pairs(400)
    model = new_model(ks.Tokenizer.train(pairs))
    runs = [new_run(tmp_path / str(on), model, pairs, learn_copying=on) for on in (True, False)]
    np.testing.assert_equal(*(arrays_of(run.dataset) for run in runs))
    assert settings_of(model).term_style == TermStyle.FORCED


def next_val_loss(folder, epochs):
    model = new_model(ks.Tokenizer.load(folder / "tokenizer.json"))
    model.compile(keras.optimizers.Adam(0.02))
    run = new_run(folder, model, learn_copying=True)
    options = {"initial_epoch": run.initial_epoch, "shuffle": False, "verbose": 0}
    logs = model.fit(run.dataset, epochs=epochs, callbacks=[run.callback], **options)
    return logs.history["val_loss"]


@pytest.mark.usefixtures("masks_of_the_samples")
def test_the_stored_run_folder_goes_on(tmp_path):
    """The stored loss is that of the same run, when it was not stopped after its first epoch."""
    folder = shutil.copytree(ROOT / "tests/samples/format-2/run", tmp_path / "run")
    with pytest.raises(ValueError, match="learn_copying was True"):
        new_run(
            folder, new_model(ks.Tokenizer.load(folder / "tokenizer.json")), learn_copying=False
        )
    expected = json.loads((folder / "next-epoch.json").read_text())
    assert next_val_loss(folder, 2) == pytest.approx(expected["val_loss"], abs=1e-4)


@pytest.mark.slow
def test_train_teaches_copying_unless_the_run_began_without(tmp_path, capsys):
    data = tmp_path / "pairs.tsv"
    data.write_text("".join(f"{source}\t{target}\n" for source, target in PAIRS))
    new_model().save(tmp_path / "start.keras")

    def train(name, *flags):
        start = ["--from", str(tmp_path / "start.keras"), "--hold-out", "0"]
        status = main(["train", str(data), *start, "--out", str(tmp_path / name), *flags])
        return (
            status,
            capsys.readouterr().err,
            settings_of(ks.load_model(tmp_path / name)).term_style,
        )

    _, said, style = train("new", "--steps", "1")
    assert "400 pairs" in said and "teach copying" in said and style == TermStyle.FORCED

    train("old", "--steps", "1", "--no-learn-copying")
    record = json.loads((tmp_path / "old/run.json").read_text())
    older = {"format_version": 1, "starting_point": {"--from": record["from_"], "--lora": None}}
    del record["learn_copying"], record["vary_case"]
    (tmp_path / "old/run.json").write_text(json.dumps(record | older))
    _, said, style = train("old", "--steps", "2")
    assert "Resuming from step 1." in said and "teach copying" not in said
    assert style == TermStyle.FORCED
    status, said, _ = train("old", "--steps", "3", "--learn-copying")
    assert status == 2 and "learn_copying was False" in said
