"""A trimmed model gives the whole one's logits for the tokens that it keeps."""

from functools import partial

import keras
import numpy as np
import onnxruntime
import pytest

import keras_seq2seq as ks
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text.trimming import trim
from keras_seq2seq.text_graph import tokenizer as graph
from tests.helpers import assert_exports_agree, make_half, shake, small_transformer
from tests.text.vocabularies import DATA, KINDS, LATIN, RUSSIAN, whole
from tests.text_graph.kit import FRAGMENTS, as_texts, in_onnx

pytestmark = pytest.mark.filterwarnings("ignore:Outputs")


def model_of(kind, decoder="transformer", **options):
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", decoder, 8)
    return shake(ks.Seq2Seq(*halves, whole(kind), **options))


def logits(model, source, target):
    ids = model.tokenizer.encode(source), model.tokenizer.encode(target, "target")
    return np.array(model([np.array([each]) for each in ids]))


def assert_same_logits(before, after):
    kept = trim(before.tokenizer, DATA).target_ids
    assert len(kept) == after.tokenizer.vocab_size < before.tokenizer.vocab_size
    expected = logits(before, *DATA[0])[..., kept]
    np.testing.assert_allclose(logits(after, *DATA[0]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bpe", {"decoder": "parallel"}),
        ("unigram", {"tie_embeddings": "inputs", "logit_bias": False}),
        ("joint", {"logit_bias": True}),
        ("separate", {"logit_bias": True}),
        ("byte_pairs", {"share_bos_eos": True}),
        ("char_to_word", {"tie_embeddings": False, "decoder": "gru"}),
    ],
)
def test_logits(kind, options):
    model = model_of(kind, **options)
    assert_same_logits(model, model.trimmed(DATA))


def test_ids_that_were_given_as_arguments():
    model = model_of("unigram", pad_id=whole("unigram").pad_id)
    assert_same_logits(model, model.trimmed(DATA))


def test_loras_updates_are_merged():
    model = model_of("bpe")
    model.enable_lora(2)
    assert_same_logits(shake(model), model.trimmed(DATA))


def test_vector_sources():
    model = model_of("word", source_features=3)
    vectors = np.random.default_rng(0).normal(size=(5, 3)).astype("float32")
    trimmed = model.trimmed([(vectors, DATA[0][1])])
    assert trimmed.tokenizer.vocab_size < 16
    np.testing.assert_array_equal(
        trimmed.source_embedding.get_weights()[0], model.source_embedding.get_weights()[0]
    )


def test_the_defaults_follow_their_tokens(tmp_path):
    model = model_of("joint")
    kept, dropped = (model.tokenizer.encode(x, "target")[1] for x in (DATA[0][1], RUSSIAN[0][1]))
    model.set_search_defaults(suppress_tokens=[kept, dropped], beam_size=3)
    model.trimmed(DATA).save(tmp_path / "model.keras")
    loaded = ks.load_model(tmp_path / "model.keras")
    defaults = settings_of(loaded).search_defaults
    assert loaded.tokenizer.tokens(defaults.suppress_tokens) == model.tokenizer.tokens([kept])
    assert defaults.beam_size == 3


@pytest.mark.slow
def test_refusals():
    with pytest.raises(ValueError, match="no tokenizer"):
        small_transformer().trimmed(DATA)
    quantized = model_of("char")
    quantized.quantize("int8")
    with pytest.raises(ValueError, match="quantized.*Trim it"):
        quantized.trimmed(DATA)
    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
    embed = ks.TokenAndPositionEmbedding(whole("char").vocab_size, 8)
    features = ks.TransformerDecoderBlock(2, 8)(embed(target), embed(source))
    own = keras.Model([source, target], keras.layers.Dense(whole("char").vocab_size)(features))
    with pytest.raises(ValueError, match="from_model cannot be trimmed"):
        ks.Seq2Seq.from_model(own, whole("char")).trimmed(DATA)


@pytest.mark.parametrize(
    "kind", [k if k == "imported_bpe" else pytest.param(k, marks=pytest.mark.slow) for k in KINDS]
)
def test_the_text_graph_reads_and_writes_as_python_does(kind):
    tokenizer = trim(whole(kind), DATA).tokenizer
    texts = [*(source for source, _ in LATIN[:30] + RUSSIAN[:3]), *FRAGMENTS, "a >>fr<< <2de> b"]
    side = sides_of(tokenizer).source
    encoded = in_onnx(lambda x: graph.framed(side, graph.encode_bare(side, x).ranges))(texts)
    assert encoded == list(map(tokenizer.encode, texts))
    outputs = [tokenizer.encode(text, "target") for text in texts]
    decoded = as_texts(in_onnx(partial(graph.decode, tokenizer))(outputs))
    assert decoded == list(map(tokenizer.decode, outputs))


@pytest.mark.slow
def test_it_trains_and_exports(tmp_path):
    model = model_of("joint", logit_bias=True).trimmed(DATA)
    model.compile(keras.optimizers.Adam(0.01))
    losses = model.fit(LATIN[2:10], batch_size=8, epochs=10, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    sources = [LATIN[40][0], "abc {name} ñ"]
    model.set_search_defaults(protect=True, max_length=12)
    assert_exports_agree(model, sources, tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (out,) = session.run(["output_text"], {"text": np.array([[*sources[1].encode()]], "uint8")})
    text = out[0].tobytes().rstrip(b"\0").decode()
    assert "{name}" in text and [text] == model.generate(sources[1:])
