"""The decoding with which JAX and PyTorch validate, against the search."""

import json

import numpy as np
import pytest
from keras import ops

import keras_seq2seq as ks
from keras_seq2seq.layers.attention import KeysValues
from keras_seq2seq.models import greedy
from keras_seq2seq.models.decoders.decoding import Autoregressive
from keras_seq2seq.models.greedy import GreedyGenerator
from keras_seq2seq.runtime.generator import SourceError
from tests.basics import ROOT
from tests.helpers import EOS, make_half, shake
from tests.training.small_runs import TOKENIZER, VALID

SOURCES = [source for source, _ in VALID] + ["1", "?!"]
SAMPLE = ROOT / "tests/samples/format-1"


def test_it_gives_the_greedy_outputs_of_the_stored_onnx_file():
    sources = [row["source"] for row in json.loads((SAMPLE / "outputs.json").read_bytes())]
    generator = GreedyGenerator(ks.load_model(SAMPLE / "model.keras", compile=False))
    expected = ks.OnnxGenerator(SAMPLE / "model.onnx").generate(sources, beam_size=1)
    assert generator.generate(sources, beam_size=1) == expected


@pytest.mark.tensorflow
@pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")
@pytest.mark.parametrize(
    ("decoder", "options"),
    [
        ("transformer", {"beam_size": 1, "min_length": 4, "suppress_tokens": ["1", "a"]}),
        pytest.param("gru", {"beam_size": 1}, marks=pytest.mark.slow),
        ("parallel", {"max_length": 9}),
    ],
)
def test_it_gives_what_the_search_gives(decoder, options):
    halves = make_half("Encoder", "transformer", 8), make_half("Decoder", decoder, 8)
    model = shake(ks.Seq2Seq(*halves, TOKENIZER, tie_embeddings=False))
    expected = model.generate(SOURCES, **options)
    assert len(set(expected)) > 3
    assert GreedyGenerator(model).generate(SOURCES, **options) == expected

    model.projection.kernel.assign(model.projection.kernel * np.nan)
    with pytest.raises(SourceError, match="No output gets a finite score"):
        GreedyGenerator(model).generate(SOURCES[:1], **options)


@pytest.mark.slow
@pytest.mark.parametrize("positions", ["local", "relative", "learned"])
def test_caches_take_few_shapes_and_their_padding_changes_nothing(positions, monkeypatch):
    options = {"positions": positions, "max_length": 32}
    halves = (make_half(half, "transformer", 8, **options) for half in ("Encoder", "Decoder"))
    model = shake(ks.Seq2Seq(*halves, TOKENIZER, tie_embeddings=False))
    lengths, steps = set(), []
    extend, step = KeysValues.extend, Autoregressive.step

    def noted_extend(cache, newer):
        lengths.add(cache.keys.shape[2])
        return extend(cache, newer)

    def noted_step(decoding, last_ids, *rest):
        logits, caches = step(decoding, last_ids, *rest)
        steps.append(ops.convert_to_numpy(logits)[0])
        return logits, caches

    monkeypatch.setattr(greedy, "_FIRST_CACHE_LENGTH", 3)
    monkeypatch.setattr(KeysValues, "extend", noted_extend)
    monkeypatch.setattr(Autoregressive, "step", noted_step)
    source = [3, 4, 5, EOS]
    found = GreedyGenerator(model).search([source], beam_size=1, min_length=6, max_length=6)
    assert lengths == {3, 6}
    logits = model([np.array([source]), np.array([found[0].hypotheses[0].ids])])
    np.testing.assert_allclose(steps, ops.convert_to_numpy(logits)[0], atol=1e-4)
