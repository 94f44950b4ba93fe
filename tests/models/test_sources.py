"""The kind of source in docs/extending.md, with an encoder that changes the length."""

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.models.greedy import GreedyGenerator
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import sides_of, with_sides
from tests.doc_examples import code_blocks
from tests.helpers import log_softmax, shake

pytestmark = [pytest.mark.tensorflow, pytest.mark.filterwarnings("ignore::UserWarning")]

CLIPS = [np.random.default_rng(0).normal(size=size) for size in (1000, 130, 2100)]
PAIRS = list(zip(CLIPS, ["ab", "b", "ba"], strict=True))
TAGS = ["__de__", "__fr__"]


@keras.saving.register_keras_serializable(package="tests")
class Halving(ks.Encoder):
    def call(self, inputs, mask=None, training=None):
        return inputs[:, ::2], mask[:, ::2]


@pytest.fixture(scope="module")
def model():
    names = {"__name__": __name__}
    exec(code_blocks("docs/extending.md", "py")[0], names)
    tokenizer = ks.Tokenizer.train(PAIRS, target_tokens="char", special_tokens=TAGS)
    source, target = sides_of(tokenizer).both
    first = tuple(target.encode_bare(TAGS[0]))
    tokenizer = with_sides(tokenizer, source, type(target)(**vars(target) | {"prefix_ids": first}))
    decoder = ks.TransformerDecoder(1, 16)
    model = ks.Seq2Seq(Halving(16), decoder, tokenizer, sources=names["WaveSources"]())
    model.set_search_defaults(max_length=4)
    return shake(model)


def test_it_fits_saves_and_searches_as_its_full_pass_scores(model, tmp_path):
    model.compile()
    assert np.isfinite(model.fit(PAIRS, verbose=0).history["loss"]).all()
    model.save(tmp_path / "model.keras")
    model = ks.load(tmp_path / "model.keras")
    french = Languages.of(model.tokenizer).ids_by_name["fr"]
    for clip, result in zip(CLIPS, model.search(CLIPS, target_language="fr"), strict=True):
        best = result.hypotheses[0]
        frames = np.pad(clip, (0, -len(clip) % 160)).reshape(1, -1, 160)
        logits = model([frames, np.array([frames.shape[1]]), np.array([[french, *best.ids]])])
        alone = log_softmax(np.array(logits[0, 1:]))[range(len(best.ids)), best.ids]
        np.testing.assert_allclose(best.token_scores, alone, atol=2e-4)
    greedy = {"beam_size": 1, "min_length": 0}
    texts = model.generate(CLIPS, **greedy)
    assert texts == GreedyGenerator(model).generate(CLIPS, **greedy) and isinstance(texts[0], str)


def test_what_needs_texts_is_refused(model):
    with pytest.raises(ValueError, match="prefix needs a model with a tokenizer for its sources"):
        model.generate(CLIPS, prefix="a")
    with pytest.raises(ValueError, match="takes ids or vectors and not text"):
        open_generator(model)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model.onnx", "model.tflite", "saved_model"])
def test_its_export_takes_samples_and_gives_text(model, tmp_path, name):
    export = {".onnx": ks.export_onnx, ".tflite": ks.export_litert, "": ks.export_saved_model}
    export[(path := tmp_path / name).suffix](model, path, target_language="fr")
    exported, expected = ks.load(path), model.generate(CLIPS, target_language="fr")
    assert exported.generate(CLIPS) == expected
    inputs = {"samples": keras.utils.pad_sequences(CLIPS, dtype="float32", padding="post")}
    served = exported.serve([], **inputs) if path.suffix else exported.serve(inputs)
    assert [text.decode() for text in served["text"]] == expected
