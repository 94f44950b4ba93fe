"""Beam search, as a small state and pure functions over it. A beam of one is greedy search.

Shapes: `batch` counts all sources, `rows` those still being searched, and `beams` their live
hypotheses. There is one beam at first, so the first step does no duplicate work.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.choosing import Beams, Chooser
from keras_seq2seq.search.contract import (
    Choice,
    DecoderState,
    Hypotheses,
    Request,
    SpecialIds,
    Step,
    gather_each,
    top,
)
from keras_seq2seq.tensors import Tensor


class Live(NamedTuple):
    beams: Beams
    token_scores: Tensor  # [rows * beams, 1 + position]
    state: DecoderState


class Candidates(NamedTuple):
    """A `Choice`, with each candidate spelt out."""

    choice: Choice
    parents: Tensor  # [rows, k], indices into rows * beams
    ids: Tensor  # [rows, k, 2 + position]
    token_scores: Tensor  # [rows, k, 2 + position]
    ends: Tensor  # [rows, k] bool: the new token is the end token


class Limits(NamedTuple):
    """What bounds the rows that are still being searched."""

    lengths: Tensor  # [rows]
    beam_sizes: Tensor  # [rows]
    length_penalty: Tensor
    early_stopping: Tensor


def beam_search(step: Step, state: DecoderState, request: Request, ids: SpecialIds) -> Hypotheses:
    """Returns the `n_best` finished hypotheses of each source."""
    options, choose = request.options, Chooser(request, ids)
    # Samples are ranked by their perturbed scores alone.
    length_penalty = tf.where(options.sampling, 0.0, options.length_penalty)
    early_stopping = tf.where(options.sampling, 0, options.early_stopping)
    kept = tf.maximum(options.n_best, tf.where(early_stopping > 0, options.beam_size, 1))
    widest = tf.reduce_max(request.beam_sizes)

    def advance(position: Tensor, live: Live, finished: Hypotheses) -> tuple[Any, ...]:
        logits, per_hypothesis = step(live.beams.ids[:, -1], position, live.state)
        live = live._replace(state=DecoderState(per_hypothesis, live.state.per_source))
        length, rows = position + 1, live.beams.rows
        max_lengths, beam_sizes = _take((request.max_lengths, request.beam_sizes), rows)
        limits = Limits(max_lengths, beam_sizes, length_penalty, early_stopping)

        candidates = _expand(live, choose(logits, live.beams, position), logits.shape[-1], ids.end)
        best = _add_finished(_take(finished, rows), candidates, length, limits)
        finished = _store(finished, rows, best)

        sums, survivors = _survivors(candidates, limits, widest)
        go_on = _can_improve(tf.reduce_max(sums, axis=1), best.scores[:, -1], length, limits)
        live = _keep(live, candidates, sums, survivors, true_rows(go_on))
        return tf.nest.map_structure(_assume_shape, (length, live, finished), shapes)

    live = _start(state, true_rows(request.wanted), ids.start, choose.notes)
    start = (tf.constant(0), live, Hypotheses.none_yet(tf.size(request.wanted), kept))
    shapes = _loop_shapes(*start)
    _, _, finished = tf.while_loop(
        lambda position, live, finished: tf.size(live.beams.rows) > 0, advance, start, shapes
    )
    return _conclude(Hypotheses(*(part[:, : options.n_best] for part in finished)), request)


def _start(state: DecoderState, rows: Tensor, start_id: int, notes: Tensor) -> Live:
    zeros = tf.zeros([tf.size(rows), 1])
    beams = Beams(rows, zeros, tf.fill(tf.shape(zeros), start_id), tf.zeros([tf.size(rows), notes]))
    return Live(beams, zeros, _take(state, rows))


def _expand(live: Live, choice: Choice, vocab_size: int, end_id: int) -> Candidates:
    rows, beams = tf.shape(live.beams.sums)[0], tf.shape(live.beams.sums)[1]
    beam = choice.places // vocab_size
    tokens = choice.places - beam * vocab_size
    parents = beam + tf.range(rows)[:, None] * beams
    return Candidates(
        choice,
        parents,
        ids=tf.concat([tf.gather(live.beams.ids, parents), tokens[:, :, None]], 2),
        token_scores=tf.concat(
            [tf.gather(live.token_scores, parents), choice.token_scores[:, :, None]], 2
        ),
        ends=tf.equal(tokens, end_id),
    )


def _add_finished(
    best: Hypotheses, candidates: Candidates, length: Tensor, limits: Limits
) -> Hypotheses:
    """Merges in the candidates that are within the beam and that end or reach their limit."""
    sums = candidates.choice.sums
    in_beam = tf.range(tf.shape(sums)[1])[None, :] < limits.beam_sizes[:, None]
    stops = candidates.ends | ((length >= limits.lengths[:, None]) & candidates.choice.may_stop)
    ends = tf.cast(candidates.ends, tf.int32)
    scores = _score(sums, length, limits.length_penalty)
    new = Hypotheses(
        candidates.ids,
        candidates.token_scores,
        lengths=length - ends,
        scores=tf.where(stops & in_beam & (sums > NO_SCORE / 2), scores, 2 * NO_SCORE),
        cut=1 - ends,
    )
    merged = Hypotheses(*(tf.concat(pair, 1) for pair in zip(_widen(best), new, strict=True)))
    _, order = top(merged.scores, tf.shape(best.scores)[1])
    return Hypotheses(*(gather_each(part, order) for part in merged))


def _survivors(candidates: Candidates, limits: Limits, widest: Tensor) -> tuple[Tensor, Tensor]:
    """The first candidates that do not end, and their sums."""
    sums = tf.where(candidates.ends, NO_SCORE, candidates.choice.sums)
    earliest = -tf.cast(tf.range(tf.shape(sums)[1]), tf.float32)
    _, survivors = top(tf.where(candidates.ends, NO_SCORE, earliest[None, :]), widest)
    in_beam = tf.range(tf.shape(survivors)[1])[None, :] < limits.beam_sizes[:, None]
    return tf.where(in_beam, gather_each(sums, survivors), NO_SCORE), survivors


def _can_improve(best_sum: Tensor, score_to_beat: Tensor, length: Tensor, limits: Limits) -> Tensor:
    """A sum can only fall, so a live hypothesis does best to end either at once or at the limit."""
    now, soonest, latest = (
        _score(best_sum, each, limits.length_penalty)
        for each in (length, length + 1, limits.lengths)
    )
    bound = tf.where(limits.early_stopping > 0, now, tf.maximum(soonest, latest))
    # Greedy search follows one path, and is over when that ends.
    waits = (limits.beam_sizes > 1) & (limits.early_stopping != 1)
    can_win = (score_to_beat <= NO_SCORE) | ((bound > score_to_beat) & waits)
    return can_win & (length < limits.lengths) & (best_sum > NO_SCORE / 2)


def _keep(
    live: Live, candidates: Candidates, sums: Tensor, survivors: Tensor, rows: Tensor
) -> Live:
    """Reorders the beams and drops the finished rows, with one copy of the decoder's state."""
    chosen = survivors + tf.range(tf.shape(sums)[0])[:, None] * tf.shape(candidates.ends)[1]
    chosen = tf.reshape(tf.gather(chosen, rows), [-1])  # into rows * k
    parents = tf.gather(tf.reshape(candidates.parents, [-1]), chosen)
    ids, token_scores, notes = (
        tf.gather(tf.reshape(x, [-1, tf.shape(x)[2]]), chosen)
        for x in (candidates.ids, candidates.token_scores, candidates.choice.notes)
    )
    return Live(
        Beams(tf.gather(live.beams.rows, rows), tf.gather(sums, rows), ids, notes),
        token_scores,
        DecoderState(_take(live.state.per_hypothesis, parents), _take(live.state.per_source, rows)),
    )


def _conclude(found: Hypotheses, request: Request) -> Hypotheses:
    """Drops the tokens that start every output, and gives samples their real scores."""
    options, counted = request.options, found.lengths + 1 - found.cut
    real = tf.range(tf.shape(found.ids)[2]) <= counted[:, :, None]
    sums = tf.reduce_sum(tf.where(real, found.token_scores, 0.0), axis=2)
    sampled = options.sampling & (found.scores > NO_SCORE)
    return Hypotheses(
        found.ids[:, :, 1 + request.lead :],
        found.token_scores[:, :, 1 + request.lead :],
        tf.maximum(found.lengths - request.lead, 0),
        tf.where(sampled, _score(sums, counted, options.length_penalty), found.scores),
        found.cut,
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


def _score(sums: Tensor, lengths: Tensor, length_penalty: Tensor) -> Tensor:
    """Even under a negative length penalty, a real score stays above that of an empty place."""
    return tf.maximum(sums / tf.cast(lengths, tf.float32) ** length_penalty, NO_SCORE / 2)


def _take(nest: Any, rows: Tensor) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), nest)


def true_rows(flags: Tensor) -> Tensor:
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
