import itertools

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.training.model_choice import upsampling_for
from tests.helpers import EOS, log_softmax, make_half, pad, shake

SOURCES = [[3, 4, 5, 6, 7], [8], [9, 10, 3]]


def make(**options):
    halves = (
        make_half("Encoder", "transformer", 16),
        make_half("Decoder", "parallel", 16, **options),
    )
    return shake(ks.Seq2Seq(*halves, vocab_size=11))


@pytest.fixture(scope="module")
def model():
    return make(upsampling=3)


@pytest.mark.tensorflow
def test_the_output_is_the_best_path_collapsed(model):
    for source, result in zip(SOURCES, model.search(SOURCES, max_length=99), strict=True):
        log_probs = log_softmax(model([np.array([source]), np.array([[EOS]])]))[0]
        assert len(log_probs) == 3 * len(source)
        path = log_probs.argmax(-1)
        if path.max() <= EOS:  # an empty output never wins: the token that costs least is taken
            gains = log_probs[:, EOS + 1 :] - log_probs.max(-1, keepdims=True)
            frame, token = np.unravel_index(gains.argmax(), gains.shape)
            path[frame] = EOS + 1 + token
        ids = [token for token, _ in itertools.groupby(path) if token > EOS]
        assert result.hypotheses[0].ids == ids
        expected = log_probs[np.arange(len(path)), path].sum() / (len(ids) + 1)
        assert result.hypotheses[0].score == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("option", ["beam_size", "n_best", "length_penalty"])
@pytest.mark.tensorflow
def test_options_that_cannot_apply_are_refused_by_name(model, option):
    with pytest.raises(ValueError, match=f"{option}=2 cannot apply"):
        model.generate(SOURCES, **{option: 2})


@pytest.mark.parametrize("glancing", [0.0, 1.0])
def test_only_glancing_in_training_reads_the_target(glancing):
    model = make(glancing=glancing)
    inputs = [[pad(SOURCES[:1]), np.array([[t, t + 1, t + 2, EOS]])] for t in (3, 7)]
    np.testing.assert_array_equal(model(inputs[0]), model(inputs[1]))
    differ = not np.allclose(model(inputs[0], training=True), model(inputs[0]), atol=1e-5)
    assert differ == bool(glancing)


def test_targets_that_cannot_fit_are_counted_and_harmless():
    model = make()
    model.compile()
    targets = pad([[3, EOS], [3, 4, 5, EOS], [4, 4, 4, 4, EOS]])
    logs = model.fit((pad(SOURCES), targets), targets, epochs=2, verbose=0).history
    assert logs["unfit_pairs"] == [2, 2]
    assert all(0 < loss < 20 for loss in logs["loss"])
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_cross_entropy_is_refused(model):
    with pytest.raises(ValueError, match="Leave loss out to get ctc"):
        model.compile(loss="sparse_categorical_crossentropy")


def test_train_takes_the_upsampling_from_the_data():
    def choose(target):
        pairs = [("a", target)]
        tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="char")
        return upsampling_for(pairs, tokenizer)

    assert choose("letter") == 4  # 6 letters, a blank and the end, from 2 tokens
    with pytest.raises(ValueError, match="too many for the parallel decoder"):
        choose("a very long target text")
