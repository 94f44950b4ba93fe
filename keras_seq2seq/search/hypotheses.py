"""The hypotheses that still grow, those that have ended, and when a row's search is over."""

from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.contract import Hypotheses, Request
from keras_seq2seq.search.ops import gather_each
from keras_seq2seq.tensors import Tensor


class ProcessorState(NamedTuple):
    """What sampling and constraints remember of each hypothesis.

    They apply from the first step to the last. So the fast path, which never runs with them,
    leaves this as it is, rows and all.
    """

    sample_log_probs: Tensor  # [hypotheses, 1], summed, under the distribution that is sampled
    term_progress: Tensor  # [hypotheses, terms] int32, as `constraints` counts it

    @classmethod
    def zeros(cls, hypotheses: Tensor, terms: Tensor) -> "ProcessorState":
        return cls(tf.zeros([hypotheses, 1]), tf.zeros([hypotheses, terms], tf.int32))


class TopK(NamedTuple):
    """For each row, k of its live hypotheses with one more token, best first."""

    cum_log_probs: Tensor  # [rows, k]
    parents: Tensor  # [rows * k], indices into rows * beams
    tokens: Tensor  # [rows * k]
    token_scores: Tensor  # [rows * k]


class Candidates(NamedTuple):
    """Twice as many as the beam holds, so that it stays full when some of them end."""

    topk: TopK
    state: ProcessorState
    may_stop: Tensor  # [rows, k] bool: no other candidate is nearer to meeting the constraints


class Beams(NamedTuple):
    rows: Tensor  # [rows], the place of each in the batch
    cum_log_probs: Tensor  # [rows, beams], summed over tokens; in sampling, with Gumbel noise
    ids: Tensor  # [rows * beams, 1 + position], from the start token on
    token_scores: Tensor  # [rows * beams, 1 + position]
    state: ProcessorState

    @classmethod
    def start(cls, rows: Tensor, start_id: int, terms: Tensor) -> "Beams":
        zeros = tf.zeros([tf.size(rows), 1])
        state = ProcessorState.zeros(tf.size(rows), terms)
        return cls(rows, zeros, tf.fill(tf.shape(zeros), start_id), zeros, state)

    def extended(self, by: TopK, state: ProcessorState) -> "Beams":
        ids, token_scores = (
            tf.concat([tf.gather(earlier, by.parents), tf.reshape(latest, [-1, 1])], 1)
            for earlier, latest in ((self.ids, by.tokens), (self.token_scores, by.token_scores))
        )
        return Beams(self.rows, by.cum_log_probs, ids, token_scores, state)


class StoppingCriteria(NamedTuple):
    max_lengths: Tensor  # [batch] or [rows]
    beam_sizes: Tensor  # likewise
    length_penalty: Tensor
    early_stopping: Tensor

    @classmethod
    def of(cls, request: Request) -> "StoppingCriteria":
        """Samples are ranked by their perturbed scores alone."""
        options = request.options
        length_penalty = tf.where(options.sampling, 0.0, options.length_penalty)
        early_stopping = tf.where(options.sampling, 0, options.early_stopping)
        return cls(request.max_lengths, request.beam_sizes, length_penalty, early_stopping)

    def of_rows(self, rows: Tensor) -> "StoppingCriteria":
        return self._replace(
            max_lengths=tf.gather(self.max_lengths, rows),
            beam_sizes=tf.gather(self.beam_sizes, rows),
        )

    def in_beam(self, ranked: Tensor) -> Tensor:
        """Which places of a [rows, k] tensor lie within their row's beam."""
        return tf.range(tf.shape(ranked)[1]) < self.beam_sizes[:, None]

    def can_improve(self, best_live: Tensor, to_beat: Tensor, length: Tensor) -> Tensor:
        """Log-probabilities only fall, so a hypothesis does best to end at once or at the limit."""
        hope = tf.where(self.length_penalty > 0, self.max_lengths, length + 1)
        hope = tf.where(self.early_stopping > 0, length, hope)
        bound = _score(best_live, hope, self.length_penalty)
        # Greedy search follows one path, and is over when that ends.
        waits = (self.beam_sizes > 1) & (self.early_stopping != 1)
        can_win = (to_beat <= NO_SCORE) | ((bound > to_beat) & waits)
        return can_win & (length < self.max_lengths) & (best_live > NO_SCORE / 2)


class Finished(NamedTuple):
    """Each source's n best outputs so far. But for `scores`, the first axis is batch * n."""

    scores: Tensor  # [batch, n], best first
    ids: Tensor  # from the start token on
    token_scores: Tensor
    lengths: Tensor
    cut: Tensor

    @classmethod
    def none_yet(cls, request: Request, criteria: StoppingCriteria) -> "Finished":
        """One column wide, since ONNX's Reshape reads a size of 0 as "unchanged"."""
        batch, options = tf.size(request.wanted), request.options
        n = tf.maximum(options.n_best, tf.where(criteria.early_stopping > 0, options.beam_size, 1))
        zeros = tf.zeros([batch * n], tf.int32)
        ids = zeros[:, None]
        return cls(tf.fill([batch, n], NO_SCORE), ids, tf.cast(ids, tf.float32), zeros, zeros)

    def add(
        self,
        candidates: Beams,
        ends: Tensor,
        may_stop: Tensor,
        length: Tensor,
        criteria: StoppingCriteria,
    ) -> tuple["Finished", Tensor]:
        """Merges in the candidates that are within the beam and that end or reach their limit.

        Also returns, for each of their rows, the score that a later output must beat.
        """
        cum_log_probs, rows = candidates.cum_log_probs, candidates.rows
        alive = cum_log_probs > NO_SCORE / 2
        # An end that was ruled out must not take the place of a candidate at its limit.
        rank = tf.cumsum(tf.cast(alive, tf.int32), axis=1)
        in_beam = criteria.in_beam(cum_log_probs) | ~ends & (rank <= criteria.beam_sizes[:, None])
        stops = ends | ((length >= criteria.max_lengths[:, None]) & may_stop)
        scores = _score(cum_log_probs, length, criteria.length_penalty)
        scores = tf.where(stops & in_beam & alive, scores, 2 * NO_SCORE)
        merged = tf.concat([tf.gather(self.scores, rows), scores], 1)
        best, order = tf.math.top_k(merged, tf.shape(self.scores)[1])

        # The old outputs and then all candidates are numbered, and the winners picked by number.
        old, new = _numbered(self.scores), _numbered(cum_log_probs) + tf.size(self.scores)
        winners = gather_each(tf.concat([tf.gather(old, rows), new], 1), order)
        places = tf.cast(rows[:, None], tf.int64)
        winners = tf.reshape(tf.tensor_scatter_nd_update(old, places, winners), [-1])
        ended = tf.reshape(tf.cast(ends, tf.int32), [-1])
        wider = [[0, 0], [0, length + 1 - tf.shape(self.ids)[1]]]
        pairs = [
            (tf.pad(self.ids, wider), candidates.ids),
            (tf.pad(self.token_scores, wider), candidates.token_scores),
            (self.lengths, length - ended),
            (self.cut, 1 - ended),
        ]
        parts = (tf.gather(tf.concat(pair, 0), winners) for pair in pairs)
        stored = Finished(tf.tensor_scatter_nd_update(self.scores, places, best), *parts)
        return stored, best[:, -1]

    def conclude(self, request: Request) -> Hypotheses:
        """Drops the tokens that start every output, and gives samples their real scores."""
        options = request.options
        scores, best = self.scores[:, : options.n_best], _numbered(self.scores)[:, : options.n_best]
        ids, token_scores, lengths, cut = (tf.gather(part, best) for part in self[1:])
        counted = lengths + 1 - cut
        real = tf.range(tf.shape(ids)[2]) <= counted[:, :, None]
        cum_log_probs = tf.reduce_sum(tf.where(real, token_scores, 0.0), axis=2)
        sampled = options.sampling & (scores > NO_SCORE)
        return Hypotheses(
            ids[:, :, 1 + request.forced_length :],
            token_scores[:, :, 1 + request.forced_length :],
            tf.maximum(lengths - request.forced_length, 0),
            tf.where(sampled, _score(cum_log_probs, counted, options.length_penalty), scores),
            cut,
        )


def _numbered(tensor: Tensor) -> Tensor:
    return tf.reshape(tf.range(tf.size(tensor)), tf.shape(tensor))


def _score(cum_log_probs: Tensor, lengths: Tensor, length_penalty: Tensor) -> Tensor:
    """Even under a negative length penalty, a real score stays above that of an empty place."""
    return tf.maximum(cum_log_probs / tf.cast(lengths, tf.float32) ** length_penalty, NO_SCORE / 2)
