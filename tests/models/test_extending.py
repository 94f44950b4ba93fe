"""A user's own decoder, own functional model, and sources that are not text."""

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from tests.basics import run_python
from tests.doc_examples import run_examples
from tests.helpers import (
    EOS,
    assert_exports_agree,
    assert_search_matches_full_pass,
    make_half,
    pad,
    shake,
)

SOURCES = [[3, 4, 5, 6, 7], [8], [9, 10, 3]]


@pytest.fixture
def model_of_the_docs():
    decoder = run_examples("docs/extending.md", __name__="my_decoder")["AverageDecoder"]
    return ks.Seq2Seq(make_half("Encoder", "gru", 32), decoder(32), vocab_size=11)


@pytest.mark.tensorflow
def test_the_decoder_in_the_docs_searches(model_of_the_docs):
    assert_search_matches_full_pass(model_of_the_docs, SOURCES)


@pytest.mark.slow
@pytest.mark.tensorflow
def test_the_decoder_in_the_docs_trains_saves_and_exports(model_of_the_docs, tmp_path):
    model = model_of_the_docs
    random = np.random.default_rng(0)
    rows = [random.integers(3, 11, random.integers(1, 6)).tolist() for _ in range(2000)]
    targets = pad([[max(row), min(row), EOS] for row in rows])
    model.compile()
    model.fit((pad(rows), targets), targets, epochs=10, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = ks.load_model(tmp_path / "model.keras")
    assert loaded.generate(SOURCES) == [[7, 3], [8, 8], [10, 3]]
    assert_exports_agree(loaded, SOURCES, tmp_path)


def own_model(activation=None, length=None):
    source, target = keras.Input((length,)), keras.Input((length,))
    embed = ks.TokenAndPositionEmbedding(11, 8, positions="learned", max_length=30)
    memory = ks.TransformerEncoderBlock(2, 8, activation="gelu")(embed(source))
    x = ks.TransformerDecoderBlock(2, 8)(embed(target), memory)
    return shake(keras.Model([source, target], keras.layers.Dense(11, activation)(x)))


@pytest.mark.slow
@pytest.mark.tensorflow
def test_a_wrapped_model_gets_the_shifted_target_and_saves_and_exports(tmp_path):
    inner = own_model()
    model = ks.Seq2Seq.from_model(inner)
    source = pad(SOURCES[:1])
    expected = inner([source, np.array([[1, 5, 6]])])
    np.testing.assert_allclose(model([source, np.array([[5, 6, EOS]])]), expected, atol=1e-6)
    assert_search_matches_full_pass(model, SOURCES)
    assert model.attention(SOURCES[0], [5, EOS]).shape == (2, 5)

    model.save(tmp_path / "model.keras")
    loaded = ks.load_model(tmp_path / "model.keras")
    assert loaded.search(SOURCES) == model.search(SOURCES)
    assert_exports_agree(loaded, SOURCES, tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"activation": "softmax"}, "Remove the softmax"), ({"length": 9}, r"Input\(\(None,\)\)")],
)
def test_a_model_that_cannot_be_wrapped_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ks.Seq2Seq.from_model(own_model(**options))


@pytest.mark.parametrize("fault", ["no causal mask", "bidirectional", "swapped inputs"])
def test_a_model_that_sees_the_future_is_refused(fault):
    source, target = keras.Input((None,)), keras.Input((None,))
    embed = ks.TokenAndPositionEmbedding(11, 8)

    def model(fault):
        x = embed(target)
        if fault == "bidirectional":
            x = keras.layers.Bidirectional(keras.layers.SimpleRNN(4, return_sequences=True))(x)
        x = ks.TransformerDecoderBlock(2, 8, causal=fault != "no causal mask")(x, embed(source))
        inputs = [target, source] if fault == "swapped inputs" else [source, target]
        return keras.Model(inputs, keras.layers.Dense(11)(x))

    assert ks.Seq2Seq.from_model(model(None)).output_shape == (None, None, 11)
    with pytest.raises(ValueError, match="sees the future"):
        ks.Seq2Seq.from_model(model(fault))


def test_another_backend_is_refused(monkeypatch):
    halves = make_half("Encoder", "gru", 8), make_half("Decoder", "gru", 8)
    monkeypatch.setattr(keras.backend, "backend", lambda: "numpy")
    with pytest.raises(ValueError, match="this is numpy. Set KERAS_BACKEND=tensorflow, jax or"):
        ks.Seq2Seq(*halves, vocab_size=11)


@pytest.mark.slow
@pytest.mark.tensorflow
def test_the_own_model_example_learns(tmp_path):
    printed = run_python("examples/own_model.py", tmp_path / "reverse.onnx")
    assert printed.splitlines()[-1] == "['reward', 'regal', 'rats']"


@pytest.mark.slow
@pytest.mark.tensorflow
def test_vector_sources_train_generate_and_export(tmp_path):
    random = np.random.default_rng(0)

    def recording(text):
        """Two noisy frames for each letter."""
        frames = np.eye(4)[["abcd".index(c) for c in text]].repeat(2, axis=0)
        return frames + random.normal(0, 0.1, frames.shape)

    texts = ["".join(random.choice(list("abcd"), random.integers(1, 5))) for _ in range(2000)]
    pairs = [(recording(text), text) for text in texts]
    tokenizer = ks.Tokenizer.train(pairs, target_tokens="char")
    halves = make_half("Encoder", "transformer", 32), make_half("Decoder", "transformer", 32)
    model = ks.Seq2Seq(*halves, tokenizer, source_features=4)
    model.compile()
    model.fit(
        ks.make_dataset(pairs, tokenizer, batch_tokens=300), epochs=14, shuffle=False, verbose=0
    )
    model.save(tmp_path / "model.keras")

    sources = [recording(text) for text in ("dab", "c", "bbca")]
    assert ks.load_model(tmp_path / "model.keras").generate(sources) == ["dab", "c", "bbca"]
    onnx, saved_model = assert_exports_agree(model, sources, tmp_path)

    features = np.full((4, 8, 4), np.nan, "float32")
    features[:, :6] = sources[0]
    inputs = {"source_features": features, "source_lengths": np.array([6, 7, 9, 0])}
    served = saved_model.loaded.signatures["serving_default"](
        **keras.tree.map_structure(keras.ops.convert_to_tensor, inputs)
    )
    assert served["text"].numpy().tolist() == [b"dab", b"", b"", b""]
    assert served["status"].numpy().tolist() == onnx.run(inputs)["status"].tolist() == [0, 2, 2, 0]
    with pytest.raises(ValueError, match=r"sources\[0\].*shape \[length, 4\]"):
        model.generate([np.zeros((3, 5))])
