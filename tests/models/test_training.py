import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.backend.current import backend
from keras_seq2seq.cli.demo_data import date_pairs
from tests.helpers import EAGER, EOS, arrays_of, log_softmax, pad, shake, small_transformer

SOURCES = pad([[3, 4, 5, 6], [7], [8, 9]])
TARGETS = pad([[5, EOS], [6, 7, 8, 9, EOS], [EOS]])
SMALL = {"num_layers": 1}


def expected_loss(model, source, target, smoothing):
    log_probs = log_softmax(model([source, target]))[target > 0]
    right = log_probs[np.arange(len(log_probs)), target[target > 0]]
    return -((1 - smoothing) * right + smoothing * log_probs.mean(-1)).mean()


def test_default_loss_and_accuracy_are_per_real_token():
    model = shake(small_transformer(stack=SMALL))
    model.compile()
    target = TARGETS.copy()
    target[1, 0] = np.array(model([SOURCES, target]))[1, 0].argmax()  # at least one is right
    accuracy = (np.array(model([SOURCES, target])).argmax(-1) == target)[target > 0].mean()
    assert accuracy > 0
    for extra in (0, 4):
        padded = pad(target, extra=extra)
        logs = model.evaluate((SOURCES, padded), padded, verbose=0, return_dict=True)
        assert logs["loss"] == pytest.approx(expected_loss(model, SOURCES, target, 0.1), rel=1e-4)
        assert logs["token_accuracy"] == pytest.approx(accuracy)


def test_consistency_adds_the_divergence_of_two_passes(tmp_path, monkeypatch):
    model = shake(small_transformer(stack=SMALL))
    model.compile("sgd", consistency=2.5)
    model.save(tmp_path / "model.keras")
    model = ks.load_model(tmp_path / "model.keras")
    first = np.array(model([SOURCES, TARGETS]))
    second = first + np.random.default_rng(0).normal(size=first.shape).astype("float32")
    plain = expected_loss(model, SOURCES, TARGETS, 0.1)
    other = expected_loss(lambda _: second, SOURCES, TARGETS, 0.1)
    p, q = (log_softmax(each)[TARGETS > 0] for each in (first, second))
    divergence = ((np.exp(p) * (p - q)).sum(-1) + (np.exp(q) * (q - p)).sum(-1)).mean() / 2

    monkeypatch.setattr(ks.Seq2Seq, "call", lambda *_, **__: keras.ops.convert_to_tensor(second))
    given = [*map(keras.ops.convert_to_tensor, (SOURCES, TARGETS, first))]
    training, testing = (
        keras.ops.convert_to_numpy(model.compute_loss(given[:2], *given[1:], training=training))
        for training in (True, False)
    )
    assert training == pytest.approx((plain + other) / 2 + 2.5 * divergence, rel=1e-4)
    assert testing == pytest.approx(plain, rel=1e-4)


def test_the_two_passes_of_a_step_have_their_own_dropout():
    def first_loss(consistency):
        keras.utils.set_random_seed(0)
        model = shake(small_transformer(stack=SMALL | {"dropout": 0.5}))
        model.compile("sgd", consistency=consistency, run_eagerly=EAGER)
        return model.train_on_batch((SOURCES, TARGETS), TARGETS)[0]

    assert first_loss(100) > first_loss(1) + 1


@pytest.mark.parametrize("given", [{"consistency": -1}, {"consistency": 1, "loss": "mse"}])
def test_a_consistency_that_cannot_apply_is_refused(given):
    with pytest.raises(ValueError, match="consistency"):
        small_transformer(stack=SMALL).compile(**given)


@pytest.mark.parametrize(
    "loss",
    [
        "sparse_categorical_crossentropy",
        keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0),
    ],
)
def test_stock_losses_and_metrics_skip_padding_with_or_without_weights(loss):
    pairs = date_pairs(6)
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")
    pairs = [(source, target[: 2 + i]) for i, (source, target) in enumerate(pairs)]
    model = small_transformer(tokenizer=tokenizer, stack=SMALL)
    metric = keras.metrics.SparseCategoricalCrossentropy("plain", from_logits=True)
    model.compile("sgd", loss, metrics=[metric])
    dataset = ks.make_dataset(pairs, tokenizer, max_shapes=1)
    (source, target), _, _ = arrays_of(dataset)[0]
    expected = [expected_loss(model, source, target, 0)] * 2
    assert model.evaluate(dataset, verbose=0) == pytest.approx(expected, rel=1e-4)
    assert model.evaluate((source, target), target, verbose=0) == pytest.approx(expected, rel=1e-4)
    assert model.train_on_batch((source, target), target) == pytest.approx(expected, rel=1e-4)


def test_a_loss_that_expects_probabilities_is_refused():
    with pytest.raises(ValueError, match="from_logits=True"):
        small_transformer().compile(loss=keras.losses.SparseCategoricalCrossentropy())


def test_left_padding_and_a_target_shifted_by_hand_are_refused():
    model = small_transformer(stack=SMALL)
    model.compile()
    with pytest.raises(Exception, match="Pad on the right"):
        model.train_on_batch((SOURCES[:, ::-1].copy(), TARGETS), TARGETS)
    with pytest.raises(Exception, match="y must repeat the target"):
        model.train_on_batch((SOURCES, np.roll(TARGETS, 1, axis=1)), TARGETS)


def test_a_batch_that_is_refused_leaves_the_weights():
    model = small_transformer(stack=SMALL)
    model.compile(run_eagerly=EAGER)
    before = model.get_weights()
    with pytest.raises(ValueError, match="A Seq2Seq takes"):
        model.predict(SOURCES, verbose=0)
    np.testing.assert_equal(model.get_weights(), before)


@pytest.mark.slow
@pytest.mark.tensorflow
def test_plain_arrays_teach_copying_and_the_length_limit():
    random = np.random.default_rng(0)
    rows = [random.integers(3, 12, random.integers(1, 6)).tolist() for _ in range(3000)]
    source, target = pad(rows), pad([[*row, *[row[-1]] * 12, EOS] for row in rows])
    stack = {"num_layers": 1, "hidden_dim": 32, "num_heads": 4, "intermediate_dim": 64}
    model = small_transformer(stack=stack, share_bos_eos=True, tie_embeddings=False)
    model.compile()
    model.fit({"source_ids": source, "target_ids": target}, target, epochs=12, verbose=0)
    # A limit that was not learnt, 2 * length + 10, would cut the first of these.
    assert model.generate([[4], [9, 3, 7]]) == [[4] * 13, [9, 3] + [7] * 13]
    ratio, margin = model.length_statistics.rule()
    assert ratio == pytest.approx(1.2 * 16 / 3, rel=0.05)
    assert 14 <= ratio + margin <= 19


def test_tying_saves_two_matrices():
    tied, separate = (small_transformer(tie_embeddings=tie) for tie in (True, False))
    assert separate.count_params() - tied.count_params() == 2 * 12 * 16 + 12


def test_the_schedule_is_the_papers():
    schedule = ks.WarmupSchedule(peak=(512 * 4000) ** -0.5, warmup_steps=4000)
    for step in (1, 1000, 4000, 100_000):
        expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert float(schedule(step - 1)) == pytest.approx(expected, rel=1e-5)


def test_presets_have_the_published_sizes():
    def millions(preset, vocab_size):
        return ks.Seq2Seq.from_preset(preset, vocab_size=vocab_size).count_params() / 1e6

    assert millions("tiny", 10_000) == pytest.approx(2.6, abs=0.05)
    assert millions("base", 37_000) == pytest.approx(65, abs=2.5)


@pytest.mark.slow
def test_mixed_precision_trains_and_generates_in_float32():
    model = small_transformer(stack={**SMALL, "dtype": "mixed_bfloat16", "dropout": 0.1})
    model.compile()
    assert np.isfinite(model.train_on_batch((SOURCES, TARGETS), TARGETS)).all()
    twin = small_transformer(stack=SMALL)
    twin.set_weights(model.get_weights())
    if backend.can_search:
        assert model.search(SOURCES, max_length=4) == twin.search(SOURCES, max_length=4)
    assert keras.ops.dtype(model([SOURCES, TARGETS])) == "bfloat16"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": None}, "Give a tokenizer, or vocab_size"),
        ({"eos_id": 0}, "pad_id and eos_id are both 0"),
        ({"bos_id": 12}, "below vocab_size=12"),
        ({"stack": {"positions": "rotary"}}, "positions must be one of"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        small_transformer(**options)
