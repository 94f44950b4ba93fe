"""Batches as a `tf.data.Dataset`, ready for `model.fit`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import tensorflow as tf

from keras_seq2seq.data.batches import Batch, Batches
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.tokenizer import Tokenizer


def make_dataset(
    pairs: Iterable[Any],
    tokenizer: Tokenizer,
    *,
    batch_tokens: int = 2048,
    shuffle: bool = True,
    seed: int = 0,
    start_step: int = 0,
    max_shapes: int = 4,
    max_length: int = 1024,
) -> tf.data.Dataset:
    """Returns batches of ((source, target), target, token weights). `len` gives an epoch's steps.

    The batches form one endless sequence, reshuffled each epoch. Each full pass over the dataset
    yields its next `len(dataset)` batches.

    Args:
        pairs: (source, target) pairs. A source is a text or an array of [length, features].
        tokenizer: The model's tokenizer.
        batch_tokens: The most positions, padding included, on the longer side of a batch.
        shuffle: False gives the same batches in every epoch.
        seed: Decides the order.
        start_step: The number of the first batch.
        max_shapes: The most batch shapes. More shapes mean less padding and more XLA compiling.
        max_length: Pairs with more tokens on a side are skipped, with a notice.
    """
    if start_step < 0:
        raise InputError(f"start_step cannot be negative; got {start_step}.")
    batches = Batches(
        pairs,
        tokenizer,
        batch_tokens=batch_tokens,
        max_shapes=max_shapes,
        max_length=max_length,
        shuffle=shuffle,
        seed=seed,
    )
    steps = batches.steps_per_epoch
    position = start_step

    def one_pass() -> Iterator[Batch]:
        nonlocal position
        for count, batch in enumerate(islice(batches.starting_at(position), steps), start=1):
            if count == steps:  # before the yield, since `fit` asks for nothing after it
                position += steps
            yield batch

    source = [tf.TensorSpec(shape, dtype) for shape, dtype in batches.sources.inputs.values()]
    target = tf.TensorSpec([None, None], tf.int64)
    signature = ((*source, target), target, tf.TensorSpec([None, None], tf.float32))
    dataset = tf.data.Dataset.from_generator(one_pass, output_signature=signature)
    options = tf.data.Options()
    options.autotune.enabled = False  # its thread can keep `fit` waiting for 30 s at the end
    return dataset.apply(tf.data.experimental.assert_cardinality(steps)).with_options(options)
