"""Choosing the next tokens. Each option is a branch of the graph, so one left off does not run."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search import constraints, penalties, sampling
from keras_seq2seq.search.contract import Choice, Request, SpecialIds, gather_each, top
from keras_seq2seq.tensors import Tensor


class Beams(NamedTuple):
    """The live hypotheses. `notes` hold a sample's log-probability, then constraints' progress."""

    rows: Tensor  # [rows], the place of each in the batch
    sums: Tensor  # [rows, beams], summed log-probabilities; in sampling, perturbed ones
    ids: Tensor  # [rows * beams, 1 + position], from the start token on
    notes: Tensor  # [rows * beams, n]


class Chooser:
    """Holds what is the same at every step."""

    def __init__(self, request: Request, ids: SpecialIds) -> None:
        self._request, self._ids, options = request, ids, request.options
        self._tokens = tf.range(len(request.continuing))
        # Tokens are ruled out after the softmax, so scores stay the model's.
        never = tf.concat([request.suppress_ids, list({ids.pad, ids.start} - {ids.end})], 0)
        self._bias = penalties.mark(never[None], len(request.continuing))[0] * NO_SCORE
        self._early_bias = tf.where(tf.equal(self._tokens, ids.end), NO_SCORE, self._bias)
        self._terms = constraints.Terms.of(request.constraint_ids, ids.pad)
        self._constrained = tf.reduce_max(self._terms.lengths) > 0
        self._count = 2 * tf.reduce_max(request.beam_sizes)  # at most half of these can end
        self._prefix_lengths = tf.reduce_sum(tf.cast(request.prefix_ids != ids.pad, tf.int32), 1)
        self._prefix_length = tf.reduce_max(self._prefix_lengths)
        self._steered = (
            self._constrained
            | options.sampling
            | (options.repetition_penalty != 1)
            | (options.no_repeat_ngram_size > 0)
        )
        self.notes = 1 + tf.shape(request.constraint_ids)[1]

    def __call__(self, logits: Tensor, beams: Beams, position: Tensor) -> Choice:
        raw = tf.nn.log_softmax(logits)
        # No real source may get an empty output.
        too_early = position < tf.maximum(self._request.options.min_length, 1) + self._request.lead
        log_probs = raw + tf.where(too_early, self._early_bias, self._bias)
        choice = tf.cond(
            self._steered | (position < self._prefix_length),
            lambda: self._steer(raw, log_probs, beams, position),
            lambda: self._plain(log_probs, beams),
        )
        for part, rank in zip(choice, (2, 2, 2, 3, 2), strict=True):
            part.set_shape([None] * rank)
        return choice if self._request.visible is None else self._not_blank(choice, beams, position)

    def _not_blank(self, choice: Choice, beams: Beams, position: Tensor) -> Choice:
        """Nor may it get one of spaces, or of other tokens that spell nothing."""
        visible = tf.gather(tf.constant(self._request.visible, tf.int32), beams.ids)
        by_beam = tf.reshape(tf.reduce_max(visible, axis=1), tf.shape(beams.sums))
        beam = choice.places // len(self._request.continuing)
        ends = tf.equal(choice.places - beam * len(self._request.continuing), self._ids.end)
        free = position >= tf.gather(self._prefix_lengths, beams.rows)[:, None]
        blank = ends & free & tf.equal(gather_each(by_beam, beam), 0)
        return choice._replace(sums=tf.where(blank, NO_SCORE, choice.sums))

    def _plain(self, log_probs: Tensor, beams: Beams) -> Choice:
        rows = tf.shape(beams.sums)[0]
        grown = tf.reshape(beams.sums, [-1, 1]) + log_probs
        sums, places = top(tf.reshape(grown, [rows, -1]), self._count)
        token_scores = gather_each(tf.reshape(log_probs, [rows, -1]), places)
        notes = tf.zeros([rows, tf.shape(sums)[1], self.notes])
        return Choice(places, sums, token_scores, notes, places >= 0)

    def _steer(self, raw: Tensor, log_probs: Tensor, beams: Beams, position: Tensor) -> Choice:
        request, options, ids = self._request, self._request.options, self._ids
        rows, width = tf.shape(beams.sums)[0], tf.shape(beams.sums)[1]
        owners = tf.gather(beams.rows, tf.range(rows * width) // width)  # [rows * beams]
        output, progress = beams.ids[:, 1:], tf.cast(beams.notes[:, 1:], tf.int32)
        terms = constraints.Terms(*(tf.gather(part, owners) for part in self._terms))
        needed = constraints.next_tokens(terms, progress, ids.pad)

        def when(wanted: Tensor, change: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
            return tf.ensure_shape(tf.cond(wanted, lambda: change(x), lambda: x), x.shape)

        penalty, size = options.repetition_penalty, options.no_repeat_ngram_size
        log_probs = when(
            (penalty != 1) & (position > 0),
            lambda x: penalties.penalise_repeats(x, output, penalty),
            log_probs,
        )
        log_probs = when(
            (size > 0) & (position >= size),
            lambda x: penalties.block_ngrams(x, output, size, needed, ids.pad),
            log_probs,
        )
        log_probs = when(
            self._constrained,
            lambda x: constraints.restrict(x, terms, progress, request.continuing, ids.end),
            log_probs,
        )
        log_probs = when(
            position < self._prefix_length,
            lambda x: self._force_prefix(x, raw, owners, position),
            log_probs,
        )

        parents, drawn = tf.reshape(beams.sums, [-1, 1]), beams.notes[:, :1]
        sums, steps = tf.cond(
            options.sampling,
            lambda: sampling.perturb(
                log_probs,
                parents,
                drawn,
                needed,
                options,
                [tf.gather(request.row_seeds, owners), position, tf.range(rows * width) % width],
            ),
            lambda: (parents + log_probs, log_probs),
        )
        sums, steps = (tf.ensure_shape(x, log_probs.shape) for x in (sums, steps))

        def likeliest() -> tuple[Tensor, Tensor, Tensor]:
            _, places = top(tf.reshape(sums, [rows, -1]), self._count)
            return (
                places,
                tf.zeros([rows, tf.shape(places)[1], self.notes - 1], tf.int32),
                places >= 0,
            )

        places, advanced, may_stop = tf.cond(
            self._constrained,
            lambda: constraints.choose(
                sums, terms, progress, needed, rows, 2 * options.beam_size, self._count
            ),
            likeliest,
        )
        places.set_shape([None, None])
        advanced.set_shape([None, None, None])

        def chosen(values: Tensor) -> Tensor:
            return gather_each(tf.reshape(values, [rows, -1]), places)

        drawn = gather_each(tf.reshape(drawn, [rows, -1]), places // raw.shape[-1]) + chosen(steps)
        notes = tf.concat([drawn[:, :, None], tf.cast(advanced, tf.float32)], 2)
        return Choice(places, chosen(sums), chosen(log_probs), notes, may_stop)

    def _force_prefix(
        self, log_probs: Tensor, raw: Tensor, owners: Tensor, position: Tensor
    ) -> Tensor:
        """A forced token keeps the model's own score, whatever else would rule it out."""
        forced = tf.gather(tf.gather(self._request.prefix_ids, position, axis=1), owners)[:, None]
        raw *= tf.cast(position >= self._request.lead, tf.float32)
        only = tf.where(tf.equal(self._tokens[None], forced), raw, NO_SCORE)
        return tf.where(tf.equal(forced, self._ids.pad), log_probs, only)
