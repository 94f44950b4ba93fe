"""The options that need every token's score: penalties, constraints, prefixes and sampling."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search import constraints, penalties, sampling
from keras_seq2seq.search.contract import (
    Beams,
    Choice,
    Continuations,
    Request,
    SpecialIds,
    flat_places,
    gather_each,
    top,
)
from keras_seq2seq.tensors import Tensor


class Steering:
    def __init__(self, request: Request, ids: SpecialIds) -> None:
        self._request, self._ids, options = request, ids, request.options
        self._terms = constraints.Terms.of(
            request.constraint_ids, request.constraint_kinds, ids.pad
        )
        self._constrained = tf.reduce_max(self._terms.lengths) > 0
        self.prefix_lengths = tf.reduce_sum(tf.cast(request.prefix_ids != ids.pad, tf.int32), 1)
        self._prefix_length = tf.reduce_max(self.prefix_lengths)
        self._throughout = (
            self._constrained
            | options.sampling
            | (options.repetition_penalty != 1)
            | (options.no_repeat_ngram_size > 0)
        )
        self.notes = 1 + tf.shape(request.constraint_ids)[1]

    def applies(self, position: Tensor) -> Tensor:
        return self._throughout | (position < self._prefix_length)

    def choose(
        self, raw: Tensor, log_probs: Tensor, beams: Beams, position: Tensor, count: Tensor
    ) -> Choice:
        """Takes the model's log-probabilities twice: as they are, and less the banned tokens."""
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

        def constrained(x: Tensor) -> Tensor:
            last = beams.ids[:, -1]
            if request.roles:
                x = constraints.no_spare_stand_ins(x, terms, needed, last, request.roles)
            x = constraints.admit(x, raw, needed, request.unknown_id)
            return constraints.restrict(x, terms, progress, last, request.continuing, ids.end)

        log_probs = when(self._constrained, constrained, log_probs)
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
            _, places = top(tf.reshape(sums, [rows, -1]), count)
            return (
                places,
                tf.zeros([rows, tf.shape(places)[1], self.notes - 1], tf.int32),
                places >= 0,
            )

        places, advanced, may_stop = tf.cond(
            self._constrained,
            lambda: constraints.choose(
                sums, terms, progress, needed, rows, 2 * options.beam_size, count, request.roles
            ),
            likeliest,
        )
        places.set_shape([None, None])
        advanced.set_shape([None, None, None])

        by_row = tf.reshape(sums, [rows, -1])
        flat = tf.reshape(flat_places(places, by_row), [-1])
        parents = flat // raw.shape[-1]
        step, score = (tf.gather(tf.reshape(x, [-1]), flat) for x in (steps, log_probs))
        best = Continuations(
            gather_each(by_row, places), parents, flat - parents * raw.shape[-1], score
        )
        advanced = tf.reshape(tf.cast(advanced, tf.float32), [-1, self.notes - 1])
        notes = tf.concat([tf.gather(drawn, parents) + step[:, None], advanced], 1)
        return Choice(best, notes, may_stop)

    def _force_prefix(
        self, log_probs: Tensor, raw: Tensor, owners: Tensor, position: Tensor
    ) -> Tensor:
        """A forced token keeps the model's own score, whatever else would rule it out."""
        forced = tf.gather(tf.gather(self._request.prefix_ids, position, axis=1), owners)[:, None]
        raw *= tf.cast(position >= self._request.lead, tf.float32)
        only = tf.where(tf.equal(tf.range(raw.shape[-1])[None], forced), raw, NO_SCORE)
        return tf.where(tf.equal(forced, self._ids.pad), log_probs, only)
