"""Logits processors: each changes the next token's log-probabilities for one option.

An option that the table in `runtime/options.py` calls a `Processor` has the file of its name here,
with one function, `process(log_probs, value, context)`. docs/extending.md shows how to add one.
"""

import importlib
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE, Processor, options_of_kind
from keras_seq2seq.search.constraints import Terms, next_tokens
from keras_seq2seq.search.contract import Request, SpecialIds
from keras_seq2seq.search.hypotheses import Beams
from keras_seq2seq.search.ops import assume_shape, branch, extents, gather_rows, multi_hot
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.stand_ins import Roles


class Context(NamedTuple):
    """What a logits processor can know."""

    # [hypotheses, 1 + position]: padding, then the output so far. ONNX takes empty tensors badly.
    ids: Tensor
    position: Tensor  # of the next token, from 0
    sources: Tensor  # [hypotheses], the place of each one's source in the batch
    model_log_probs: Tensor  # [hypotheses, vocabulary], before any processor
    needed: Tensor  # [hypotheses, terms]: tokens that a constraint needs next, or padding
    terms: Terms  # each hypothesis's constraints
    term_progress: Tensor  # [hypotheses, terms]
    special_ids: SpecialIds
    request: Request


class BannedTokens:
    """`suppress_tokens`, `allow_unknown` and `min_length`.

    They are the same for every hypothesis, so they are a bias, which also works on the top tokens
    alone. Like every processor it comes after the softmax, so that scores stay the model's.
    """

    def __init__(self, request: Request, ids: SpecialIds) -> None:
        never = tf.concat([request.suppress_ids, list({ids.pad, ids.start} - {ids.end})], 0)
        banned = multi_hot(never[None], request.vocab_size)[0]
        self.count = tf.cast(tf.reduce_sum(banned), tf.int32)
        self._late_bias = banned * NO_SCORE
        self.early_bias = tf.tensor_scatter_nd_update(  # it bans the end too
            self._late_bias, tf.constant([[ids.end]], tf.int64), [NO_SCORE]
        )
        # No real source may get an empty output.
        self._shortest = tf.maximum(request.options.min_length, 1) + request.forced_length

    def bias(self, position: Tensor) -> Tensor:
        """[vocabulary]: 0, or `NO_SCORE` for a token that is banned at that position."""
        return tf.where(position < self._shortest, self.early_bias, self._late_bias)

    def bias_of(self, tokens: Tensor, position: Tensor) -> Tensor:
        early, late = (tf.gather(each, tokens) for each in (self.early_bias, self._late_bias))
        return tf.where(position < self._shortest, early, late)


class LogitsProcessors:
    """The table's processors in its order, then constraints, then prefixes, which overrule all.

    Each is a branch of the graph, so one left off costs nothing.
    """

    def __init__(self, request: Request, ids: SpecialIds) -> None:
        self._request, self._ids = request, ids
        self._terms = Terms.of(request.constraint_ids, request.constraint_kinds, ids.pad)
        self.constrained = tf.constant(False)
        if not request.rules:  # which leave no room for constraints, so the graph leaves them out
            self.constrained = tf.reduce_max(self._terms.lengths) > 0
        self.prefix_lengths = extents(request.prefix_ids, ids.pad)  # padding inside one is free
        self._longest_prefix = tf.reduce_max(self.prefix_lengths)
        self._is_on = {
            name: tf.not_equal(getattr(request.options, name), option.default)
            for name, option in options_of_kind(Processor).items()
        }
        self._for_all = reduce(operator.or_, self._is_on.values(), request.options.sampling)
        self._throughout = self._for_all | self.constrained

    def apply_at(self, position: Tensor) -> Tensor:
        """Whether any processor, or sampling, needs every token's score at that position."""
        return self._throughout | (position < self._longest_prefix)

    def apply_until(self, never: int) -> Tensor:
        """[batch]: the position from which a source by itself would need none."""
        has_terms = tf.reduce_max(self._terms.lengths, axis=1) > 0
        return tf.where(self._for_all | has_terms, never, self.prefix_lengths)

    def context(self, model_log_probs: Tensor, beams: Beams, position: Tensor) -> Context:
        width = tf.shape(beams.cum_log_probs)[1]
        sources = tf.gather(beams.rows, tf.range(tf.size(beams.cum_log_probs)) // width)
        terms, progress = gather_rows(self._terms, sources), beams.state.term_progress
        return Context(
            ids=tf.where(tf.range(position + 1) > 0, beams.ids, self._ids.pad),
            position=position,
            sources=sources,
            model_log_probs=model_log_probs,
            needed=next_tokens(terms, progress, self._ids.pad),
            terms=terms,
            term_progress=progress,
            special_ids=self._ids,
            request=self._request,
        )

    def __call__(self, log_probs: Tensor, context: Context) -> Tensor:
        for name, is_on in self._is_on.items():
            process = importlib.import_module(f"{__package__}.{name}").process
            value = getattr(self._request.options, name)
            log_probs = _when(is_on, partial(process, log_probs, value, context), log_probs)
        restricted = partial(_meet_constraints, log_probs, context)
        log_probs = _when(self.constrained, restricted, log_probs)
        forced = partial(_force_prefixes, log_probs, context)
        return _when(context.position < self._longest_prefix, forced, log_probs)


def _when(condition: Tensor, changed: Callable[[], Tensor], unchanged: Tensor) -> Tensor:
    return assume_shape(branch(condition, changed, lambda: unchanged), unchanged.shape)


def _meet_constraints(log_probs: Tensor, context: Context) -> Tensor:
    """What required terms rule out and let in. `constraints.py` makes the beam reach them."""
    if context.request.roles:
        log_probs = _no_spare_stand_ins(log_probs, context, context.request.roles)
    return _whole_terms(_admit_unknown(log_probs, context), context)


def _no_spare_stand_ins(log_probs: Tensor, context: Context, roles: Roles) -> Tensor:
    """Where a row has stand-ins, a name can be finished only if it is due."""
    named = _any((context.terms.kinds > 0) & (context.terms.lengths > 1))
    begun = tf.gather(roles.starts, context.ids[:, -1])[:, None]
    due = tf.gather(multi_hot(context.needed, len(roles.ids)), roles.ids, axis=1) > 0
    return tf.where(named & (begun & roles.ends & ~due | roles.holds), NO_SCORE, log_probs)


def _admit_unknown(log_probs: Tensor, context: Context) -> Tensor:
    """Gives the unknown token its own score back wherever a term needs it."""
    unknown_id = context.request.unknown_id
    is_it = tf.equal(tf.range(context.request.vocab_size), unknown_id)
    needs_it = _any(tf.equal(context.needed, unknown_id))
    return tf.where(needs_it & is_it, context.model_log_probs, log_probs)


def _whole_terms(log_probs: Tensor, context: Context) -> Tensor:
    """An output cannot end before it has every term, nor run a term on into a longer word."""
    terms, progress, request = context.terms, context.term_progress, context.request
    unmet = _any(progress < terms.lengths)
    # The unknown token as a stand-in runs on into nothing, and among characters has no space.
    is_word = terms.lengths > tf.cast(terms.kinds > 0, tf.int32)
    final = tf.equal(tf.range(tf.shape(terms.ids)[2]), terms.lengths[:, :, None] - 1)
    # A name may end inside a token such as "1/", which has closed the word already.
    is_word &= tf.equal(tf.reduce_sum(terms.ids * tf.cast(final, tf.int32), 2), context.ids[:, -1:])
    just_met = _any(tf.equal(progress, terms.lengths) & is_word)
    is_end = tf.equal(tf.range(request.vocab_size), context.special_ids.end)
    return tf.where(unmet & is_end | just_met & request.continuing, NO_SCORE, log_probs)


def _any(flags: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32), axis=1, keepdims=True) > 0


def _force_prefixes(log_probs: Tensor, context: Context) -> Tensor:
    """A forced token keeps the model's own score, whatever else would rule it out."""
    request, position = context.request, context.position
    forced = tf.gather(tf.gather(request.prefix_ids, position, axis=1), context.sources)[:, None]
    own = context.model_log_probs * tf.cast(position >= request.forced_length, tf.float32)
    only = tf.where(tf.equal(tf.range(request.vocab_size)[None], forced), own, NO_SCORE)
    return tf.where(tf.equal(forced, context.special_ids.pad), log_probs, only)
