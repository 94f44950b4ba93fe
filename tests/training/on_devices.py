"""Trains with plain `fit`, on one device and under a strategy, and prints the differences."""

import json
import os
import sys

import keras
import numpy as np
import tensorflow as tf

import keras_seq2seq as ks
from keras_seq2seq.backend.keras_muon import LeanMuon
from tests.helpers import small_transformer

if "TF_CONFIG" in os.environ:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
else:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

# Batches of 5, 4 and 1 rows, whose shards have unequal numbers of rows and of tokens.
pairs = [("ab" * n, "ba" * n) for n in [1, 1, 2, 2, 3, 6, 7, 8, 9, 30]]
tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")
rows = [len(y) for _, y, _ in ks.make_dataset(pairs, tokenizer, batch_tokens=80)]
assert sorted(rows) == [1, 4, 5]
if "stream" in sys.argv:  # subwords, which go through tensorflow-text
    tokenizer = ks.Tokenizer.train(pairs, 273)


def train(strategy, accumulate):
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = small_transformer(tokenizer=tokenizer, stack={"num_layers": 1})
        options = dict(global_clipnorm=0.5, weight_decay=0.1, momentum=0.5, use_ema=True)
        optimizer = keras.optimizers.SGD(0.2, gradient_accumulation_steps=accumulate, **options)
        if "muon" in sys.argv:  # an epsilon like this keeps Adam from magnifying rounding errors
            optimizer = LeanMuon(
                0.02, epsilon=0.01, gradient_accumulation_steps=accumulate, weight_decay=0.1
            )
        model.compile(optimizer)
    start = np.concatenate([each.numpy().ravel() for each in model.trainable_weights])
    dataset = ks.make_dataset(pairs, tokenizer, batch_tokens=80, pack="packed" in sys.argv)
    if "stream" in sys.argv:
        texts = tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*pairs, strict=True))))
        dataset = ks.stream_dataset(texts, tokenizer, batch_tokens=80)
    loss = model.fit(dataset, epochs=2, shuffle=False, verbose=0).history["loss"]
    weights = np.concatenate([each.numpy().ravel() for each in model.trainable_weights])
    assert np.abs(weights - start).max() > 0.01
    return weights, np.array(loss), model.length_statistics.counts.numpy()


accumulate = int(sys.argv[1]) or None
one, two = train(tf.distribute.get_strategy(), accumulate), train(strategy, accumulate)
print(json.dumps([float(np.abs(a - b).max()) for a, b in zip(one, two, strict=True)]))
