"""Plain `compile` and `fit` choose what a run and `train` do."""

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.backend.keras_optimizers import schedule_of
from keras_seq2seq.data import copying
from keras_seq2seq.models import fit_defaults
from keras_seq2seq.models.interface import manifest_of, settings_of
from tests.data.toy_language import toy_sentences
from tests.helpers import EAGER, arrays_of, make_half

PAIRS = toy_sentences(400)
TOKENIZER = ks.Tokenizer.train(PAIRS, 400)


def new_model(width=8, decoder="transformer"):
    halves = make_half("Encoder", "transformer", width), make_half("Decoder", decoder, width)
    model = ks.Seq2Seq(*halves, TOKENIZER)
    model.compile(run_eagerly=EAGER)
    return model


def sources_in(batches):
    rows = (row for x, _, _ in batches for row in x[0])
    texts = (np.split(row, np.flatnonzero(row == TOKENIZER.eos_id) + 1) for row in rows)
    return [text for row in texts for ids in row if (text := TOKENIZER.decode(ids))]


@pytest.fixture
def fed(monkeypatch):
    """Takes the place of Keras's loop, and holds the batches that it was given."""
    batches = []

    def fit(self, x, *_, **__):
        batches[:] = arrays_of(getattr(x, "py_dataset", x))

    monkeypatch.setattr(keras.Model, "fit", fit)
    monkeypatch.setattr(copying, "_MOST_VERSIONS", 2)  # which is quicker
    monkeypatch.setattr(
        fit_defaults, "greedy_outputs", lambda model, x: list(map(TOKENIZER.decode, x))
    )
    return batches


@pytest.mark.parametrize(
    "data",
    [
        lambda: PAIRS,
        lambda: ks.make_dataset(PAIRS, TOKENIZER, batch_tokens=256),
        lambda: ks.make_dataset(PAIRS, TOKENIZER, batch_tokens=256, pack=True),
        pytest.param(
            lambda: ks.make_dataset(PAIRS, TOKENIZER).map(lambda *each: each).prefetch(2),
            marks=pytest.mark.tensorflow,
        ),
    ],
    ids=["pairs", "dataset", "packed", "derived"],
)
def test_fit_teaches_copying_and_case_and_finds_the_task(fed, data):
    model = new_model()
    model.fit(data())
    sources, manifest = sources_in(fed), manifest_of(model)
    assert len(sources) == len(PAIRS)
    assert any("X1" in x for x in sources) and any("\x02" in x for x in sources)
    assert any(x.islower() for x in sources) and any(x.istitle() for x in sources)
    assert (manifest.defaults.task, manifest.term_style) == ("translate", "annotated")
    assert manifest.folds_capitals


def test_a_dataset_keeps_its_length_and_is_plain_again_for_evaluation(fed):
    dataset = ks.make_dataset(PAIRS, TOKENIZER, batch_tokens=256)
    new_model().fit(dataset)
    assert len(fed) == len(dataset) and len({y.shape for _, y, _ in fed}) <= 4
    assert sorted(sources_in(arrays_of(dataset))) == sorted(source for source, _ in PAIRS)


def test_both_can_be_turned_off_and_a_parallel_decoder_learns_no_copying(fed):
    model = new_model()
    model.fit(ks.make_dataset(PAIRS, TOKENIZER, learn_copying=False, vary_case=False))
    assert sorted(sources_in(fed)) == sorted(source for source, _ in PAIRS)
    assert not manifest_of(model).folds_capitals
    new_model(decoder="parallel").fit(ks.make_dataset(PAIRS, TOKENIZER))
    assert not any("X1" in x or "\x02" in x for x in sources_in(fed))


def test_the_default_optimizer_suits_the_model():
    def chosen(model):
        model.compile()
        return type(model.optimizer).__name__

    assert chosen(new_model(136)) == chosen(new_model(decoder="gru")) == "AveragingAdam"
    assert chosen(model := new_model()) == "AveragingMuon"
    model.length_statistics.observe(np.array([3]), np.array([3]))  # as in a step
    assert chosen(model) == "AveragingAdam"
    settings_of(model).fine_tuning_rate = 1e-4
    assert chosen(model) == "Adam"


def test_only_the_default_warmup_is_shortened_for_a_small_corpus(fed):
    model = new_model(128)
    assert schedule_of(model).warmup_steps == 133
    model.fit(PAIRS[:10])
    assert schedule_of(model).warmup_steps == 50
    model.compile(keras.optimizers.Adam(model.default_schedule()))
    model.fit(PAIRS[:10])
    assert schedule_of(model).warmup_steps == 400


def test_the_moving_average_never_brings_other_weights_back():
    model = new_model()
    model.optimizer.build(model.trainable_variables)
    table = model.target_embedding.table
    before = table.numpy()
    model.optimizer.finalize_variable_values(model.trainable_variables)
    np.testing.assert_array_equal(table, before)
    model.optimizer.iterations.assign(10_000)
    model.fit(PAIRS[:2], verbose=0)
    np.testing.assert_allclose(table, before, atol=1e-3)


def test_an_older_parallel_decoder_keeps_its_sinusoids():
    config = ks.ParallelDecoder().get_config()
    assert config.pop("positions") == "local"
    assert ks.ParallelDecoder.from_config(config).get_config()["positions"] == "sinusoidal"
