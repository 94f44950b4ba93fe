"""Beam search, as a small state and pure functions over it. A beam of one is greedy search.

Shapes: `batch` counts all sources, `rows` those still being searched, and `beams` their live
hypotheses. There is one beam at first, so the first step does no duplicate work.

At most steps nothing ends, and the likeliest continuations simply become the beam. Such a quiet
step skips all other bookkeeping, which would take a small model longer than its layers do.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.choosing import Chooser
from keras_seq2seq.search.contract import (
    Beams,
    Choice,
    DecoderState,
    Hypotheses,
    Request,
    SpecialIds,
    Step,
    flat_places,
    top,
)
from keras_seq2seq.search.finishing import Finished, Limits
from keras_seq2seq.tensors import Tensor


class Live(NamedTuple):
    beams: Beams
    parents: Tensor  # [rows * beams], the last step's hypothesis that each one continues
    kept: Tensor  # [rows], the place of each among the last step's rows
    quiet_until: Tensor  # the first position at which a step must not be quiet


def beam_search(step: Step, state: DecoderState, request: Request, ids: SpecialIds) -> Hypotheses:
    """Returns the `n_best` finished hypotheses of each source."""
    chooser, limits = Chooser(request, ids), Limits.of(request)
    widest = tf.reduce_max(request.beam_sizes)

    def advance(position: Tensor, live: Live, state: DecoderState, finished: Finished) -> Any:
        # One copy of the decoder's state both reorders the beams and drops the finished rows.
        per_source = _take(state.per_source, live.kept)
        state = DecoderState(_take(state.per_hypothesis, live.parents), per_source)
        logits, per_hypothesis = step(live.beams.ids[:, -1], position, state)
        beams, length = live.beams, position + 1
        outlook = chooser.outlook(logits, beams)

        def quiet() -> tuple[Live, Finished]:
            best = outlook.likeliest
            grown = beams.extended(best, tf.gather(beams.notes, best.parents))
            return live._replace(beams=grown, parents=best.parents, kept=outlook.rows), finished

        def eventful() -> tuple[Live, Finished]:
            choice, own = chooser.choose(outlook, beams, position), limits.of_rows(beams.rows)
            ends = tf.reshape(tf.equal(choice.best.tokens, ids.end), tf.shape(choice.best.sums))
            candidates = beams.extended(choice.best, choice.notes)
            stored, to_beat = finished.add(candidates, ends, choice.may_stop, length, own)

            sums, survivors = _survivors(candidates.sums, ends, own, widest)
            go_on = own.can_improve(tf.reduce_max(sums, axis=1), to_beat, length)
            # A row that has enough outputs must ask at every step whether it can improve on them.
            last_quiet = tf.where(to_beat > NO_SCORE, 0, own.lengths - 1)
            until = chooser.quiet_until(length, last_quiet, go_on)
            return _keep(candidates, choice, sums, survivors, true_rows(go_on), until), stored

        is_quiet = chooser.is_quiet(outlook, position, live.quiet_until)
        live, finished = tf.cond(is_quiet, quiet, eventful)
        result = length, live, DecoderState(per_hypothesis, per_source), finished
        return tf.nest.map_structure(_assume_shape, result, shapes)

    rows = true_rows(request.wanted)
    until = chooser.quiet_until(0, limits.lengths - 1, request.wanted)
    live = Live(Beams.start(rows, ids.start, chooser.notes), rows, rows, until)
    start = (tf.constant(0), live, state, Finished.none_yet(request, limits))
    shapes = _loop_shapes(*start)
    *_, finished = tf.while_loop(
        lambda position, live, *_: tf.size(live.kept, tf.int64) > 0, advance, start, shapes
    )
    return finished.conclude(request)


def _survivors(sums: Tensor, ends: Tensor, limits: Limits, widest: Tensor) -> tuple[Tensor, Tensor]:
    """The sums of each row's first candidates that do not end, and their places in rows * k."""
    _, first = top(tf.cast(~ends, tf.float32), widest)  # of equals, the earlier comes first
    places = flat_places(first, sums)
    in_beam = tf.range(tf.shape(first)[1]) < limits.beam_sizes[:, None]
    sums = tf.gather(tf.reshape(tf.where(ends, NO_SCORE, sums), [-1]), places)
    return tf.where(in_beam, sums, NO_SCORE), places


def _keep(
    candidates: Beams, choice: Choice, sums: Tensor, survivors: Tensor, rows: Tensor, until: Tensor
) -> Live:
    chosen = tf.reshape(tf.gather(survivors, rows), [-1])
    parents, *history = _take(
        (choice.best.parents, candidates.ids, candidates.token_scores, candidates.notes), chosen
    )
    return Live(Beams(*_take((candidates.rows, sums), rows), *history), parents, rows, until)


def _take(nest: Any, rows: Tensor) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), nest)


def true_rows(flags: Tensor) -> Tensor:
    return tf.cast(tf.reshape(tf.where(flags), [-1]), tf.int32)


def _loop_shapes(position: Tensor, live: Live, state: DecoderState, finished: Finished) -> Any:
    """Every size may change from step to step, except the feature axes of the decoder's state."""

    def any_size(tensor: Tensor) -> tf.TensorShape:
        return tf.TensorShape([None] * tensor.shape.rank)

    def fixed_features(tensor: Tensor) -> tf.TensorShape:
        return tf.TensorShape([None, *(size or None for size in tensor.shape[1:])])

    live_shapes, finished_shapes = tf.nest.map_structure(any_size, (live, finished))
    state_shapes = tf.nest.map_structure(fixed_features, state)
    return position.shape, live_shapes, state_shapes, finished_shapes


def _assume_shape(tensor: Tensor, shape: tf.TensorShape) -> Tensor:
    tensor.set_shape(shape)
    return tensor
