"""Beam search, as a small state and pure functions over it. A beam of one is greedy search.

A step runs the decoder, takes the top 2 * beam candidates, moves those that end to the finished
hypotheses, and keeps the best of the others alive. A source leaves the batch once no live
hypothesis can beat its finished ones.

At most steps nothing ends, and the top candidates simply become the beam. That fast path skips all
other bookkeeping, which would take a small model longer than its layers do.

Shapes: `batch` counts all sources, `rows` those still being searched, and `beams` their live
hypotheses. There is one beam at first, so the first step does no duplicate work.
"""

from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.candidates import CandidateSelector
from keras_seq2seq.search.contract import DecoderState, Hypotheses, Request, SpecialIds, Step
from keras_seq2seq.search.hypotheses import Beams, Finished, StoppingCriteria
from keras_seq2seq.search.ops import assume_shape, branch, flat_places, gather_rows, top, true_rows
from keras_seq2seq.tensors import Tensor


class BeamState(NamedTuple):
    beams: Beams
    parents: Tensor  # [rows * beams], the last step's hypothesis that each one continues
    fast_until: Tensor  # the first position at which the fast path is closed


def beam_search(step: Step, state: DecoderState, request: Request, ids: SpecialIds) -> Hypotheses:
    """Returns the `n_best` finished hypotheses of each source."""
    selector, criteria = CandidateSelector(request, ids), StoppingCriteria.of(request)

    def until_a_row_leaves(*given: Any) -> Any:
        """So the sources' state, which may be large, is copied only when one of them is done."""
        rows = given[1].beams.rows
        per_source = gather_rows(state.per_source, rows)
        return tf.while_loop(
            lambda position, live, *_: tf.size(live.beams.rows) >= tf.size(rows),
            partial(advance, per_source),
            given,
            shapes,
        )

    def advance(
        per_source: Any, position: Tensor, live: BeamState, own: Any, finished: Finished, notes: Any
    ) -> Any:
        # One copy both reorders the beams and drops the finished rows.
        own = DecoderState(gather_rows(own, live.parents), per_source)
        beams, length = live.beams, position + 1
        logits, per_hypothesis = step(beams.ids[:, -1], position, own)
        if request.rules:
            logits, notes = request.rules(logits, beams, position, notes)
        scores = selector.score(logits, beams, position)

        def fast_path() -> tuple[BeamState, Finished]:
            topk = scores.topk
            grown = beams.extended(topk, beams.state)
            return live._replace(beams=grown, parents=topk.parents), finished

        def full_step() -> tuple[BeamState, Finished]:
            topk, processor_state, may_stop = selector.select(scores, beams, position)
            grown, own = beams.extended(topk, processor_state), criteria.of_rows(beams.rows)
            ends = tf.reshape(tf.equal(topk.tokens, ids.end), tf.shape(topk.cum_log_probs))
            stored, to_beat = finished.add(grown, ends, may_stop, length, own)

            live_log_probs, places = _best_unfinished(grown, ends, own, selector.widest_beam)
            go_on = own.can_improve(tf.reduce_max(live_log_probs, axis=1), to_beat, length)
            # A row that has enough outputs must ask at every step whether it can improve on them.
            by_row = tf.where(to_beat > NO_SCORE, 0, own.max_lengths - 1)
            fast_until = selector.fast_until(length, by_row, go_on)
            grown = grown._replace(cum_log_probs=live_log_probs)
            return _keep(grown, topk.parents, places, true_rows(go_on), fast_until), stored

        is_fast = selector.allows_fast_path(scores, position, live.fast_until)
        live, finished = branch(is_fast, fast_path, full_step)
        result = length, live, per_hypothesis, finished, notes
        return tf.nest.map_structure(assume_shape, result, shapes)

    rows = true_rows(request.wanted)
    beams = Beams.start(rows, ids.start, terms=tf.shape(request.constraint_ids)[1])
    live = BeamState(beams, rows, selector.fast_until(0, criteria.max_lengths - 1, request.wanted))
    none_yet, notes = Finished.none_yet(request, criteria), getattr(request.rules, "notes", ())
    start = (tf.constant(0), live, state.per_hypothesis, none_yet, notes)
    shapes = _loop_shapes(*start)
    *_, finished, notes = tf.while_loop(
        lambda position, live, *_: tf.size(live.beams.rows) > 0, until_a_row_leaves, start, shapes
    )
    return finished.conclude(request)._replace(notes=notes)


def _best_unfinished(
    candidates: Beams, ends: Tensor, criteria: StoppingCriteria, count: Tensor
) -> tuple[Tensor, Tensor]:
    """Each row's first candidates that do not end: log-probabilities, and places in rows * k."""
    _, first = top(tf.cast(~ends, tf.float32), count)  # of equals, the earlier comes first
    places = flat_places(first, ends)
    log_probs = tf.reshape(tf.where(ends, NO_SCORE, candidates.cum_log_probs), [-1])
    return tf.where(criteria.in_beam(first), tf.gather(log_probs, places), NO_SCORE), places


def _keep(
    grown: Beams, parents: Tensor, places: Tensor, rows: Tensor, fast_until: Tensor
) -> BeamState:
    """Keeps the hypotheses at `places`, of those `rows`."""
    chosen = tf.reshape(tf.gather(places, rows), [-1])
    by_row = gather_rows((grown.rows, grown.cum_log_probs), rows)
    by_hypothesis = gather_rows((grown.ids, grown.token_scores, grown.state), chosen)
    return BeamState(Beams(*by_row, *by_hypothesis), tf.gather(parents, chosen), fast_until)


def _loop_shapes(position: Tensor, live: BeamState, state: Any, *others: Any) -> Any:
    """Every size may change from step to step, except the feature axes of the decoder's state."""

    def any_size(tensor: Tensor) -> tf.TensorShape:
        return tf.TensorShape([None] * tensor.shape.rank)

    def fixed_features(tensor: Tensor) -> tf.TensorShape:
        return tf.TensorShape([None, *(size or None for size in tensor.shape[1:])])

    live_shapes, other_shapes = tf.nest.map_structure(any_size, (live, others))
    state_shapes = tf.nest.map_structure(fixed_features, state)
    return position.shape, live_shapes, state_shapes, *other_shapes
