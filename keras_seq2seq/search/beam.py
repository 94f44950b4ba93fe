"""Beam search, as a small state and pure functions over it. A beam of one is greedy search.

Shapes: `batch` counts all sources, `rows` those still being searched, and `beams` their live
hypotheses. There is one beam at first, so the first step does no duplicate work.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.contract import (
    DecoderState,
    Hypotheses,
    Request,
    SpecialIds,
    Step,
    gather_each,
)
from keras_seq2seq.tensors import Tensor


class Live(NamedTuple):
    rows: Tensor  # [rows], the place of each in the batch
    sums: Tensor  # [rows, beams], summed log-probabilities, best first
    ids: Tensor  # [rows * beams, 1 + position], from the start token on
    token_scores: Tensor  # [rows * beams, 1 + position]
    state: DecoderState


class Candidates(NamedTuple):
    """The best continuations of the live hypotheses by one token, best first."""

    parents: Tensor  # [rows, k], indices into rows * beams
    sums: Tensor  # [rows, k]
    ids: Tensor  # [rows, k, 2 + position]
    token_scores: Tensor  # [rows, k, 2 + position]
    ends: Tensor  # [rows, k] bool: the new token is the end token


def beam_search(step: Step, state: DecoderState, request: Request, ids: SpecialIds) -> Hypotheses:
    """Returns the `n_best` finished hypotheses of each source."""

    def advance(position: Tensor, live: Live, finished: Hypotheses) -> tuple[Any, ...]:
        logits, per_hypothesis = step(live.ids[:, -1], position, live.state)
        live = live._replace(state=DecoderState(per_hypothesis, live.state.per_source))
        length = position + 1
        limits = tf.gather(request.max_lengths, live.rows)

        # At most beam_size candidates end here, so twice that leaves a full beam alive.
        candidates = _expand(live, _log_probs(logits, ids), 2 * request.beam_size, ids.end)
        best = _add_finished(_take(finished, live.rows), candidates, length, limits, request)
        finished = _store(finished, live.rows, best)

        sums, survivors = _top(
            tf.where(candidates.ends, NO_SCORE, candidates.sums), request.beam_size
        )
        go_on = _can_improve(sums[:, 0], best.scores[:, -1], length, limits, request)
        live = _keep(live, candidates, sums, survivors, _true_rows(go_on))
        return tf.nest.map_structure(_assume_shape, (length, live, finished), shapes)

    finished = Hypotheses.none_yet(tf.size(request.wanted), request.n_best)
    start = (tf.constant(0), _start(state, _true_rows(request.wanted), ids.start), finished)
    shapes = _loop_shapes(*start)
    _, _, finished = tf.while_loop(
        lambda position, live, finished: tf.size(live.rows) > 0, advance, start, shapes
    )
    return finished._replace(
        ids=finished.ids[:, :, 1:], token_scores=finished.token_scores[:, :, 1:]
    )


def _start(state: DecoderState, rows: Tensor, start_id: int) -> Live:
    zeros = tf.zeros([tf.size(rows), 1])
    return Live(rows, zeros, tf.fill(tf.shape(zeros), start_id), zeros, _take(state, rows))


def _log_probs(logits: Tensor, ids: SpecialIds) -> Tensor:
    """Padding and the start token are ruled out after the softmax, so scores stay the model's."""
    tokens = tf.range(logits.shape[-1])
    banned = (tf.equal(tokens, ids.pad) | tf.equal(tokens, ids.start)) & (tokens != ids.end)
    return tf.nn.log_softmax(logits) + tf.cast(banned, tf.float32) * NO_SCORE


def _expand(live: Live, log_probs: Tensor, count: Tensor, end_id: int) -> Candidates:
    rows, beams, vocab_size = tf.shape(live.sums)[0], tf.shape(live.sums)[1], log_probs.shape[-1]
    parent_sums = tf.reshape(live.sums, [-1])
    sums, choices = _top(tf.reshape(parent_sums[:, None] + log_probs, [rows, -1]), count)
    beam = choices // vocab_size
    tokens = choices - beam * vocab_size
    parents = beam + tf.range(rows)[:, None] * beams
    token_scores = sums - tf.gather(parent_sums, parents)
    return Candidates(
        parents,
        sums,
        ids=tf.concat([tf.gather(live.ids, parents), tokens[:, :, None]], 2),
        token_scores=tf.concat(
            [tf.gather(live.token_scores, parents), token_scores[:, :, None]], 2
        ),
        ends=tf.equal(tokens, end_id),
    )


def _add_finished(
    best: Hypotheses, candidates: Candidates, length: Tensor, limits: Tensor, request: Request
) -> Hypotheses:
    """Merges in the candidates that are within the beam and that end or reach their limit."""
    in_beam = tf.range(tf.shape(candidates.sums)[1])[None, :] < request.beam_size
    possible = candidates.sums > NO_SCORE / 2
    finishes = (candidates.ends | (length >= limits[:, None])) & in_beam & possible
    ends = tf.cast(candidates.ends, tf.int32)
    # Even under a negative length penalty, a real score stays above that of an empty place.
    scores = tf.maximum(_score(candidates.sums, length, request), NO_SCORE / 2)
    new = Hypotheses(
        candidates.ids,
        candidates.token_scores,
        lengths=length - ends,
        scores=tf.where(finishes, scores, 2 * NO_SCORE),
        cut=1 - ends,
    )
    merged = Hypotheses(*(tf.concat(pair, 1) for pair in zip(_widen(best), new, strict=True)))
    _, order = _top(merged.scores, request.n_best)
    return Hypotheses(*(gather_each(part, order) for part in merged))


def _can_improve(
    best_sum: Tensor, score_to_beat: Tensor, length: Tensor, limits: Tensor, request: Request
) -> Tensor:
    """A sum can only fall, so a live hypothesis does best to end either at once or at the limit."""
    bound = tf.maximum(_score(best_sum, length + 1, request), _score(best_sum, limits, request))
    # Greedy search follows one path, and is over when that ends.
    can_win = (score_to_beat <= NO_SCORE) | ((bound > score_to_beat) & (request.beam_size > 1))
    return can_win & (length < limits) & (best_sum > NO_SCORE / 2)


def _keep(
    live: Live, candidates: Candidates, sums: Tensor, survivors: Tensor, rows: Tensor
) -> Live:
    """Reorders the beams and drops the finished rows, with one copy of the decoder's state."""
    width = tf.shape(candidates.ids)[2]
    chosen = survivors + tf.range(tf.shape(sums)[0])[:, None] * tf.shape(candidates.sums)[1]
    chosen = tf.reshape(tf.gather(chosen, rows), [-1])  # into rows * k
    parents = tf.gather(tf.reshape(candidates.parents, [-1]), chosen)
    return Live(
        rows=tf.gather(live.rows, rows),
        sums=tf.gather(sums, rows),
        ids=tf.gather(tf.reshape(candidates.ids, [-1, width]), chosen),
        token_scores=tf.gather(tf.reshape(candidates.token_scores, [-1, width]), chosen),
        state=DecoderState(
            _take(live.state.per_hypothesis, parents), _take(live.state.per_source, rows)
        ),
    )


def _store(finished: Hypotheses, rows: Tensor, best: Hypotheses) -> Hypotheses:
    places = tf.cast(rows[:, None], tf.int64)
    pairs = zip(_widen(finished), best, strict=True)
    return Hypotheses(*(tf.tensor_scatter_nd_update(old, places, new) for old, new in pairs))


def _widen(hypotheses: Hypotheses) -> Hypotheses:
    column = [[0, 0], [0, 0], [0, 1]]
    return hypotheses._replace(
        ids=tf.pad(hypotheses.ids, column), token_scores=tf.pad(hypotheses.token_scores, column)
    )


def _score(sums: Tensor, lengths: Tensor, request: Request) -> Tensor:
    return sums / tf.cast(lengths, tf.float32) ** request.length_penalty


def _top(values: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    return tf.math.top_k(values, tf.minimum(count, tf.shape(values)[1]))


def _take(nest: Any, rows: Tensor) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), nest)


def _true_rows(flags: Tensor) -> Tensor:
    return tf.cast(tf.reshape(tf.where(flags), [-1]), tf.int32)


def _loop_shapes(position: Tensor, live: Live, finished: Hypotheses) -> tuple[Any, ...]:
    """Every size may change from step to step, except the feature axes of the decoder's state."""

    def any_size(tensor: Tensor) -> tf.TensorShape:
        return tf.TensorShape([None] * tensor.shape.rank)

    def fixed_features(tensor: Tensor) -> tf.TensorShape:
        return tf.TensorShape([None, *(size or None for size in tensor.shape[1:])])

    live_shapes, finished_shapes = tf.nest.map_structure(any_size, (live, finished))
    state_shapes = tf.nest.map_structure(fixed_features, live.state)
    return position.shape, live_shapes._replace(state=state_shapes), finished_shapes


def _assume_shape(tensor: Tensor, shape: tf.TensorShape) -> Tensor:
    tensor.set_shape(shape)
    return tensor
