"""The methods of `keras.Model`. Each works, or is refused at once with what to do instead."""

import copy
import pickle

import keras
import numpy as np
import pandas
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.errors import Notice
from tests.helpers import (
    EAGER,
    EOS,
    log_softmax,
    make_half,
    pad,
    shake,
    small_transformer,
)

PAIRS = date_pairs(24)
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))
TOKENIZER = ks.Tokenizer.train(PAIRS, source_tokens="char", target_tokens="char")
X = pad([[3, 4, 5], [6]]), pad([[5, EOS], [6, 7, EOS]])


def text_model(rate=0.0):
    model = small_transformer(stack={"num_layers": 1}, tokenizer=TOKENIZER)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(rate), loss, run_eagerly=EAGER)
    return model


def mean_loss(model, pairs):
    sources = pad([TOKENIZER.encode(source) for source, _ in pairs])
    targets = pad([TOKENIZER.encode(target, "target") for _, target in pairs])
    return -log_probs_of_real_tokens(model, sources, targets).mean()


def log_probs_of_real_tokens(model, source, target):
    log_probs = log_softmax(model([source, target]))
    return np.take_along_axis(log_probs, target[..., None], -1)[target > 0]


@pytest.fixture(scope="module")
def still():
    """A model that learns nothing, and its loss. Keras weights the batches' means by their rows."""
    model = shake(text_model())
    batches = [x for x, _, _ in ks.make_dataset(PAIRS, TOKENIZER)]
    losses = [-log_probs_of_real_tokens(model, *map(np.array, x)).mean() for x in batches]
    return model, pytest.approx(np.average(losses, weights=[len(x[0]) for x in batches]), rel=1e-4)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "data",
    [
        (SOURCES, TARGETS),
        (np.array(SOURCES), np.array(TARGETS)),
        (pandas.Series(SOURCES, index=range(9, 33)), pandas.Series(TARGETS)),
        ((SOURCES, TARGETS), TARGETS),
        (PAIRS,),
        (pandas.DataFrame({"target": TARGETS, "source": SOURCES}),),
    ],
    ids=["lists", "arrays", "columns", "as-with-ids", "pairs", "frame"],
)
def test_fit_takes_texts(still, data):
    model, _ = still
    loss = pytest.approx(mean_loss(model, PAIRS), rel=1e-4)  # they are packed into one batch
    assert model.fit(*data, verbose=0).history["loss"] == [loss]


@pytest.mark.tensorflow
def test_fit_takes_tensors_of_strings(still):
    model, _ = still
    loss = pytest.approx(mean_loss(model, PAIRS), rel=1e-4)
    data = (keras.ops.convert_to_tensor(each) for each in (SOURCES, TARGETS))
    assert model.fit(*data, verbose=0).history["loss"] == [loss]


def test_the_other_loops_take_texts(still):
    model, loss = still
    assert model.evaluate(SOURCES, TARGETS, verbose=0)[0] == loss
    at_once = pytest.approx(mean_loss(model, PAIRS), rel=1e-4)
    assert model.test_on_batch(SOURCES, TARGETS)[0] == at_once
    assert model.train_on_batch(SOURCES, TARGETS)[0] == at_once


def test_validation_on_texts(still):
    model, loss = still
    for valid in (SOURCES, TARGETS), (SOURCES, TARGETS, None), list(zip(*PAIRS, strict=True)):
        logs = model.fit(PAIRS[:1], validation_data=valid, class_weight={}, verbose=0).history
        assert logs["val_loss"] == [loss]
    logs = model.fit(SOURCES, TARGETS, validation_split=0.04, verbose=0).history
    assert logs["val_loss"] == [pytest.approx(mean_loss(model, PAIRS[-1:]), rel=1e-4)]


def test_fit_on_texts_learns_in_batches_of_the_size_given():
    model = text_model(0.1)
    before = mean_loss(model, PAIRS)
    model.fit(SOURCES, TARGETS, batch_size=4, verbose=0)
    assert 6 <= int(model.optimizer.iterations) <= 9  # each of four buckets may have a rest
    assert mean_loss(model, PAIRS) < before - 0.1


@pytest.mark.filterwarnings("error::UserWarning")
def test_fit_on_a_dataset_gives_no_warning(still):
    model, loss = still
    assert model.fit(ks.make_dataset(PAIRS, TOKENIZER), verbose=0).history["loss"] == [loss]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit(SOURCES), r"Give the targets too"),
        (lambda m: m.fit([], []), "no data"),
        (lambda m: m.fit("A dog", "Ein Hund"), "even for one pair"),
        (lambda m: m((SOURCES, TARGETS)), r"model.generate\(sources\)"),
        (lambda m: m.fit("train.tsv"), r"fit\(read_pairs\(path\)\)"),
        (lambda m: m.fit(SOURCES, TARGETS[1:]), "24 sources, but 23 targets"),
        (lambda m: m.fit(SOURCES, np.ones(24)), "y must be texts too"),
        (lambda m: m.fit(SOURCES, TARGETS, sample_weight=np.ones(24)), "repeat a pair"),
        (lambda m: m.fit(X, X[1], class_weight={3: 2.0}), "a sample_weight for each token"),
        (lambda m: m.fit(X[0], X[1]), r"fit\(\(source_ids, target_ids\), target_ids\)"),
        (lambda m: m.predict(SOURCES), r"model.generate\(sources\)"),
        (lambda m: m.predict(X[0]), r"model.generate\(sources\)"),
        (lambda m: m.predict_on_batch(PAIRS), r"model.score\(pairs\)"),
        (lambda m: keras.models.clone_model(m), r"copy.deepcopy\(model\)"),
    ],
)
def test_a_refusal_says_what_to_do(still, call, message):
    with pytest.raises(ValueError, match=message):
        call(still[0])


def test_texts_need_a_tokenizer():
    model = small_transformer()
    model.compile()
    with pytest.raises(ValueError, match="no tokenizer"):
        model.fit(SOURCES, TARGETS)


def with_weights_of(model, twin):
    twin.set_weights(model.get_weights())
    return twin


def through_a_state_tree(model, folder):
    twin = type(model).from_config(model.get_config())
    model.compile(), twin.compile()  # Keras asks any model for its optimizer
    state, names = model.get_state_tree(), twin.get_state_tree()
    twin.set_state_tree(keras.tree.pack_sequence_as(names, keras.tree.flatten(state)))
    return twin


def through_a_weights_file(model, folder):
    twin = type(model).from_config(model.get_config())
    model.save_weights(folder / "model.weights.h5")
    twin.load_weights(folder / "model.weights.h5")
    return twin


@pytest.mark.parametrize(
    "copied",
    [
        lambda model, _: copy.deepcopy(model),
        lambda model, _: pickle.loads(pickle.dumps(model)),
        lambda model, _: with_weights_of(model, keras.models.model_from_json(model.to_json())),
        through_a_state_tree,
        through_a_weights_file,
    ],
    ids=["deepcopy", "pickle", "json", "state", "weights"],
)
def test_a_copy_is_a_seq2seq_with_the_same_logits(copied, tmp_path):
    model = shake(small_transformer(stack={"num_layers": 1}, tokenizer=TOKENIZER))
    twin = copied(model, tmp_path)
    assert type(twin) is ks.Seq2Seq and twin.tokenizer.encode("May") == TOKENIZER.encode("May")
    np.testing.assert_array_equal(twin(X), model(X))


def test_an_untied_model_is_cloned_as_a_plain_one():
    model = shake(small_transformer(stack={"num_layers": 1}, tie_embeddings=False))
    with pytest.warns(Notice, match="cannot generate"):
        clone = keras.models.clone_model(model)
    for layer in clone.layers:
        layer.set_weights(model.get_layer(layer.name).get_weights())
    np.testing.assert_allclose(clone(X), model(X), atol=1e-6)


def test_the_methods_that_describe_and_call(still):
    model, lines = still[0], []
    model.summary(expand_nested=True, print_fn=lines.append)
    assert f"Trainable params: {sum(w.numpy().size for w in model.trainable_weights):,}" in lines[0]
    logits = np.array(model(X))
    assert model.compute_output_shape([each.shape for each in X]) == logits.shape
    np.testing.assert_allclose(model.predict(X, verbose=0), logits, atol=1e-5)
    np.testing.assert_allclose(model.predict_on_batch(X), logits, atol=1e-5)
    variables = model.trainable_variables, model.non_trainable_variables
    np.testing.assert_allclose(model.stateless_call(*variables, X)[0], logits, atol=1e-5)


@pytest.mark.tensorflow
def test_keras_s_export_gives_logits_and_points_to_ours(tmp_path):
    import tensorflow as tf

    model = shake(small_transformer(stack={"num_layers": 1}))
    with pytest.warns(Notice, match=r"cannot generate.*export_saved_model.*export_onnx"):
        model.export(tmp_path / "logits", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "logits")
    served = loaded.serve([each.astype("int32") for each in X])
    np.testing.assert_allclose(served, model(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*does not have a `quantize`")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *((mode, "transformer") for mode in ("int8", "int4", "float8")),
        *(("int8", kind) for kind in ("gru", "parallel")),
    ],
)
@pytest.mark.tensorflow
def test_a_quantized_model_generates_and_loads_again(mode, kind, tmp_path):
    halves = make_half("Encoder", "transformer", 16), make_half("Decoder", kind, 16)
    model = shake(ks.Seq2Seq(*halves, vocab_size=12), 0.1)
    model.compile(run_eagerly=EAGER)
    model.train_on_batch(X, X[1])
    exact = np.array(model(X))
    model.generate([[3, 4]], max_length=3)  # the trace of the float weights must not be used again
    model.quantize(mode)
    assert 0 < np.abs(model(X) - exact).mean() < 0.2 * exact.std()
    model.save(tmp_path / "model.keras")
    loaded = ks.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(X), model(X))
    assert len(loaded.optimizer.variables) == len(model.optimizer.variables)
    assert loaded.search([[3, 4]], max_length=3) == model.search([[3, 4]], max_length=3)


def test_lora_goes_on_learning_after_load_weights(tmp_path):
    model = small_transformer(stack={"num_layers": 1})
    model.enable_lora(2)
    model.save_weights(tmp_path / "model.weights.h5")
    model.load_weights(tmp_path / "model.weights.h5")
    model.compile(keras.optimizers.SGD(0.1), run_eagerly=EAGER)
    before = np.array(model(X))
    model.train_on_batch(X, X[1])
    assert np.abs(np.array(model(X)) - before).max() > 1e-4
