"""Each family against Transformers, in its real repository's layout and in today's."""

import json
import shutil
from functools import cache

import numpy as np
import onnxruntime
import pytest
import sentencepiece

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.errors import Notice
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.pretrained import loading
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text.trimming import trim
from tests.basics import ROOT
from tests.pretrained.cases import TEXTS
from tests.pretrained.repositories import (
    BEAM_SIZE,
    NEW_TOKENS,
    PAIRS,
    REPOSITORIES,
    SEARCH,
    UNSEEN,
    WHOLE_VOCABULARIES,
    job,
    texts_of,
)
from tests.pretrained.test_pretrained import edit_config, edit_weights
from tests.text_graph.kit import encoder_in_onnx

pytestmark = pytest.mark.filterwarnings("ignore:.*(translates (from|into)|target languages)")

ALL = REPOSITORIES | WHOLE_VOCABULARIES
LAYOUTS = ["published", "saved"]
NLLB, MBART = "nllb-200-distilled-600M", "mbart-large-50-many-to-many-mmt"
OPUS_MT = ROOT.parent / "shared" / "data" / "checkpoints" / "opus-mt-zh-en"


def slow_but(*quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in ALL]


@pytest.fixture(scope="module")
def folder_of(ask_transformers):
    """The small ones are made together, and each large one only when it is asked for."""

    @cache
    def made(*names):
        real = {"opus-mt-zh-en": {"folder": str(OPUS_MT)}}
        jobs = [job(name, ALL[name] | real.get(name, {})) for name in names]
        return ask_transformers("reference_families.py", jobs)

    def folder(name, layout):
        if name == OPUS_MT.name and not OPUS_MT.is_dir():
            pytest.skip("OPUS-MT's tokenizer is not in ../shared/data/checkpoints")
        return made(*(REPOSITORIES if name in REPOSITORIES else [name])) / name / layout

    return folder


def imported(folder):
    """With the settings under which Transformers searched."""
    repository = ALL[folder.parent.name]
    model = ks.from_pretrained(folder, prefix=repository.get("prefix", ""))
    forced = len(sides_of(model.tokenizer).target.prefix_ids) + forces_an_end(folder)
    as_theirs = {"allow_unknown": True, "split_sentences": False, **SEARCH}
    as_theirs |= {"protect": False, "repair": False}
    if (languages := Languages.of(model.tokenizer)).forced:
        as_theirs["target_language"] = languages.target  # Transformers falls back on it
    model.set_search_defaults(beam_size=BEAM_SIZE, max_length=NEW_TOKENS - forced, **as_theirs)
    return model


def forces_an_end(folder):
    return "forced_eos_token_id" in ALL[folder.parent.name].get("generation", {})


def expected(folder, name):
    return json.loads((folder / "results" / f"{name}.json").read_text())


def expected_ids(folder):
    """Where a model spells with bytes, Transformers does not. There SentencePiece decides."""
    repository, ids = ALL[folder.parent.name], expected(folder, "ids")
    if repository.get("pieces", {}).get("byte_fallback"):
        processor = sentencepiece.SentencePieceProcessor(
            str(folder.parent / "published" / "spiece.model")
        )
        ids[-1] = processor.encode(repository.get("prefix", "") + UNSEEN, add_eos=True)
    return ids


def assert_outputs_agree(folder, tokenizer, outputs):
    """`outputs` holds the ids, the text and the score of each."""
    lead = 1 + len(sides_of(tokenizer).target.prefix_ids)
    in_bytes = ALL[folder.parent.name].get("pieces", {}).get("byte_fallback")
    for (ids, text, score), theirs in zip(outputs, expected(folder, "outputs"), strict=True):
        special = tokenizer.eos_id, tokenizer.pad_id
        assert ids and ids == theirs["ids"][lead:][: len(ids)]
        assert all(i in special for i in theirs["ids"][lead + len(ids) :])
        if not in_bytes:
            assert text.replace("\ufffd", "").split() == theirs["text"].split()
        if not forces_an_end(folder):
            assert score == pytest.approx(theirs["score"], abs=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", slow_but(*REPOSITORIES))
def test_ids_and_logits_are_those_of_transformers(folder_of, name, layout):
    folder = folder_of(name, layout)
    model = imported(folder)
    assert list(map(model.tokenizer.encode, texts_of(ALL[name]))) == expected_ids(folder)

    batch = np.load(folder / "results" / "logits.npz")
    real = batch["target"] != model.tokenizer.pad_id
    targets = [model.tokenizer.encode(target, "target") for _, target in PAIRS]
    assert batch["target"][real].tolist() == [i for ids in targets for i in ids]
    ours, theirs = np.array(model([batch["source"], batch["target"]]))[real], batch["logits"][real]
    assert np.abs(ours - theirs).max() < 1e-4 * np.abs(theirs).max()


@pytest.mark.parametrize("name", slow_but(NLLB))
def test_beam_search_gives_the_outputs_of_transformers(folder_of, name):
    folder = folder_of(name, "saved")
    model = imported(folder)
    best = [result.hypotheses[0] for result in model.search(TEXTS)]
    assert_outputs_agree(folder, model.tokenizer, [(h.ids, h.text, h.score) for h in best])


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL)
def test_the_onnx_file_that_takes_text_gives_them_too(folder_of, name, tmp_path):
    folder = folder_of(name, "published")
    model, path = imported(folder), tmp_path / "model.onnx"
    ks.export_onnx(model, path)
    session = onnxruntime.InferenceSession(path)

    def run(text):
        octets = np.frombuffer(text.encode(), "uint8")[None]
        names = ["output_ids", "output_lengths", "output_text", "scores"]
        ids, lengths, spelt, scores = (each[0] for each in session.run(names, {"text": octets}))
        own = [i for i in ids[0, : lengths[0]].tolist() if i != model.tokenizer.eos_id]
        return own, spelt.tobytes().rstrip(b"\0").decode(), scores[0]

    assert_outputs_agree(folder, model.tokenizer, list(map(run, TEXTS)))
    graph = encoder_in_onnx(model.tokenizer)
    assert graph(texts_of(ALL[name])) == expected_ids(folder)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        (MBART, {"tokenizer_class": "MBartTokenizer"}, "MBartTokenizer, puts the language after"),
        (MBART, {"tokenizer_class": "BarthezTokenizer"}, "BarthezTokenizer, cannot be read"),
        (NLLB, {"legacy_behaviour": True}, "NllbTokenizer, puts the language after"),
    ],
)
def test_another_tokenizer_is_refused_by_name(folder_of, tmp_path, name, settings, message):
    folder = shutil.copytree(folder_of(name, "saved"), tmp_path / name)
    edit_config(folder, "tokenizer_config.json", **settings)
    with pytest.raises(ValueError, match=message):
        ks.from_pretrained(folder)


def test_small_100_is_known_by_the_code_that_it_brings(folder_of, tmp_path):
    folder = shutil.copytree(folder_of(NLLB, "saved"), tmp_path / "small100")
    (folder / "tokenization_small100.py").touch()
    with pytest.raises(ValueError, match="SMALL100Tokenizer, cannot be read"):
        ks.from_pretrained(folder)


@pytest.mark.parametrize("name", [NLLB, "pegasus-xsum"])
def test_the_sentencepiece_file_alone_gives_the_same_tokens(folder_of, tmp_path, name):
    published = folder_of(name, "published")
    folder = shutil.copytree(published, tmp_path / name)
    (folder / "tokenizer.json").unlink()
    tokenizer = ks.from_pretrained(folder).tokenizer
    assert list(map(tokenizer.encode, texts_of(ALL[name]))) == expected_ids(published)
    listed = json.loads((published / "tokenizer.json").read_text())["model"]["vocab"]
    theirs = [each if name == NLLB else each[0] for each in listed]
    assert tokenizer.tokens(range(len(theirs))) == theirs


def test_a_language_in_the_settings_that_the_model_lacks_is_named(folder_of, tmp_path):
    folder = shutil.copytree(folder_of(NLLB, "saved"), tmp_path / NLLB)
    edit_config(folder, "tokenizer_config.json", tgt_lang="de")
    with pytest.warns(Notice, match="no language de, its tgt_lang"):
        assert manifest_of(ks.from_pretrained(folder)).needs_language


@pytest.mark.parametrize(
    ("name", "task", "window", "needs_language"),
    [
        (NLLB, "translate", 1024, True),
        ("madlad400-3b-mt", "translate", 512, True),
        ("pegasus-xsum", "summarize", 512, False),
        ("mt5-small", "map", 512, False),
    ],
)
def test_a_checkpoint_says_what_it_is_for(folder_of, name, task, window, needs_language):
    manifest = manifest_of(ks.from_pretrained(folder_of(name, "published")))
    assert (manifest.defaults.task, manifest.window) == (task, window)
    assert manifest.needs_language == needs_language


@pytest.mark.parametrize("chooser", ["user", "tgt_lang", "forced_bos_token_id"])
def test_anyone_may_choose_the_target_language(folder_of, tmp_path, chooser):
    folder = shutil.copytree(folder_of(NLLB, "published"), tmp_path / NLLB)
    if chooser == "tgt_lang":
        edit_config(folder, "tokenizer_config.json", tgt_lang="eng_Latn")
    if chooser == "forced_bos_token_id":
        english = ks.from_pretrained(folder).tokenizer.encode("", "target")[0]
        edit_config(folder, "generation_config.json", forced_bos_token_id=english)
    model = ks.from_pretrained(folder, target_language="en" if chooser == "user" else None)
    assert not manifest_of(model).needs_language


def test_fine_tuning_is_refused_without_a_target_language(folder_of, tmp_path, capsys):
    folder, data = folder_of(NLLB, "published"), tmp_path / "pairs.tsv"
    data.write_text("The house.\tDas Haus.\n")
    command = ["train", data, "--from", folder, "--steps", 1, "--out", tmp_path / "run"]
    assert main(list(map(str, command))) == 2
    assert "that it trains on. Give --target-language" in capsys.readouterr().err
    model = ks.from_pretrained(folder)
    model.compile()
    with pytest.raises(ValueError, match="Give --target-language"):
        model.fit(PAIRS[:1])


def test_a_damaged_sentencepiece_file_is_named(folder_of, tmp_path):
    folder = shutil.copytree(folder_of(MBART, "published"), tmp_path / MBART)
    path = folder / "sentencepiece.bpe.model"
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match=r"sentencepiece\.bpe\.model is damaged"):
        ks.from_pretrained(folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", REPOSITORIES)
def test_a_trimmed_copy_has_the_same_languages_and_logits(folder_of, name):
    model = imported(folder_of(name, LAYOUTS[0]))
    trimmed, kept = model.trimmed(PAIRS[:1]), trim(model.tokenizer, PAIRS[:1]).target_ids
    assert len(kept) < model.tokenizer.vocab_size
    before, after = (Languages.of(each.tokenizer) for each in (model, trimmed))
    assert (after.codes, after.source, after.target) == (before.codes, before.source, before.target)

    def logits(model):
        sides = zip(PAIRS[0], ("source", "target"), strict=True)
        return np.array(model([np.array([model.tokenizer.encode(*each)]) for each in sides]))

    np.testing.assert_allclose(logits(trimmed), logits(model)[..., kept], atol=1e-4)


def test_copies_of_a_tied_matrix_must_be_equal(folder_of, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_ROWS_AT_ONCE", 100)
    folder = shutil.copytree(folder_of(NLLB, "saved"), tmp_path / NLLB)

    def add_a_copy(tensors):
        copy = tensors["model.encoder.embed_tokens.weight"] = tensors["model.shared.weight"].copy()
        copy[-1, -1] += 1

    edit_weights(folder, add_a_copy)
    with pytest.raises(ValueError, match=r"embed_tokens\.weight should be equal"):
        ks.from_pretrained(folder)
