"""Making outputs hold given runs of tokens, by dynamic beam allocation (Post and Vilar, 2018).

A hypothesis's progress counts, for each term, the tokens of it that the output ends with. Once it
has them all, the count is the term's length for one step, and one more from then on. Candidates
fall into banks by how many required tokens they have, and the banks share the beam evenly.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.ops import gather_each, multi_hot, top
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.stand_ins import ConstraintKind, Roles


class Terms(NamedTuple):
    """The first axis counts sources, or hypotheses. A term of length 0 is padding."""

    ids: Tensor  # [n, terms, length]
    lengths: Tensor  # [n, terms]
    kinds: Tensor  # [n, terms], each a `ConstraintKind`
    awaited: Tensor  # [n, terms]: the term that must be met first, or the term itself

    @classmethod
    def of(cls, ids: Tensor, kinds: Tensor, pad_id: int) -> "Terms":
        """A term waits for the last one that is the same, or that keeps its order as it does."""
        differences = tf.reduce_sum(tf.cast(ids[:, :, None] != ids[:, None], tf.int32), axis=3)
        ordered = tf.equal(kinds, int(ConstraintKind.ORDERED_STAND_IN))
        linked = tf.equal(differences, 0) | ordered[:, :, None] & ordered[:, None]
        index = tf.range(tf.shape(ids)[1])
        earlier = linked & (index[None, :] < index[:, None])
        awaited = tf.reduce_max(tf.where(earlier, index, -1), axis=2)
        lengths = tf.reduce_sum(tf.cast(ids != pad_id, tf.int32), axis=2)
        return cls(ids, lengths, kinds, tf.where(awaited >= 0, awaited, index))


def next_tokens(terms: Terms, progress: Tensor, pad_id: int) -> Tensor:
    """[hypotheses, terms]: the token that takes each term further, or padding."""
    at = tf.equal(tf.range(tf.shape(terms.ids)[2]), progress[:, :, None])
    tokens = tf.reduce_sum(terms.ids * tf.cast(at, tf.int32), axis=2)
    return tf.where(_active(terms, progress), tokens, pad_id)


def allocate_beam(
    cum_log_probs: Tensor,
    terms: Terms,
    progress: Tensor,
    needed: Tensor,
    rows: Tensor,
    likeliest: Tensor,
    count: Tensor,
    roles: Roles | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Picks `count` candidates a row from each hypothesis's needed and `likeliest` tokens.

    Returns their places in beams * vocabulary, their progress, and which are in the top bank.
    """
    vocab_size, term_count = cum_log_probs.shape[-1], tf.shape(progress)[1]
    _, tokens = top(
        tf.where(
            (multi_hot(needed, vocab_size) > 0) & (cum_log_probs > NO_SCORE / 2), 1.0, cum_log_probs
        ),
        likeliest + term_count,
    )
    # A row has as many candidates as it would have alone, whatever the others' number of terms.
    own = likeliest + tf.reduce_sum(tf.cast(terms.lengths > 0, tf.int32), axis=1, keepdims=True)
    scores = tf.where(
        tf.range(tf.shape(tokens)[1]) < own, gather_each(cum_log_probs, tokens), NO_SCORE
    )
    advanced = _advance(terms, progress, needed, tokens, roles)  # [hypotheses, tokens, terms]
    lengths = terms.lengths[:, None, :]
    met = advanced >= lengths
    banks = tf.reduce_sum(tf.where(met, lengths, 0), 2) + tf.reduce_max(
        tf.where(met, 0, advanced), 2
    )

    beams = tf.range(tf.shape(cum_log_probs)[0]) % (tf.shape(cum_log_probs)[0] // rows)
    places, banks, scores = (
        tf.reshape(x, [rows, -1]) for x in (tokens + beams[:, None] * vocab_size, banks, scores)
    )
    scores, order = top(scores, tf.shape(scores)[1])
    alive = scores > NO_SCORE / 2
    banks = tf.where(alive, gather_each(banks, order), 0)
    bank_count = tf.reduce_max(banks) + 1
    member = tf.cast(tf.equal(banks[:, :, None], tf.range(bank_count)), tf.float32)
    ranks = tf.reduce_sum(tf.cumsum(member, axis=1) * member, axis=2)
    # The best of every bank comes first, from the top bank down; then the second best, and so on.
    turns = tf.cast(banks, tf.float32) - ranks * tf.cast(bank_count, tf.float32)
    _, picked = top(tf.where(alive, turns, NO_SCORE), count)

    chosen = gather_each(order, picked)
    advanced = gather_each(tf.reshape(advanced, [rows, -1, term_count]), chosen)
    in_top_bank = gather_each(banks, picked) >= tf.reduce_max(banks, axis=1, keepdims=True)
    return gather_each(places, chosen), advanced, in_top_bank


def _active(terms: Terms, progress: Tensor) -> Tensor:
    unmet = tf.cast(progress < terms.lengths, tf.int32)
    alone = tf.equal(terms.awaited, tf.range(tf.shape(progress)[1]))
    return (unmet > 0) & (alone | tf.equal(gather_each(unmet, terms.awaited), 0))


def _advance(
    terms: Terms, progress: Tensor, needed: Tensor, tokens: Tensor, roles: Roles | None
) -> Tensor:
    tokens = tokens[:, :, None]
    if roles is not None:
        tokens = tf.where(terms.kinds[:, None] > 0, tf.gather(roles.ids, tokens), tokens)
    restarted = tf.cast(tf.equal(tokens, terms.ids[:, None, :, 0]), tf.int32)
    moved = tf.where(tf.equal(tokens, needed[:, None]), progress[:, None] + 1, restarted)
    resting = tf.where(progress < terms.lengths, 0, terms.lengths + 1)
    return tf.where(_active(terms, progress)[:, None], moved, resting[:, None])
