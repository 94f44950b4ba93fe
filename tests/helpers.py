"""Small models, and a teacher-forced scorer that shares no code with the search."""

import keras  # imported while tests are collected, so that each test is seeded
import numpy as np

import keras_seq2seq as ks
from keras_seq2seq.backend.current import backend
from keras_seq2seq.models.greedy import GreedyGenerator
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator

PAD, BOS, EOS = 0, 1, 2
ENCODERS = ["transformer", "rnn", "lstm", "gru"]
DECODERS = [*ENCODERS, "parallel"]
EAGER = keras.backend.backend() != "jax"  # whether that is the quicker way to make one step


def small_transformer(vocab_size=12, stack=None, **options):
    size = dict(num_layers=2, hidden_dim=16, num_heads=2, intermediate_dim=24, dropout=0.0)
    size |= stack or {}
    if "tokenizer" not in options:
        options["vocab_size"] = vocab_size
    return ks.Seq2Seq(ks.TransformerEncoder(**size), ks.TransformerDecoder(**size), **options)


def make_half(side, kind, width, layers=1, **options):
    options = {"num_layers": layers, "hidden_dim": width, "dropout": 0.0, **options}
    if kind in ("rnn", "lstm", "gru"):
        return getattr(ks, f"Recurrent{side}")(kind, **options)
    return getattr(ks, kind.title() + side)(num_heads=4, intermediate_dim=2 * width, **options)


def shake(model, scale=0.3):
    """Fresh layers have zero biases and unit gains, which would hide mistakes."""
    random = np.random.default_rng(1)
    for weight in model.trainable_weights:
        weight.assign(weight.numpy() + random.normal(0, scale, weight.shape))
    return model


def pad(rows, value=PAD, extra=0):
    width = max(map(len, rows)) + extra
    return np.array([[*row, *[value] * (width - len(row))] for row in rows])


def log_softmax(logits):
    logits = np.asarray(logits, "float64")
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def gradient(function, value):
    """Of the sum of `function(value)`, by the backend's own differentiation."""
    value = keras.ops.convert_to_tensor(value)
    if keras.backend.backend() == "jax":
        import jax

        return np.array(jax.grad(lambda x: function(x).sum())(value))
    if keras.backend.backend() == "torch":
        function(value.requires_grad_()).sum().backward()
        return value.grad.numpy()
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(value)
        result = function(value)
    return tf.convert_to_tensor(tape.gradient(result, value)).numpy()


def one_step(model, x, y, **options):
    """Returns its logs and each weight's gradient, and leaves the weights as they were."""
    before = [weight.numpy().copy() for weight in model.trainable_weights]
    model.compile(**{"optimizer": keras.optimizers.SGD(1.0), "run_eagerly": EAGER} | options)
    logs = model.train_on_batch(x, y, return_dict=True)
    gradients = []
    for weight, old in zip(model.trainable_weights, before, strict=True):
        gradients.append(old - weight.numpy())
        weight.assign(old)
    return logs, gradients


def arrays_of(dataset):
    """One pass over it."""
    return [keras.tree.map_structure(np.array, batch) for batch in dataset]


def greedy_texts(model, sources):
    """On any backend."""
    generator = model if backend.can_search else GreedyGenerator(model)
    return [each.hypotheses[0].text for each in generator.search(sources, beam_size=1)]


def token_log_probs(model, source, targets, pad_id=PAD):
    """For each target, the log-probability of each of its tokens in one full pass."""
    sources = np.array([source] * len(targets))
    log_probs = log_softmax(model([sources, pad(targets, pad_id)]))
    return [row[np.arange(len(t)), t] for row, t in zip(log_probs, targets, strict=True)]


def assert_search_matches_full_pass(model, sources, pad_id=PAD, eos_id=EOS, max_length=6):
    results = model.search(sources, beam_size=3, n_best=3, max_length=max_length)
    for source, result in zip(sources, results, strict=True):
        assert len({tuple(each.ids) for each in result.hypotheses}) == 3
        targets = [[*each.ids, eos_id][:max_length] for each in result.hypotheses]
        expected = token_log_probs(model, source, targets, pad_id)
        for each, log_probs in zip(result.hypotheses, expected, strict=True):
            np.testing.assert_allclose(each.token_scores, log_probs[: len(each.ids)], atol=2e-4)
            np.testing.assert_allclose(each.score, log_probs.mean(), atol=2e-4)


def assert_exports_agree(model, sources, folder, text=False, **options):
    from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator

    ks.export_onnx(model, folder / "model.onnx", text=False)
    ks.export_saved_model(model, folder / "saved_model", text=text)
    exports = OnnxFileGenerator(folder / "model.onnx"), SavedModelGenerator(folder / "saved_model")
    expected = model.search(sources, **options)
    for exported in exports:
        for want, have in zip(expected, exported.search(sources, **options), strict=True):
            assert have.status == want.status
            assert [h.ids for h in have.hypotheses] == [h.ids for h in want.hypotheses]
            assert [h.text for h in have.hypotheses] == [h.text for h in want.hypotheses]
            assert abs(have.hypotheses[0].score - want.hypotheses[0].score) < 1e-3
    return exports
