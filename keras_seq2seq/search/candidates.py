"""From a step's logits to the candidates for the next beam.

Without logits processors only each hypothesis's top few tokens are looked at. With any, all are.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import MAX_LENGTH, NO_SCORE
from keras_seq2seq.search import constraints, sampling
from keras_seq2seq.search.contract import Request, SpecialIds
from keras_seq2seq.search.hypotheses import Beams, Candidates, ProcessorState, TopK
from keras_seq2seq.search.ops import assume_shape, branch, flat_places, gather_each, top, top_tokens
from keras_seq2seq.search.processors import BannedTokens, Context, LogitsProcessors
from keras_seq2seq.tensors import Tensor

_NEVER = 2 * MAX_LENGTH  # a position that no search reaches


class TokenScores(NamedTuple):
    """The model's own scores for the next token, before any token is ruled out."""

    log_probs: Callable[[], Tensor]  # [hypotheses, vocabulary]
    top_log_probs: Tensor  # [hypotheses, n]
    top_tokens: Tensor  # [hypotheses, n]
    rows: Tensor  # 0, 1, ... for each row
    topk: TopK  # as many as the beam holds


class CandidateSelector:
    """Holds what is the same at every step."""

    def __init__(self, request: Request, ids: SpecialIds) -> None:
        self._request, self._ids, self._beam_size = request, ids, request.options.beam_size
        self._processors = LogitsProcessors(request, ids)
        self._banned = BannedTokens(request, ids)
        # Added to a position, this closes the fast path for a token that ends or is banned.
        self._delays = tf.cast(self._banned.early_bias < 0, tf.int32) * _NEVER
        # A hypothesis's top tokens fill the beam even if they hold the end and every banned token.
        self._top_count = tf.minimum(self._beam_size + self._banned.count + 1, request.vocab_size)
        self._fast_width = tf.minimum(self._beam_size, request.vocab_size)
        self.widest_beam = tf.reduce_max(request.beam_sizes)
        self._count = 2 * self.widest_beam  # at most half of the candidates can end
        if request.preview:
            is_wide = 2 * self._top_count > request.preview.scored
            self._whole_until = tf.where(is_wide, _NEVER, self._processors.apply_until(_NEVER))

    def score(self, outputs: Tensor, beams: Beams, position: Tensor) -> TokenScores:
        """Takes the step's logits or, with a preview, its features."""
        if preview := self._request.preview:
            ruled = position < tf.gather(self._whole_until, beams.rows)
            log_probs, scores, tokens = preview.ranked(
                outputs, beams.cum_log_probs, ruled, self._top_count
            )
        else:
            every = tf.nn.log_softmax(outputs)
            scores, tokens = top_tokens(every, self._request.vocab_size, self._top_count)
            log_probs = lambda: every  # noqa: E731
        rows = tf.range(tf.size(beams.rows))
        topk = self._topk(beams, rows, scores, tokens, self._fast_width)
        return TokenScores(log_probs, scores, tokens, rows, topk)

    def allows_fast_path(self, scores: TokenScores, position: Tensor, until: Tensor) -> Tensor:
        """Whether `scores.topk` can become the beam as it is."""
        return position + tf.reduce_max(tf.gather(self._delays, scores.topk.tokens)) < until

    def fast_until(self, position: Tensor, by_row: Tensor, live: Tensor) -> Tensor:
        """The least of `by_row` among live rows, or 0 if the step at `position` cannot be fast."""
        closed = self._processors.apply_at(position) | (self._fast_width < self._beam_size)
        return tf.where(closed, 0, tf.reduce_min(tf.where(live, by_row, _NEVER)))

    def select(self, scores: TokenScores, beams: Beams, position: Tensor) -> Candidates:
        candidates = branch(
            self._processors.apply_at(position),
            lambda: self._among_all_tokens(scores.log_probs(), beams, position),
            lambda: self._among_top_tokens(scores, beams, position),
        )
        for part, rank in zip(tf.nest.flatten(candidates), (2, 1, 1, 1, 2, 2, 2), strict=True):
            part.set_shape([None] * rank)
        if self._request.visible is None:
            return candidates
        return candidates._replace(topk=self._not_blank(candidates.topk, beams, position))

    def _among_top_tokens(self, scores: TokenScores, beams: Beams, position: Tensor) -> Candidates:
        allowed = scores.top_log_probs + self._banned.bias_of(scores.top_tokens, position)
        count = tf.minimum(self._count, tf.shape(beams.cum_log_probs)[1] * self._top_count)
        topk = self._topk(beams, scores.rows, allowed, scores.top_tokens, count)
        may_stop = tf.fill(tf.shape(topk.cum_log_probs), True)
        state = ProcessorState.zeros(tf.size(topk.tokens), tf.shape(beams.state.term_progress)[1])
        return Candidates(topk, state, may_stop)

    def _among_all_tokens(self, own: Tensor, beams: Beams, position: Tensor) -> Candidates:
        """`own` are the model's log-probabilities, [hypotheses, vocabulary]."""
        context = self._processors.context(own, beams, position)
        log_probs = self._processors(own + self._banned.bias(position), context)
        cum_log_probs, sampled = self._accumulated(log_probs, beams, context)
        by_row = tf.reshape(cum_log_probs, [tf.shape(beams.rows)[0], -1])
        places, progress, may_stop = self._best_places(cum_log_probs, by_row, context)

        flat = tf.reshape(flat_places(places, by_row), [-1])
        parents = flat // self._request.vocab_size
        tokens = flat - parents * self._request.vocab_size
        sampled, token_scores = (tf.gather(tf.reshape(x, [-1]), flat) for x in (sampled, log_probs))
        state = ProcessorState(
            tf.gather(beams.state.sample_log_probs, parents) + sampled[:, None],
            tf.reshape(progress, [-1, tf.shape(context.term_progress)[1]]),
        )
        topk = TopK(gather_each(by_row, places), parents, tokens, token_scores)
        return Candidates(topk, state, may_stop)

    def _accumulated(self, log_probs: Tensor, beams: Beams, context: Context) -> list[Tensor]:
        """What each continuation is ranked by, and its token's log-probability as sampled."""
        options, width = self._request.options, tf.shape(beams.cum_log_probs)[1]
        parents = tf.reshape(beams.cum_log_probs, [-1, 1])

        def perturbed() -> tuple[Tensor, Tensor]:
            seeds = tf.gather(self._request.row_seeds, context.sources)
            keys = [seeds, context.position, tf.range(tf.size(parents)) % width]
            drawn = beams.state.sample_log_probs
            return sampling.perturb(log_probs, parents, drawn, context.needed, options, keys)

        both = branch(options.sampling, perturbed, lambda: (parents + log_probs, log_probs))
        return [assume_shape(each, log_probs.shape) for each in both]

    def _best_places(
        self, cum_log_probs: Tensor, by_row: Tensor, context: Context
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The candidates' places in beams * vocabulary, their progress, and which may stop."""
        rows, terms = tf.shape(by_row)[0], tf.shape(context.term_progress)[1]

        def in_banks() -> tuple[Tensor, Tensor, Tensor]:
            return constraints.allocate_beam(
                cum_log_probs,
                context.terms,
                context.term_progress,
                context.needed,
                rows,
                2 * self._beam_size,
                self._count,
                self._request.roles,
            )

        def highest() -> tuple[Tensor, Tensor, Tensor]:
            _, places = top(by_row, self._count)
            return places, tf.zeros([rows, tf.shape(places)[1], terms], tf.int32), places >= 0

        places, progress, may_stop = branch(self._processors.constrained, in_banks, highest)
        places.set_shape([None, None])
        progress.set_shape([None, None, None])
        return places, progress, may_stop

    def _topk(
        self, beams: Beams, rows: Tensor, scores: Tensor, tokens: Tensor, count: Tensor
    ) -> TopK:
        """Each row's `count` best continuations by its hypotheses' top tokens."""
        grown = tf.reshape(beams.cum_log_probs, [-1, 1]) + scores
        grown = tf.reshape(grown, tf.concat([tf.shape(rows, tf.int64), [-1]], 0))
        cum_log_probs, picks = tf.math.top_k(grown, count)
        picks = tf.reshape(picks + tf.reshape(rows * tf.shape(grown)[1:], [-1, 1]), [-1])
        tokens, scores = (tf.gather(tf.reshape(x, [-1]), picks) for x in (tokens, scores))
        return TopK(cum_log_probs, picks // self._top_count, tokens, scores)

    def _not_blank(self, topk: TopK, beams: Beams, position: Tensor) -> TopK:
        """No output may end while it has only spaces, or other tokens that spell nothing."""
        visible = tf.gather(tf.constant(self._request.visible, tf.int32), beams.ids)
        spelt = tf.gather(tf.reduce_max(visible, axis=1), topk.parents)
        blank = tf.equal(topk.tokens, self._ids.end) & tf.equal(spelt, 0)
        free = position >= tf.gather(self._processors.prefix_lengths, beams.rows)[:, None]
        blank = tf.reshape(blank, tf.shape(topk.cum_log_probs)) & free
        return topk._replace(cum_log_probs=tf.where(blank, NO_SCORE, topk.cum_log_probs))
