"""The memory budget in Python. `benchmarks/memory.py` compares it with what is really taken."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.models.generators import generator_of
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import GIB, Footprint
from tests.basics import ROOT
from tests.helpers import shake, small_transformer

SOURCES = [[3 + i % 7] * length for i, length in enumerate([30, 2, 10, 10, 10, 10, 3, 10])]


class Watched(Generator):
    """A model for which a source position takes a GiB. It notes the most that it ever held."""

    def __init__(self, model, workers):
        self._model, self._lock = generator_of(model), threading.Lock()
        super().__init__(replace(self._model.manifest, footprint=Footprint(GIB, 0)), workers)
        self.held = self.peak = 0

    def run(self, inputs):
        self._take(inputs["source_ids"].size)
        outputs = self._model.run(inputs)
        self._take(-inputs["source_ids"].size)
        return outputs

    def _take(self, gib):
        with self._lock:
            self.held += gib
            self.peak = max(self.peak, self.held)


@pytest.fixture(scope="module")
def model():
    return shake(small_transformer(stack={"num_layers": 1}))


@pytest.mark.parametrize("workers", [1, 3])
def test_batches_are_split_to_fit_and_give_the_same(model, workers):
    expected, watched = model.generate(SOURCES, max_length=4), Watched(model, workers)
    assert watched.generate(SOURCES, max_length=4, max_memory=31) == expected
    assert 30 <= watched.peak <= 31


@pytest.mark.parametrize(
    ("source", "options", "advice"),
    [
        ([3] * 4000, {"max_memory": 0.1}, "4,000 source tokens.* Split it, or raise that"),
        ([3], {"max_memory": 0.001, "beam_size": 999}, "Lower beam_size or max_length, or raise"),
    ],
)
def test_a_source_that_cannot_fit_is_refused_with_advice(model, source, options, advice):
    with pytest.raises(ValueError, match=advice):
        model.generate([source], **options)


def test_the_footprint_covers_the_attention_scores_and_the_logits():
    model = small_transformer(50_000, {"num_layers": 1, "num_heads": 8})
    assert (
        settings_of(model).footprint.gib(4096, 1, 1, False) * GIB
        > 8 * 4096**2 * np.float32().nbytes * 2
    )
    assert (
        settings_of(model).footprint.gib(1, 1024, 1, False) * GIB
        > 1024 * 50_000 * np.float32().nbytes * 2
    )


def test_a_file_from_before_the_budget_refuses_one():
    generator = ks.OnnxGenerator(ROOT / "tests/samples/format-1/model.onnx")
    with pytest.raises(ValueError, match="older than the option max_memory"):
        generator.generate(["1/2/1999"], max_memory=1)


def test_an_export_whose_defaults_serve_nothing_is_refused(model, tmp_path):
    with pytest.raises(ValueError, match="could serve nothing.*max_memory is 0.001"):
        ks.export_onnx(model, tmp_path / "model.onnx", beam_size=999, max_memory=0.001)
