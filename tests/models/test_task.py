"""What a model learns of its task from the pairs that it is fitted on."""

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.models.interface import manifest_of, settings_of
from tests.data.toy_language import WORDS, toy_pairs
from tests.helpers import EAGER, make_half

SENTENCES = [tuple(map(str.capitalize, pair)) for pair in toy_pairs(60)]
PARAGRAPHS = [(f"{x} {x}", f"{y} {y}") for x, y in SENTENCES]
SUMMARIES = [(" ".join([x] * 6), y) for x, y in SENTENCES]
ESCAPED = [(f"{x} &quot;", y) for x, y in SENTENCES[:2]] + SENTENCES[2:]
TERMS, DATES = [(word, word[::-1]) for word in WORDS], date_pairs(60)
TAGS = ["<2de>", "<2fr>"]
TAGGED = [(f"{tag} {x}", y) for x, y in SENTENCES for tag in TAGS]
TOKENIZER = ks.Tokenizer.train(SENTENCES)


def new_model(tokenizer=TOKENIZER, decoder="transformer", **options):
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", decoder, 8)
    return ks.Seq2Seq(*halves, tokenizer, **options)


def shown(model, data):
    """`fit` reads the pairs before its first step."""
    model.compile()
    model.fit(data, epochs=0, verbose=0)
    return model


def defaults_of(model):
    defaults = manifest_of(model).defaults
    return defaults.task, defaults.split_sentences, defaults.protect


@pytest.mark.parametrize("way", ["pairs", "dataset", "run"])
def test_every_way_to_train_finds_the_task(tmp_path, way):
    model = new_model()
    if way == "run":
        ks.Run(tmp_path, model, SENTENCES, hold_out=0)
    else:
        shown(model, SENTENCES if way == "pairs" else ks.make_dataset(iter(SENTENCES), TOKENIZER))
    assert defaults_of(model) == ("translate", True, True)


@pytest.mark.parametrize(
    ("pairs", "new", "tuned"),
    [
        (PARAGRAPHS, ("translate", False, True), None),
        (ESCAPED, ("translate", True, False), None),
        (SUMMARIES, ("summarize", False, True), None),
        (DATES, ("map", False, False), None),
        (TERMS, ("map", False, False), ("translate", True, True)),
        (DATES[:10] * 10, ("map", False, False), ("translate", True, True)),
    ],
)
def test_a_new_model_and_a_translator_follow_their_pairs(pairs, new, tuned):
    model = new_model()
    assert defaults_of(shown(model, pairs)) == new
    assert defaults_of(shown(shown(model, SENTENCES), pairs)) == (tuned or new)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"task": "summarize"}, ("summarize", False, True)),
        ({"split_sentences": False, "task": None}, ("translate", False, True)),
        ({"protect": False}, ("translate", True, False)),
    ],
)
def test_what_the_user_set_survives_saving_and_training(tmp_path, options, expected):
    model = new_model()
    model.set_search_defaults(**options)
    model.save(tmp_path / "model.keras")
    assert defaults_of(shown(ks.load_model(tmp_path), SENTENCES)) == expected


def test_a_parallel_translator_does_not_protect():
    model = shown(new_model(decoder="parallel"), SENTENCES)
    assert defaults_of(model) == ("translate", True, False)


def test_a_model_of_vectors_transcribes():
    pairs = [(np.ones((4, 3), "float32"), target) for _, target in SENTENCES]
    model = shown(new_model(source_features=3), ks.make_dataset(pairs, TOKENIZER))
    assert defaults_of(model) == ("transcribe", False, False)


def test_another_special_token_than_a_tag_keeps_a_text_whole():
    pairs = [(f"<formal> {x}", y) for x, y in SENTENCES]
    model = shown(new_model(ks.Tokenizer.train(pairs, special_tokens=["<formal>"])), pairs)
    assert defaults_of(model) == ("translate", False, True)


@pytest.mark.parametrize("tokens", ["sentencepiece", "char", "word"])
def test_a_model_needs_a_language_if_all_its_sources_had_one(tokens):
    kinds = {"source_tokens": tokens, "target_tokens": tokens}
    model = new_model(ks.Tokenizer.train(TAGGED, special_tokens=TAGS, **kinds))
    assert manifest_of(shown(model, TAGGED)).needs_language
    assert defaults_of(model) == ("translate", True, True)
    assert not manifest_of(shown(model, TAGGED + SENTENCES[:5])).needs_language
    shown(model, TAGGED).set_search_defaults(target_language="de")
    assert not manifest_of(model).needs_language
    assert not manifest_of(shown(model, TAGGED)).needs_language


def test_the_window_is_the_longest_source_of_any_training():
    model, ids = new_model(), np.full((1, 12), 5)
    assert manifest_of(model).window is None
    model.compile(run_eagerly=EAGER)
    model.train_on_batch((ids, ids[:, :3]), ids[:, :3])
    assert manifest_of(model).window == 12
    for checkpoint, window in (8, 12), (512, 512):
        settings_of(model).window = checkpoint
        assert manifest_of(model).window == window
