"""An ensemble against a formula over its members' own probabilities."""

import gc
import json

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.models.interface import manifest_of, record_training, settings_of
from keras_seq2seq.runtime.provenance import Imported, Provenance, Trained
from keras_seq2seq.text.terms import TermStyle
from tests.basics import ROOT
from tests.helpers import (
    EOS,
    assert_exports_agree,
    assert_search_matches_full_pass,
    log_softmax,
    make_half,
    one_step,
    pad,
    shake,
    small_transformer,
)
from tests.speech_models import tiny_whisper, tone
from tests.text.vocabularies import DATA, whole

SOURCES = [[3, 4, 5, 6, 7], [8], [9, 10, 3]]
BATCH = [pad(SOURCES), pad([[4, 5, EOS], [EOS], [6, 7, 8, EOS]])]
REAL = BATCH[1] != 0


def one_layer(**options):
    return shake(small_transformer(stack={"num_layers": 1}, **options))


@pytest.fixture(scope="module")
def members():
    """They differ in architecture, in every width, and in how their embeddings are tied."""
    recurrent = make_half("Encoder", "gru", 12), make_half("Decoder", "lstm", 8)
    tying = dict(tie_embeddings=False, scale_embeddings=False)
    return one_layer(logit_scale=0.5), shake(ks.Seq2Seq(*recurrent, vocab_size=12, **tying))


@pytest.fixture(scope="module")
def joined(members):
    return ks.ensemble(*members)


def mean_of(members, batch=BATCH):
    log_probs = [log_softmax(keras.ops.convert_to_numpy(member(batch))) for member in members]
    return np.log(np.mean(np.exp(log_probs), axis=0))


def test_it_gives_the_mean_probability_and_stores_each_weight_once(members, joined, tmp_path):
    np.testing.assert_allclose(np.array(joined(BATCH))[REAL], mean_of(members)[REAL], atol=1e-5)
    joined.save(tmp_path / "joined.keras")
    loaded = ks.load_model(tmp_path / "joined.keras")
    np.testing.assert_array_equal(loaded(BATCH), joined(BATCH))
    sizes = [settings_of(each).sizes["parameters"] for each in (loaded, *members)]
    assert sizes[0] == sizes[1] + sizes[2]
    assert not {id(x) for x in joined.weights} & {id(x) for m in members for x in m.weights}


def test_a_token_that_no_member_expects_keeps_a_finite_score():
    sure = [one_layer(logit_scale=scale) for scale in (30, 40)]
    expected = mean_of(sure)[REAL]
    assert expected.min() < -110  # its probability is 0 in float32
    np.testing.assert_allclose(np.array(ks.ensemble(sure)(BATCH))[REAL], expected, atol=1e-3)


@pytest.mark.tensorflow
def test_its_search_scores_as_its_full_pass_does(joined):
    assert_search_matches_full_pass(joined, SOURCES)


@pytest.mark.slow
@pytest.mark.tensorflow
@pytest.mark.filterwarnings("ignore:Sources")
def test_it_exports_to_every_format(joined, tmp_path):
    assert_exports_agree(joined, SOURCES, tmp_path, max_length=8)
    ks.export_onnx(joined, tmp_path / "int8.onnx", text=False, quantize="int8")
    ks.export_litert(joined, tmp_path / "model.tflite", text=False, max_length=8)
    expected = joined.generate(SOURCES, max_length=8)
    assert ks.load(tmp_path / "model.tflite").generate(SOURCES) == expected


@pytest.mark.slow
def test_it_trains_every_member_and_may_itself_be_a_member(members, joined):
    _, gradients = one_step(joined, BATCH, BATCH[1])
    kernels = [g for g, w in zip(gradients, joined.trainable_weights, strict=True) if w.ndim == 2]
    assert all(gradient.any() for gradient in kernels)
    nested, expected = ks.ensemble(joined, members[0]), mean_of([joined, members[0]])
    np.testing.assert_allclose(np.array(nested(BATCH))[REAL], expected[REAL], atol=1e-5)


def test_members_may_take_vectors_or_have_lora():
    listeners = [one_layer(source_features=3) for _ in range(2)]
    listeners[0].enable_lora(2)
    shake(listeners[0], 0.1)
    batch = [np.random.default_rng(0).normal(size=(3, 4, 3)), np.array([4, 1, 2]), BATCH[1]]
    have, want = np.array(ks.ensemble(*listeners)(batch)), mean_of(listeners, batch)
    np.testing.assert_allclose(have[REAL], want[REAL], atol=1e-4)


def test_members_may_take_audio():
    """Its embedding changes the length."""
    listeners = [tiny_whisper(10, masked=True, seed=seed) for seed in range(2)]
    sources = manifest_of(listeners[0]).sources
    clips = [sources.prepare(tone(440, seconds), None) for seconds in (0.2, 0.05, 0.1)]
    batch = [*sources.batch(clips, 3, len(clips[0])), BATCH[1]]
    have, want = np.array(ks.ensemble(*listeners)(batch)), mean_of(listeners, batch)
    np.testing.assert_allclose(have, want, atol=1e-4)


def test_the_command_joins_what_the_members_know(tmp_path, capsys):
    tokenizer, origin = whole("bpe"), Imported("owner/name", license="cc-by-nc-4.0")
    models = [one_layer(tokenizer=tokenizer) for _ in range(2)]
    for number, model in enumerate(models):
        settings_of(model).provenance = Provenance((origin,))
        record_training(model, Trained(pairs=10, steps=number + 1))
        model.length_statistics.observe(np.array([3 + 6 * number]), np.array([4]))
        model.set_search_defaults(beam_size=2 + number)
    settings_of(models[0]).folds_capitals = True
    settings_of(models[0]).term_style = TermStyle.ANNOTATED
    paths = [str(tmp_path / f"{name}.keras") for name in ("a", "b")]
    for model, path in zip(models, paths, strict=True):
        model.save(path)

    assert main(["ensemble", *paths, "--out", str(tmp_path / "both")]) == 0
    assert f"differ in beam_size. The ensemble follows {paths[0]}" in capsys.readouterr().err
    both = ks.load_model(tmp_path / "both")
    manifest = manifest_of(both)
    assert (manifest.defaults.beam_size, manifest.window) == (2, 9)
    assert (manifest.folds_capitals, manifest.term_style) == (False, TermStyle.FORCED)
    kinds = [event.kind for event in manifest.provenance.events]
    assert kinds == ["imported", "trained", "trained", "changed"]

    trimmed, expected = both.trimmed(DATA), [model.trimmed(DATA) for model in models]
    np.testing.assert_allclose(np.array(trimmed(BATCH))[REAL], mean_of(expected)[REAL], atol=1e-5)


def test_models_that_cannot_be_joined_are_named(members):
    def spelling(text):
        tokens = dict(source_tokens="char", target_tokens="char")
        return one_layer(tokenizer=ks.Tokenizer.train([(text, text)], **tokens))

    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", "parallel", 8)
    for models, message in [
        (members[:1], "two or more models; got 1"),
        ((spelling("ab"), spelling("ac")), "model 1 and model 2 have different vocabularies"),
        ((*members, one_layer(share_bos_eos=True)), "model 1 and model 3 differ in .* special ids"),
        ((members[0], ks.Seq2Seq(*halves, vocab_size=12)), "model 2: its decoder writes all"),
        ((members[0], ROOT / "tests/samples/format-2/model.onnx"), "give the model behind it"),
    ]:
        with pytest.raises(ValueError, match=message):
            ks.ensemble(*models)


def test_a_stored_ensemble_keeps_its_logits():
    samples = ROOT / "tests/samples/format-4"
    logits = ks.load_model(samples / "ensemble.keras")([pad([[3, 4, 5, 2]]), pad([[5, 3, 2]])])
    expected = json.loads((samples / "layers.json").read_text())["ensemble"]
    np.testing.assert_allclose(logits[0, -1], expected, atol=1e-4)


def test_many_recurrent_layers_load_whenever_memory_is_reused(tmp_path):
    """While it loads, Keras takes two objects with one `id` for the same."""
    encoder = make_half("Encoder", "rnn", 2, layers=8)
    model = ks.Seq2Seq(encoder, make_half("Decoder", "rnn", 2), vocab_size=5)
    model.save(tmp_path / "model.keras")
    thresholds = gc.get_threshold()
    gc.freeze()  # so that collecting is quick
    gc.set_threshold(1, 1, 1)
    try:
        loaded = ks.load_model(tmp_path / "model.keras")
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
    assert len(loaded.weights) == len(model.weights)
