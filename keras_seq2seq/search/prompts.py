"""Swapping a call's languages and prefix for the tokenizer's own, inside the graph."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.runtime.prompts import MAX_PREFIX_TOKENS, prefix_start
from keras_seq2seq.search.ops import branch, count, gather_each, may_be_given, not_empty
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of


class Language(NamedTuple):
    token: Tensor  # its id, or -1 if none is asked for
    valid: Tensor  # False for a name that the model lacks


def language_of(name: Tensor, ids_by_name: Mapping[str, int]) -> Language:
    """As `find_language`. Takes UTF-8 bytes, in any letter case, perhaps with zeros after them."""
    names = [each.encode() for each in ids_by_name]
    width = max(map(len, names)) + 4  # with a region, and a zero that a longer name lacks
    table = np.array([list(each.ljust(width, b"\0")) for each in names], np.int32)
    given = tf.concat([tf.cast(name, tf.int32), tf.zeros([width + 1], tf.int32)], 0)
    given = tf.where((given >= ord("A")) & (given <= ord("Z")), given + 32, given)
    given = tf.where(tf.equal(given, ord("-")), ord("_"), given)
    length, places = count(given[None] > 0)[0], tf.range(width)
    given, following = given[:width], given[1 : width + 1]
    region = tf.where((following >= ord("0")) & (following <= ord("9")), 3, 2)
    before_region = tf.equal(given, ord("_")) & tf.equal(places + 1 + region, length)
    end = tf.reduce_min(tf.where(before_region, places + 1, width))

    def find(name: Tensor) -> Tensor:
        same = tf.equal(count(tf.not_equal(table, name[None])), 0)
        return tf.reduce_max(tf.where(same, list(ids_by_name.values()), -2))

    token = find(given)
    token = tf.where(token > -2, token, find(tf.where(places < end, given, 0)))
    token = tf.where(length < width, tf.maximum(token, -1), -1)
    return Language(token, (token >= 0) | tf.equal(length, 0))


def forced_tokens(
    inputs: Mapping[str, Tensor], tokenizer: Tokenizer | None
) -> tuple[list[Tensor], Tensor]:
    """The tokens that start every output, and whether the language among them is known."""
    ids = list(sides_of(tokenizer).target.prefix_ids) if tokenizer else []
    if not (tokenizer and "target_language" in inputs and Languages.of(tokenizer).forced):
        return ids, True
    token, valid = language_of(inputs["target_language"], Languages.of(tokenizer).ids_by_name)
    return [tf.where(token >= 0, token, ids[0]), *ids[1:]], valid


def reframed(
    ids: Tensor, inputs: Mapping[str, Tensor], tokenizer: Tokenizer
) -> tuple[Tensor, Tensor]:
    """Takes [batch, length] sources. Also returns for which of them the inputs were valid."""
    own, start = sides_of(tokenizer).source.prefix_ids, prefix_start(tokenizer)
    places, valid, prefix = tf.fill(tf.shape(ids)[:1], start), True, inputs["source_prefix_ids"]
    if languages := Languages.of(tokenizer):
        name = inputs["source_language" if languages.forced else "target_language"]
        token, valid = language_of(name, languages.ids_by_name)
        ids, added = _with_tag(ids, token, languages, len(own), tokenizer.pad_id)
        places += added
    ids, fine = branch(
        may_be_given(inputs, "source_prefix_ids"),
        lambda: _with_prefix(ids, places, own[start:], prefix, tokenizer),
        lambda: (ids, tf.fill(tf.shape(places), True)),
    )
    if languages and not languages.forced:  # a tag there would follow the one that counts
        first = not_empty(prefix, tokenizer.pad_id, axes=2)
        first = tf.cast(first[:, : len(languages.before_tag) + 1], tf.int32)
        valid &= tf.equal(count(count(_is_tag(first, languages)) > 0), 0)
    return ids, fine & valid


def names_a_language(ids: Tensor, inputs: Mapping[str, Tensor], tokenizer: Tokenizer) -> Tensor:
    """For which of the reframed sources the model is told a target language."""
    languages = Languages.of(tokenizer)
    if languages.forced:
        return language_of(inputs["target_language"], languages.ids_by_name).token >= 0
    framed = len(sides_of(tokenizer).source.prefix_ids) + len(languages.before_tag) + 1
    return count(_is_tag(ids[:, :framed], languages)) > 0


def _is_tag(ids: Tensor, languages: Languages) -> Tensor:
    return count(tf.equal(ids[:, :, None], languages.ids)) > 0


def with_typed_tag(ids: Tensor, tokenizer: Tokenizer) -> Tensor:
    """As `Languages.with_typed_tag`."""
    languages, pad_id = Languages.of(tokenizer), tokenizer.pad_id
    if languages.forced or not languages.target:
        return ids
    start = len(sides_of(tokenizer).source.prefix_ids)
    length = len(languages.before_tag) + 1
    ids = tf.pad(ids, [[0, 0], [0, start + length]], constant_values=pad_id)
    frame, typed = ids[:, :start], ids[:, start + length - 1 : start + length]
    replaced = _is_tag(frame, languages) & _is_tag(typed, languages)
    ids = tf.concat([tf.where(replaced, typed, frame), ids[:, start:]], 1)
    removed = tf.where(count(replaced) > 0, length, 0)
    nothing = tf.zeros_like(removed)
    return _spliced(ids, nothing + start, removed, typed, nothing, pad_id)


def _with_tag(
    ids: Tensor, token: Tensor, languages: Languages, framed: int, pad_id: int
) -> tuple[Tensor, Tensor]:
    """Replaces the tag in a row's frame or at the start of its text, or else puts one first."""
    tag = tf.concat([tf.constant(languages.before_tag, tf.int32), [token]], 0)
    near = ids[:, : framed + len(languages.before_tag) + 1]
    is_tag = _is_tag(near, languages)
    ids = tf.concat([tf.where(is_tag & (token >= 0), token, near), ids[:, tf.shape(near)[1] :]], 1)
    added = tf.where((token >= 0) & tf.equal(count(is_tag), 0), tf.size(tag), 0)
    tags, zeros = tf.tile(tag[None], [tf.shape(ids)[0], 1]), tf.zeros_like(added)
    return _spliced(ids, zeros, zeros, tags, added, pad_id), added


def _with_prefix(
    ids: Tensor, places: Tensor, own: tuple[int, ...], given: Tensor, tokenizer: Tokenizer
) -> tuple[Tensor, Tensor]:
    """`given` has a row for each source, one for all, or none. `own` goes, where it stands."""
    pad_id, batch, rows = tokenizer.pad_id, tf.shape(ids)[0], tf.shape(given)[0]
    given = not_empty(given, pad_id, axes=2)[:, : MAX_PREFIX_TOKENS + 1]
    given = tf.gather(given, tf.minimum(tf.range(batch), tf.shape(given)[0] - 1))
    known = (given >= 0) & (given < tokenizer.source_vocab_size)
    given = tf.where(known, tf.cast(given, tf.int32), pad_id)
    lengths = count(given != pad_id)
    valid = tf.equal(count(~known), 0) & (lengths <= MAX_PREFIX_TOKENS)
    valid &= tf.equal(rows, batch) | (rows <= 1)

    removed = tf.zeros_like(lengths)
    if own:
        at = tf.minimum(places[:, None] + tf.range(len(own)), tf.shape(ids)[1] - 1)
        has_own = tf.equal(count(gather_each(ids, at) != own), 0)
        removed = tf.where(has_own & (lengths > 0), len(own), 0)
    lengths = tf.where(tf.equal(given[:, 0], tokenizer.eos_id), 0, lengths)
    return _spliced(ids, places, removed, given, lengths, pad_id), valid


def _spliced(
    ids: Tensor, places: Tensor, removed: Tensor, new: Tensor, added: Tensor, pad_id: int
) -> Tensor:
    """At each row's place, puts the first `added` of its `new` ids for `removed` of its own."""
    width = tf.shape(ids)[1]
    places, removed, added = places[:, None], removed[:, None], added[:, None]
    column = tf.range(width + tf.reduce_max(added))[None]
    later = tf.minimum(column - added + removed, width)
    picks = tf.where(column < places + added, width + 1 + column - places, later)
    picks = tf.where(column < places, tf.minimum(column, width), picks)
    padding = tf.fill([tf.shape(ids)[0], 1], pad_id)
    return gather_each(tf.concat([ids, padding, new], 1), picks)
