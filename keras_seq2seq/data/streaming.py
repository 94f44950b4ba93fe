"""Tokenizing and bucketing inside `tf.data`, for pairs that are too many to read beforehand."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import tensorflow as tf

from keras_seq2seq.backend.on_tensorflow import for_fit
from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.data.batches import BATCH_TOKENS
from keras_seq2seq.data.dataset import ORIGINS
from keras_seq2seq.data.encoded import SAMPLE, EncodedPairs, LengthLimits
from keras_seq2seq.errors import InputError, check_positive, notify
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.piece_schema import BPE, Model
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text_graph.arrays import Ranges
from keras_seq2seq.text_graph.characters import lowered
from keras_seq2seq.text_graph.stream import Stream
from keras_seq2seq.text_graph.tokenizer import encode_bare

_CHUNK = 256  # pairs that are tokenized at once
_WIDTHS = [2**n for n in range(4, 25)]
_as_written = tf.autograph.experimental.do_not_convert  # converting takes seconds


def stream_dataset(
    dataset: tf.data.Dataset,
    tokenizer: Tokenizer,
    *,
    batch_tokens: int = BATCH_TOKENS,
    max_source_length: int = 1024,
    max_target_length: int = 1024,
    too_long: str = "skip",
) -> tf.data.Dataset:
    """Turns a `tf.data` dataset of string pairs into batches like those of `make_dataset`.

    It works in the graph as `fit` reads, so the dataset may be endless. Shuffle it beforehand.

    >>> import tensorflow as tf
    >>> import keras_seq2seq as ks
    >>> sources, targets = ["dog", "cat"], ["Hund", "Katze"]
    >>> tokenizer = ks.Tokenizer.train(zip(sources, targets))
    >>> pairs = tf.data.Dataset.from_tensor_slices((sources, targets)).repeat()
    >>> (source, target), y, weights = next(iter(ks.stream_dataset(pairs, tokenizer)))
    >>> tuple(source.shape), tokenizer.decode(y[1])
    ((128, 16), 'Katze')

    Args:
        dataset: Each element is a tuple of two UTF-8 strings, the source and the target.
        tokenizer: The model's tokenizer.
        batch_tokens, max_source_length, max_target_length, too_long: As for `make_dataset`.
    """
    spec, text = getattr(dataset, "element_spec", type(dataset)), tf.TensorSpec([], tf.string)
    if not (isinstance(spec, tuple) and len(spec) == 2 and all(map(text.is_compatible_with, spec))):
        raise InputError(
            f"stream_dataset takes a tf.data.Dataset of (source, target) strings; got {spec}. Map "
            "each element to such a tuple, and do not batch them."
        )
    check_positive(batch_tokens=batch_tokens)
    limits = LengthLimits(max_source_length, max_target_length, too_long)
    most, pad_id = [max_source_length, max_target_length], tokenizer.pad_id
    encoders = list(map(_encoder, sides_of(tokenizer).both, most))

    @_as_written
    def encode(*texts: Tensor) -> tuple[Tensor, ...]:
        ids, fits = zip(*(f(x) for f, x in zip(encoders, texts, strict=True)), strict=True)
        kept = _kept(fits[0] & fits[1], texts[0], too_long)
        source, target = (tf.ragged.boolean_mask(each, kept) for each in ids)
        return _bucket(source, target), source.to_tensor(pad_id), target.to_tensor(pad_id)

    def shape_of(bucket: Tensor) -> tuple[Tensor, Tensor]:
        widths = tf.minimum(
            tf.gather(_WIDTHS, [bucket // len(_WIDTHS), bucket % len(_WIDTHS)]), most
        )
        return tf.maximum(batch_tokens // tf.reduce_max(widths), 1), widths

    @_as_written
    def fill(bucket: Tensor, *sides: Tensor) -> tuple[Tensor, ...]:
        rows, widths = shape_of(bucket[0])
        source, target = (_padded(ids, [rows, widths[i]], pad_id) for i, ids in enumerate(sides))
        real = tf.cast(target != pad_id, tf.float32)
        return (source, target), target, real / tf.reduce_mean(real)

    @_as_written
    def rows(bucket: Tensor) -> Tensor:
        return tf.cast(shape_of(bucket)[0], tf.int64)

    @_as_written
    def batch(bucket: Tensor, pairs: tf.data.Dataset) -> tf.data.Dataset:
        return pairs.padded_batch(rows(bucket), padding_values=tf.cast(pad_id, tf.int64))

    encoded = dataset.batch(_CHUNK).map(encode).unbatch()
    batches = encoded.group_by_window(
        _as_written(lambda bucket, *_: bucket), batch, window_size_func=rows
    )
    batches = for_fit(batches.map(fill).prefetch(2))
    ORIGINS[batches] = lambda: EncodedPairs(placed_pairs(dataset.take(SAMPLE)), tokenizer, limits)
    return batches


def _encoder(side: Side, most: int) -> Callable[[Tensor], tuple[tf.RaggedTensor, Tensor]]:
    """From texts to their ids, cut to that length, and whether each is whole."""
    vocabulary: Any = side.vocabulary
    pieces = None
    # Between equally good cuts of a unigram model, tensorflow-text chooses otherwise than Python.
    is_plain = type(vocabulary) is SubwordVocabulary and find_spec("tensorflow_text")
    if is_plain and Model.FromString(vocabulary.model).trainer_spec.model_type == BPE:
        import tensorflow_text

        pieces = tensorflow_text.SentencepieceTokenizer(vocabulary.model)
    room = max(most - len(side.prefix_ids) - len(side.suffix_ids), 0)

    def encode(texts: Tensor) -> tuple[tf.RaggedTensor, Tensor]:
        mended = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        broken = mended[mended != texts]
        tf.debugging.Assert(tf.size(broken) == 0, ["A text is not UTF-8:", broken])
        if pieces is None:
            ids = _on_stream(partial(encode_bare, side), texts)
        else:
            if side.lowercase:  # by Python's tables, which are not those of `tf.strings.lower`
                texts = tf.strings.unicode_encode(_on_stream(lowered, texts), "UTF-8")
            ids = pieces.tokenize(texts)
            ids = tf.where(ids < len(vocabulary), ids, vocabulary.unknown_id)
        prefix, suffix = (
            tf.tile(tf.constant([each], tf.int32), [tf.size(texts), 1])
            for each in (side.prefix_ids, side.suffix_ids)
        )
        framed = tf.concat([prefix, ids[:, :room], suffix], axis=1)
        return tf.cast(framed, tf.int64), ids.row_lengths() <= room

    return encode


def _on_stream(step: Callable[[Stream], Stream], texts: Tensor) -> tf.RaggedTensor:
    """A step of the text graph, which has every kind of vocabulary."""
    codes = tf.strings.unicode_decode(texts, "UTF-8").with_row_splits_dtype(tf.int32)
    done = step(Stream.of(Ranges(codes.values, codes.row_starts(), codes.row_lengths())))
    return tf.RaggedTensor.from_row_lengths(
        done.symbols[~done.is_end], tf.cast(done.ranges.lengths, tf.int64)
    )


def _kept(fits: Tensor, sources: Tensor, too_long: str) -> Tensor:
    if too_long == "refuse":
        message = "A pair is over max_source_length or max_target_length. Its source is"
        tf.debugging.Assert(tf.reduce_all(fits), [message, sources[~fits]])
    else:
        verb = "skipped" if too_long == "skip" else "truncated"
        say = partial(notify, f"Pairs over max_source_length or max_target_length are {verb}.")
        tf.cond(tf.reduce_all(fits), tf.no_op, lambda: tf.group(tf.numpy_function(say, [], [])))
    return fits | (too_long == "truncate")


def _bucket(*sides: tf.RaggedTensor) -> Tensor:
    """Numbers the two widths. Neighbouring ones both become the larger, which spares shapes."""
    source, target = (
        tf.searchsorted(tf.constant(_WIDTHS, tf.int64), ids.row_lengths(), out_type=tf.int64)
        for ids in sides
    )
    both = tf.maximum(source, target) * (len(_WIDTHS) + 1)
    return tf.where(tf.abs(source - target) <= 1, both, source * len(_WIDTHS) + target)


def _padded(ids: Tensor, shape: list[Tensor], pad_id: int) -> Tensor:
    ids = ids[:, : shape[1]]  # its chunk may have been wider
    return tf.pad(ids, [[0, shape[i] - tf.shape(ids)[i]] for i in (0, 1)], constant_values=pad_id)
