"""T5's kind of block in mixed precision."""

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.backend.current import backend
from keras_seq2seq.layers.dropout import Dropout
from tests.basics import slow
from tests.helpers import EOS, one_step, pad, shake, small_transformer

SOURCES = pad([[3, 4, 5, 6], [7], []])
TARGETS = pad([[5, EOS], [6, 7, 8, EOS], []])
T5 = dict(num_layers=2, norm="rms", gated=True, use_bias=False, positions="relative", dropout=1e-9)


def loss_and_gradient(model, sources, targets):
    """The loss is scaled as it would be in training."""
    scaled = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(1.0), initial_scale=1024)
    logs, gradients = one_step(model, (sources, targets), targets, optimizer=scaled)
    flat = np.concatenate([each.ravel()[:10_000] for each in gradients])
    return logs["loss"], flat / np.linalg.norm(flat)


def assert_float16_matches(model, twin, sources=SOURCES, targets=TARGETS):
    expected, direction = loss_and_gradient(model, sources, targets)
    loss, gradient = loss_and_gradient(twin, sources, targets)
    assert loss == pytest.approx(expected, rel=0.01)
    assert gradient @ direction > 0.99
    logits = twin([sources, targets], training=True)
    assert keras.ops.dtype(logits) == "float16" and np.isfinite(np.array(logits)).all()


@pytest.mark.parametrize("set_later", [False, *slow(True)])
def test_sums_beyond_float16_give_the_loss_and_gradients_of_float32(set_later):
    model = shake(small_transformer(stack=T5))
    for half in model.encoder, model.decoder:
        kernel = half.blocks[0].feed_forward.contract.kernel
        kernel.assign(kernel * 100_000)
    twin = small_transformer(stack=T5 | {"dtype": "float32" if set_later else "mixed_float16"})
    twin.set_weights(model.get_weights())
    for layer in twin._flatten_layers() if set_later else ():
        layer.dtype_policy = "mixed_float16"
    assert_float16_matches(model, twin)
    if backend.can_search:
        assert twin.search(SOURCES[:2], max_length=3) == model.search(SOURCES[:2], max_length=3)


@pytest.mark.parametrize(
    ("options", "dtype"),
    [
        ({"dtype": "mixed_float16"}, "float16"),
        ({"dtype": "mixed_bfloat16", "norm": "rms"}, "bfloat16"),
        ({"dtype": "mixed_float16", "norm": "rms"}, "float32"),
    ],
)
def test_only_t5_s_kind_of_block_leaves_float16(options, dtype):
    block = ks.TransformerEncoderBlock(2, 8, normalize_first=True, **options)
    assert block(keras.Input((None, 4))).dtype == dtype
    assert keras.ops.dtype(block(np.ones((1, 2, 4)))) == dtype


@pytest.mark.slow
def test_flan_t5_in_float16():
    try:
        model = ks.from_pretrained("google/flan-t5-small")
    except (OSError, ValueError) as error:
        pytest.skip(f"the checkpoint is out of reach: {error}")
    keras.config.set_dtype_policy("mixed_float16")
    try:
        twin = ks.from_pretrained("google/flan-t5-small")
    finally:
        keras.config.set_dtype_policy("float32")
    for layer in (*model._flatten_layers(), *twin._flatten_layers()):
        if isinstance(layer, Dropout):
            layer.rate = 0.0
    source = model.tokenizer.encode("translate English to German: The house is small.")
    target = model.tokenizer.encode("Das Haus ist klein.", "target")
    assert_float16_matches(model, twin, np.array([source]), np.array([target]))
