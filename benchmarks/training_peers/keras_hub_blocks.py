"""The usual Keras way: KerasHub's blocks, every sentence padded to 40 tokens, default `compile`."""

import keras
import numpy as np
import tensorflow as tf
from keras_hub import layers
from timing import DROPOUT, PAD, SMOOTHING, START, fit, read_job

LENGTH = 40

job = read_job()


def stack(block, ids, *memory):
    x = embedding(ids) * job.hidden_dim**0.5
    x = keras.layers.Dropout(DROPOUT)(x + layers.SinePositionEncoding()(x))
    masks = {"padding_mask": source != PAD}
    if memory:
        masks = {"encoder_padding_mask": source != PAD}
    for _ in range(job.num_layers):
        layer = block(job.intermediate_dim, job.num_heads, dropout=DROPOUT, normalize_first=True)
        x = layer(x, *memory, **masks)
    return keras.layers.LayerNormalization()(x)


def smoothed_crossentropy(target, logits):
    log_probs = keras.ops.log_softmax(logits)
    right = tf.gather(log_probs, tf.cast(target, tf.int32), batch_dims=2)
    return -(1 - SMOOTHING) * right - SMOOTHING * keras.ops.mean(log_probs, axis=-1)


def as_batch(pairs):
    sources, targets = (
        keras.utils.pad_sequences(side, LENGTH, padding="post", truncating="post", value=PAD)
        for side in zip(*pairs, strict=True)
    )
    shifted = np.pad(targets[:, :-1], [(0, 0), (1, 0)], constant_values=START)
    return (sources, shifted), targets, (targets != PAD).astype("float32")


source, shifted = (keras.Input((LENGTH,), dtype="int32") for _ in range(2))
embedding = layers.ReversibleEmbedding(job.vocab_size, job.hidden_dim)
features = stack(layers.TransformerDecoder, shifted, stack(layers.TransformerEncoder, source))
model = keras.Model([source, shifted], embedding(features, reverse=True))
# Ours drops nothing inside attention, so neither does this.
for layer in model._flatten_layers():
    if isinstance(layer, keras.layers.MultiHeadAttention):
        layer._dropout = 0.0
model.compile(keras.optimizers.Adam(1e-4, beta_2=0.98, global_clipnorm=1.0), smoothed_crossentropy)

batches = [as_batch(pairs) for pairs in job.batches]
arrays = tf.nest.map_structure(lambda *each: np.stack(each), *batches)
options = tf.data.Options()
options.autotune.enabled = False
dataset = tf.data.Dataset.from_tensor_slices(arrays).with_options(options)
fit(model, dataset, job, [target for _, target, _ in batches])
