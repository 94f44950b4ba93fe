"""Choosing the next tokens. Each option is a branch of the graph, so one left off does not run."""

from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import MAX_LENGTH, NO_SCORE
from keras_seq2seq.search import penalties
from keras_seq2seq.search.contract import Beams, Choice, Continuations, Request, SpecialIds
from keras_seq2seq.search.shortlist import shortlist
from keras_seq2seq.search.steering import Steering
from keras_seq2seq.tensors import Tensor

_NEVER = 2 * MAX_LENGTH  # a position that no search reaches


class Outlook(NamedTuple):
    """What the model thinks of the next token, before any token is ruled out."""

    log_probs: Tensor  # [hypotheses, vocabulary]
    shortlist: tuple[Tensor, Tensor]  # [hypotheses, n]: the highest of those, and their tokens
    rows: Tensor  # 0, 1, ... for each row
    likeliest: Continuations  # as many as the beam holds


class Chooser:
    """Holds what is the same at every step."""

    def __init__(self, request: Request, ids: SpecialIds) -> None:
        self._request, self._ids, vocab_size = request, ids, len(request.continuing)
        self._steering = Steering(request, ids)
        # Tokens are ruled out after the softmax, so scores stay the model's.
        never = tf.concat([request.suppress_ids, list({ids.pad, ids.start} - {ids.end})], 0)
        banned = penalties.mark(never[None], vocab_size)[0]
        self._bias = banned * NO_SCORE
        self._early_bias = tf.tensor_scatter_nd_update(
            self._bias, tf.constant([[ids.end]], tf.int64), [NO_SCORE]
        )
        self._alarms = tf.cast(self._early_bias < 0, tf.int32) * _NEVER
        # A hypothesis's shortlist fills the beam even if it holds the end and every banned token.
        spare = tf.cast(tf.reduce_sum(banned), tf.int32) + 1
        self._listed = tf.minimum(request.options.beam_size + spare, vocab_size)
        self._width = tf.minimum(request.options.beam_size, vocab_size)
        # No real source may get an empty output.
        self._shortest = tf.maximum(request.options.min_length, 1) + request.lead
        self._candidates = 2 * tf.reduce_max(request.beam_sizes)  # at most half of them can end
        self.notes = self._steering.notes

    def outlook(self, logits: Tensor, beams: Beams) -> Outlook:
        log_probs = tf.nn.log_softmax(logits)
        scores, tokens = shortlist(log_probs, len(self._request.continuing), self._listed)
        rows = tf.range(tf.size(beams.rows))
        likeliest = self._best(beams, rows, scores, tokens, self._width)
        return Outlook(log_probs, (scores, tokens), rows, likeliest)

    def is_quiet(self, outlook: Outlook, position: Tensor, until: Tensor) -> Tensor:
        """Whether the likeliest continuations can be taken as they are."""
        return position + tf.reduce_max(tf.gather(self._alarms, outlook.likeliest.tokens)) < until

    def quiet_until(self, position: Tensor, by_row: Tensor, live: Tensor) -> Tensor:
        """The least of `by_row` among live rows, or 0 if the step at `position` cannot be quiet."""
        busy = self._steering.applies(position) | (self._width < self._request.options.beam_size)
        return tf.where(busy, 0, tf.reduce_min(tf.where(live, by_row, _NEVER)))

    def choose(self, outlook: Outlook, beams: Beams, position: Tensor) -> Choice:
        too_early = position < self._shortest
        raw, (scores, tokens) = outlook.log_probs, outlook.shortlist
        count = self._candidates

        def steered() -> Choice:
            bias = tf.where(too_early, self._early_bias, self._bias)
            return self._steering.choose(raw, raw + bias, beams, position, count)

        def plain() -> Choice:
            early, late = (tf.gather(each, tokens) for each in (self._early_bias, self._bias))
            listed = tf.shape(beams.sums)[1] * self._listed
            allowed = scores + tf.where(too_early, early, late)
            best = self._best(beams, outlook.rows, allowed, tokens, tf.minimum(count, listed))
            notes = tf.gather(beams.notes, best.parents)
            return Choice(best, notes, tf.fill(tf.shape(best.sums), True))

        choice = tf.cond(self._steering.applies(position), steered, plain)
        for part, rank in zip(tf.nest.flatten(choice), (2, 1, 1, 1, 2, 2), strict=True):
            part.set_shape([None] * rank)
        return choice if self._request.visible is None else self._not_blank(choice, beams, position)

    def _best(
        self, beams: Beams, rows: Tensor, scores: Tensor, tokens: Tensor, count: Tensor
    ) -> Continuations:
        """Each row's `count` best continuations by the shortlisted tokens."""
        grown = tf.reshape(beams.sums, [-1, 1]) + scores
        grown = tf.reshape(grown, tf.concat([tf.shape(rows, tf.int64), [-1]], 0))
        sums, picks = tf.math.top_k(grown, count)
        picks = tf.reshape(picks + tf.reshape(rows * tf.shape(grown)[1:], [-1, 1]), [-1])
        tokens, scores = (tf.gather(tf.reshape(x, [-1]), picks) for x in (tokens, scores))
        return Continuations(sums, picks // self._listed, tokens, scores)

    def _not_blank(self, choice: Choice, beams: Beams, position: Tensor) -> Choice:
        """Nor may it get one of spaces, or of other tokens that spell nothing."""
        best = choice.best
        visible = tf.gather(tf.constant(self._request.visible, tf.int32), beams.ids)
        spelt = tf.gather(tf.reduce_max(visible, axis=1), best.parents)
        blank = tf.equal(best.tokens, self._ids.end) & tf.equal(spelt, 0)
        free = position >= tf.gather(self._steering.prefix_lengths, beams.rows)[:, None]
        blank = tf.reshape(blank, tf.shape(best.sums)) & free
        return choice._replace(best=best._replace(sums=tf.where(blank, NO_SCORE, best.sums)))
