"""Any encoder with any decoder."""

import random

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.backend.current import backend
from tests.helpers import (
    DECODERS,
    ENCODERS,
    EOS,
    assert_exports_agree,
    assert_search_matches_full_pass,
    make_half,
    pad,
    shake,
)

SOURCES = [[3, 4, 5, 6, 7], [8], [9, 10, 3]]
TARGETS = [[4, 5, EOS], [EOS], [6, 7, 8, EOS]]
ATTENTION = {"rnn": "additive", "lstm": "dot", "gru": None}

# Without --all, each decoder runs once, and each encoder at least once.
every_pairing = pytest.mark.parametrize(
    ("encoder", "decoder"),
    [
        pytest.param(encoder, decoder, marks=[pytest.mark.slow] * (i != j % len(ENCODERS)))
        for i, encoder in enumerate(ENCODERS)
        for j, decoder in enumerate(DECODERS)
    ],
)


def unequal_halves(encoder, decoder):
    """They differ in width and depth, and the recurrent options take turns."""
    turn = ENCODERS.index(encoder) + DECODERS.index(decoder)
    reading = {"bidirectional": turn % 2 == 0} if encoder != "transformer" else {}
    attending = {"attention": ["dot", "additive", None][turn % 3]} if decoder in ATTENTION else {}
    halves = (
        make_half("Encoder", encoder, 12, layers=1 + turn % 2, **reading),
        make_half("Decoder", decoder, 8, layers=2 - turn % 2, **attending),
    )
    return shake(ks.Seq2Seq(*halves, vocab_size=11))


@every_pairing
def test_padding_caching_and_saving(encoder, decoder, tmp_path):
    model = unequal_halves(encoder, decoder)
    together = np.array(model([pad(SOURCES, extra=2), pad(TARGETS, extra=2)]))
    alone = np.array(model([pad(SOURCES[2:]), pad(TARGETS[2:])]))[0]
    np.testing.assert_allclose(together[2, : len(alone)], alone, atol=1e-4)

    if decoder != "parallel" and backend.can_search:
        assert_search_matches_full_pass(model, SOURCES)

    model.save(tmp_path / "model.keras")
    loaded = ks.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded([pad(SOURCES, extra=2), pad(TARGETS, extra=2)]), together)


@pytest.mark.filterwarnings("ignore:Outputs")
@pytest.mark.tensorflow
def test_a_recurrent_encoder_and_a_parallel_decoder_export_to_onnx(tmp_path):
    """Neither runs in the search's loop. The export compares the file with the model."""
    model = unequal_halves("lstm", "parallel")
    ks.export_onnx(model, tmp_path / "model.onnx", text=False, max_length=8)
    assert ks.OnnxGenerator(tmp_path / "model.onnx").generate(SOURCES) == model.generate(
        SOURCES, max_length=8
    )


@pytest.mark.slow
@every_pairing
@pytest.mark.tensorflow
def test_exports_of_every_pairing(encoder, decoder, tmp_path):
    assert_exports_agree(unequal_halves(encoder, decoder), SOURCES, tmp_path, max_length=8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoder", "decoder"),
    [
        ("transformer", "rnn"),
        ("rnn", "transformer"),
        ("gru", "lstm"),
        ("lstm", "gru"),
        ("transformer", "parallel"),
    ],
)
@pytest.mark.tensorflow
def test_learns_to_spell_backwards_and_exports(encoder, decoder, tmp_path):
    generator = random.Random(0)
    names = dict(zip("aäbcdeжg", ["ay", "ae", "bee", "cee", "dee", "e", "zhe", "gee"], strict=True))
    words = [
        "".join(generator.choices(list(names), k=generator.randint(2, 5))) for _ in range(7000)
    ]
    pairs = [(w.upper(), " ".join(names[c] for c in reversed(w))) for w in dict.fromkeys(words)]
    pairs, unseen = pairs[:-200], dict(pairs[-200:])
    tokenizer = ks.Tokenizer.train(
        pairs, source_tokens="char", target_tokens="word", lowercase=True
    )
    attending = {"attention": ATTENTION[decoder]} if decoder in ATTENTION else {}
    halves = make_half("Encoder", encoder, 64), make_half("Decoder", decoder, 48, **attending)
    model = ks.Seq2Seq(*halves, tokenizer)
    model.compile(jit_compile=True)
    dataset = ks.make_dataset(pairs, tokenizer, batch_tokens=400, max_shapes=1)
    model.fit(dataset, epochs=20, shuffle=False, verbose=0)

    outputs = model.generate(unseen)
    assert np.mean([a == b for a, b in zip(outputs, unseen.values(), strict=True)]) >= 0.95
    _, saved_model = assert_exports_agree(model, list(unseen), tmp_path, text=True)
    served = saved_model.serve({"text": [*unseen, "A?Ж", ""]})["text"]
    assert [text.decode() for text in served] == [*outputs, *model.generate(["a?ж", ""])]

    import tensorflow as tf

    with tf.compat.v1.Session(graph=tf.Graph()) as session:  # as TF Serving loads its tables
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path / "saved_model"))
        signature = graph.signature_def["serving_default"]
        feeds = {signature.inputs["text"].name: list(unseen)}
        assert session.run(signature.outputs["text"].name, feeds).tolist() == served[:-2].tolist()

    if attending == {"attention": None}:
        with pytest.raises(ValueError, match="no attention"):
            model.attention("abc")
    else:
        weights = model.attention("abcd", "dee cee bee")
        assert weights.shape == (4, 5)
        np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("decoder", DECODERS)
def test_presets_exist_for_every_decoder(decoder):
    model = ks.Seq2Seq.from_preset("tiny", vocab_size=20, encoder="gru", decoder=decoder)
    assert getattr(model.decoder, "cell", decoder) == decoder
    assert 0.3e6 < model.count_params() < 2e6
