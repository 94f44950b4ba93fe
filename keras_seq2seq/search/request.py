"""From a graph's optional inputs to a `Request` that is safe to search, flagging what is not."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.runtime import options as table
from keras_seq2seq.runtime.manifest import ARRAY_INPUTS, LengthRule, Manifest
from keras_seq2seq.runtime.options import Number, SearchSwitch
from keras_seq2seq.runtime.sources.base import CheckedSources
from keras_seq2seq.search.contract import Request
from keras_seq2seq.search.ops import branch, count, may_be_given, not_empty
from keras_seq2seq.search.prompts import forced_tokens
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import continues_a_word
from keras_seq2seq.text.stand_ins import ConstraintKind
from keras_seq2seq.text.tokenizer import sides_of

_LONGEST_TAG = 2  # tokens, with the space before it


class _AskedTokens(NamedTuple):
    """Those that an output must not have, must start with or must hold, as in a `Request`."""

    suppress_ids: Tensor
    prefix_ids: Tensor
    constraint_ids: Tensor
    constraint_kinds: Tensor
    required: Tensor  # [batch], the tokens in a row's constraints
    valid: Tensor  # [batch]


def make_request(
    inputs: Mapping[str, Tensor], sources: CheckedSources, manifest: Manifest, rule: LengthRule
) -> tuple[Request, Tensor]:
    """Also returns which rows are valid. The numbers in `rule` may be tensors."""
    options, valid = check_options(inputs, manifest)
    batch, pad_id = tf.size(sources.valid), manifest.pad_id
    first_ids, known_language = forced_tokens(inputs, manifest.tokenizer)

    asked = _asked_tokens(inputs, batch, manifest)
    prefixes, required = asked.prefix_ids, asked.required
    valid &= sources.valid & known_language & asked.valid
    seeds = inputs.get("row_seeds", tf.zeros([0], tf.int64))
    seeds = tf.concat([seeds, tf.cast(tf.range(batch), tf.int64)], 0)[:batch]
    valid &= (seeds >= 0) & (seeds < 2**31)

    forced = count(prefixes != pad_id) + required
    limits = _length_limits(manifest, rule, options, sources.lengths, forced)
    beams = options.beam_size + required
    valid &= beams * limits <= tf.minimum(table.MAX_ROW_WORK, table.MAX_BATCH_WORK // batch)

    def affordable(beams: Tensor) -> Tensor:
        each = memory_of(manifest, options, sources.extents, beams, limits)
        return each * tf.cast(batch, tf.float32) <= options.max_memory

    valid &= affordable(beams)
    valid &= affordable(tf.reduce_max(tf.where(valid, beams, 1)))  # all pay for the widest

    # A blank source is searched only to score a whole target.
    wanted = valid & (~sources.blank | (count(tf.equal(prefixes, manifest.eos_id)) > 0))
    *before, after = (tf.fill([batch, 1], token) for token in (*first_ids, pad_id))
    unknown_id = (
        sides_of(manifest.tokenizer).target.vocabulary.unknown_id if manifest.tokenizer else pad_id
    )
    request = Request(
        wanted=wanted,
        max_lengths=limits + len(first_ids),
        beam_sizes=options.beam_size + tf.where(wanted, required, 0),
        options=options,
        suppress_ids=tf.concat(
            [asked.suppress_ids, [tf.where(options.allow_unknown, pad_id, unknown_id)]], 0
        ),
        prefix_ids=tf.concat([*before, prefixes, after], 1),
        constraint_ids=tf.where(wanted[:, None, None], asked.constraint_ids, pad_id),
        row_seeds=tf.where(valid, seeds, tf.constant(0, tf.int64)),
        forced_length=len(first_ids),
        continuing=_continuing_tokens(manifest),
        visible=_visible_tokens(manifest),
        constraint_kinds=tf.where(wanted[:, None], asked.constraint_kinds, 0),
        roles=manifest.rewriter.stand_ins.roles if manifest.tokenizer else None,
        unknown_id=unknown_id if manifest.tokenizer else -1,
    )
    return request, valid


def _asked_tokens(inputs: Mapping[str, Tensor], batch: Tensor, manifest: Manifest) -> _AskedTokens:
    """Most calls ask for none, and skip the checks."""
    pad_id, names = manifest.pad_id, _AskedTokens._fields[:4]
    given = [inputs.get(name, tf.zeros([0] * ARRAY_INPUTS[name], tf.int64)) for name in names]

    def checked(suppressed: Tensor, prefixes: Tensor, terms: Tensor, kinds: Tensor) -> _AskedTokens:
        suppressed, few = check_ids(suppressed[None], [table.MAX_SUPPRESSED], manifest)
        prefixes, short = _check_rows(prefixes, batch, [manifest.max_target_length], manifest)
        terms, fine = _check_rows(terms, batch, [table.MAX_TERMS, table.MAX_TERM_TOKENS], manifest)
        kinds, known = _check_kinds(kinds, tf.shape(terms)[:2])
        required = count(tf.reshape(terms != pad_id, [batch, -1]))
        valid = few[0] & short & fine & known & (required <= table.MAX_TERM_TOKENS)
        return _AskedTokens(suppressed[0], prefixes, terms, kinds, required, valid)

    def none() -> _AskedTokens:
        zeros, padding = tf.zeros([batch], tf.int32), tf.fill([batch, 1], pad_id)
        ids = tf.constant([pad_id]), padding, tf.expand_dims(padding, 2)
        return _AskedTokens(*ids, tf.expand_dims(zeros, 1), zeros, tf.fill([batch], True))

    return branch(may_be_given(inputs, *names), lambda: checked(*given), none)


def rows_that_fit(
    rows: Mapping[str, Tensor], optional: Mapping[str, Tensor], manifest: Manifest
) -> dict[str, Tensor]:
    """The first of some rows of ids: as many as can be searched at once, and at least one."""
    options, _ = check_options(optional, manifest)
    batch, source = tf.unstack(tf.shape(rows["source_ids"]))
    source += tf.shape(rows["source_prefix_ids"])[1]
    source += _LONGEST_TAG if "target_language" in optional else 0
    required = forced = tf.constant(0)
    if "constraint_ids" in rows:
        terms = not_empty(rows["constraint_ids"], manifest.pad_id, axes=3)
        required = tf.reduce_max(count(tf.reshape(terms != manifest.pad_id, [batch, -1])))
        forced = required + (tf.shape(rows["prefix_ids"])[1] if "prefix_ids" in rows else 0)
    limit = _length_limits(manifest, manifest.length_rule, options, source, forced)
    each = memory_of(manifest, options, source, options.beam_size + required, limit)
    most = tf.cast(options.max_memory / (each * table.MEMORY_ROUNDING), tf.int32)
    return {name: values[: tf.maximum(most, 1)] for name, values in rows.items()}


def _length_limits(
    manifest: Manifest, rule: LengthRule, options: SimpleNamespace, source: Tensor, forced: Tensor
) -> Tensor:
    learnt = tf.cast(tf.math.ceil(rule.ratio * tf.cast(source, tf.float32)), tf.int32) + forced
    limits = tf.maximum(learnt, options.min_length) + rule.margin
    limits = tf.where(options.max_length > 0, options.max_length, limits)
    return tf.minimum(limits, manifest.max_target_length)


def memory_of(manifest: Manifest, options: SimpleNamespace, *sizes: Tensor) -> Tensor:
    source, beam, output, sampled = (tf.cast(x, tf.float32) for x in (*sizes, options.sampling))
    return manifest.footprint.gib(source, beam, output, sampled, tf.maximum)


def check_options(
    inputs: Mapping[str, Tensor], manifest: Manifest
) -> tuple[SimpleNamespace, Tensor]:
    """Returns each option, at its default if it is out of range, and whether all were in range."""
    options, valid = SimpleNamespace(), tf.constant(True)
    for name, option in table.options_of_kind(Number).items():
        dtype = tf.int32 if option.whole else tf.float32
        default = tf.constant(getattr(manifest.defaults, name), dtype)
        given = inputs.get(name, default)
        in_range = (given >= option.low) & (given <= option.high)
        if not option.whole:  # ONNX has no "at least" that is false for NaN
            in_range &= tf.equal(given, given)
        setattr(options, name, tf.where(in_range, tf.cast(given, dtype), default))
        valid &= in_range
    for name in table.options_of_kind(SearchSwitch):
        setattr(options, name, inputs.get(name, getattr(manifest.defaults, name)))
    options.sampling = tf.constant(manifest.defaults.sampling)
    if "temperature" in inputs:
        options.sampling = (options.temperature > 0) | (options.top_k > 0) | (options.top_p < 1)
    options.beam_size = tf.where(options.sampling, options.n_best, options.beam_size)
    # Up to twice the beam can finish, which leaves a choice when some spell the same text.
    enough = options.n_best <= 2 * options.beam_size
    options.n_best = tf.where(enough, options.n_best, 1)
    return options, valid & enough


def _check_rows(
    ids: Tensor, batch: Tensor, limits: list[int], manifest: Manifest
) -> tuple[Tensor, Tensor]:
    """Takes a row for each source, one row for all of them, or none."""
    rows = tf.shape(ids)[0]
    ids, fine = check_ids(ids, limits, manifest)
    index = tf.minimum(tf.range(batch), tf.shape(ids)[0] - 1)
    fine = tf.gather(tf.cast(fine, tf.int32), index) > 0
    return tf.gather(ids, index), fine & (tf.equal(rows, batch) | (rows <= 1))


def _check_kinds(kinds: Tensor, shape: Tensor) -> tuple[Tensor, Tensor]:
    """Makes them [batch, terms]. A term for which none is given is a plain one."""
    missing = tf.maximum(shape - tf.shape(kinds), 0)
    kinds = tf.pad(kinds, tf.stack([[0, 0], missing], 1))[: shape[0], : shape[1]]
    known = (kinds >= 0) & (kinds <= int(max(ConstraintKind)))
    return tf.where(known, tf.cast(kinds, tf.int32), 0), count(~known) == 0


def check_ids(ids: Tensor, limits: list[int], manifest: Manifest) -> tuple[Tensor, Tensor]:
    """Returns ids within the vocabulary and `limits`, and the rows that lost nothing by that."""
    ids = not_empty(ids, manifest.pad_id, axes=ids.shape.rank)
    rows = tf.shape(ids)[0]
    kept = ids[(slice(None), *map(slice, limits))]
    known = (kept >= 0) & (kept < manifest.vocab_size)
    kept = tf.where(known, tf.cast(kept, tf.int32), manifest.pad_id)
    before, after = (count(tf.reshape(x != manifest.pad_id, [rows, -1])) for x in (ids, kept))
    return kept, tf.equal(before, after)


def _continuing_tokens(manifest: Manifest) -> np.ndarray:
    if manifest.tokenizer is None:
        return np.zeros(manifest.vocab_size, bool)
    surface = sides_of(manifest.tokenizer).target.vocabulary.surface
    return np.array([continues_a_word(surface(i)) for i in range(manifest.vocab_size)])


def _visible_tokens(manifest: Manifest) -> np.ndarray | None:
    if manifest.tokenizer is None:
        return None
    return np.array(
        [bool(manifest.tokenizer.decode([i]).strip()) for i in range(manifest.vocab_size)]
    )
