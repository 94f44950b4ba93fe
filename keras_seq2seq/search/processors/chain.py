"""Running the processors in order. Each is a branch of the graph, so one left off costs nothing."""

import importlib
import operator
from collections.abc import Callable
from functools import partial, reduce

import tensorflow as tf

from keras_seq2seq.runtime.option_kinds import Processor
from keras_seq2seq.runtime.options import options_of_kind
from keras_seq2seq.search.branching import branch
from keras_seq2seq.search.constraints import Terms, next_tokens
from keras_seq2seq.search.contract import Request, SpecialIds
from keras_seq2seq.search.indexing import count, gather_rows
from keras_seq2seq.search.live import Beams
from keras_seq2seq.search.processors import constraints, prefixes
from keras_seq2seq.search.processors.context import Context
from keras_seq2seq.tensors import Tensor


class LogitsProcessors:
    """The table's processors in its order, then constraints, then prefixes, which overrule all."""

    def __init__(self, request: Request, ids: SpecialIds) -> None:
        self._request, self._ids = request, ids
        self._terms = Terms.of(request.constraint_ids, request.constraint_kinds, ids.pad)
        self.constrained = tf.reduce_max(self._terms.lengths) > 0
        self.prefix_lengths = count(request.prefix_ids != ids.pad)
        self._longest_prefix = tf.reduce_max(self.prefix_lengths)
        self._is_on = {
            name: tf.not_equal(getattr(request.options, name), option.default)
            for name, option in options_of_kind(Processor).items()
        }
        always = self.constrained | request.options.sampling
        self._throughout = reduce(operator.or_, self._is_on.values(), always)

    def apply_at(self, position: Tensor) -> Tensor:
        """Whether any processor, or sampling, needs every token's score at that position."""
        return self._throughout | (position < self._longest_prefix)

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
        restricted = partial(constraints.restrict, log_probs, context)
        log_probs = _when(self.constrained, restricted, log_probs)
        forced = partial(prefixes.force, log_probs, context)
        return _when(context.position < self._longest_prefix, forced, log_probs)


def _when(condition: Tensor, changed: Callable[[], Tensor], unchanged: Tensor) -> Tensor:
    return tf.ensure_shape(branch(condition, changed, lambda: unchanged), unchanged.shape)
