"""What goes into a search and what comes out, whichever search it is."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.stand_ins import Roles


class SpecialIds(NamedTuple):
    pad: int
    start: int
    end: int


class DecoderState(NamedTuple):
    """What a decoder remembers between steps. Each part is a tensor or any nest of tensors.

    >>> import numpy as np
    >>> import keras_seq2seq as ks
    >>> state = ks.DecoderState(per_hypothesis=np.zeros((2, 64)), per_source=np.ones((2, 9, 64)))
    >>> state.per_source.shape
    (2, 9, 64)

    Attributes:
        per_hypothesis: Has a row for each hypothesis, and the search reorders those rows. It
            starts with one for each source. Later a source's hypotheses are neighbours, and all
            sources have equally many. An axis that starts with size 0 may grow.
        per_source: Has a row for each source that is still being searched. It is never copied
            per hypothesis.
    """

    per_hypothesis: Any
    per_source: Any


# (last ids [hypotheses], position, state) -> (logits [hypotheses, vocabulary], per_hypothesis)
Step = Callable[[Tensor, Tensor, DecoderState], tuple[Tensor, Any]]


class Request(NamedTuple):
    """All that is asked of a search, checked and in range.

    Lengths and prefixes count the tokens that a tokenizer puts before every target.
    """

    wanted: Tensor  # [batch] bool: False for blank and invalid rows, which are not searched
    max_lengths: Tensor  # [batch] int32
    beam_sizes: Tensor  # [batch] int32, wider where a row has constraints
    options: SimpleNamespace  # a scalar for each numeric search option, and `sampling`
    suppress_ids: Tensor  # [at least 1]
    prefix_ids: Tensor  # [batch, length + 1], in which every row ends with padding
    constraint_ids: Tensor  # [batch, at least 1, at least 1]
    constraint_kinds: Tensor  # [batch, terms], each a `ConstraintKind`
    row_seeds: Tensor  # [batch] int64
    forced_length: int  # how many of those tokens there are; they count as certain
    continuing: np.ndarray  # [vocabulary] bool: the tokens that go on with a word
    visible: np.ndarray | None = None  # [vocabulary] bool: those that spell more than space
    roles: Roles | None = None  # of the tokens in the names of stand-ins
    unknown_id: int = -1  # it is among `suppress_ids` unless it is allowed
    # Changes each step's logits: (logits, beams, position, notes) -> (logits, notes). Its `notes`
    # are any tensors with a row for each source, which the search carries along and returns.
    rules: Any = None
    preview: Any = None  # with a `Preview`, a step gives the features in place of their logits

    @property
    def vocab_size(self) -> int:
        return len(self.continuing)


class Hypotheses(NamedTuple):
    """Finished outputs. Values past an output's length have no meaning."""

    ids: Tensor  # [batch, n, length] int32
    token_scores: Tensor  # [batch, n, length]
    lengths: Tensor  # [batch, n] int32, without the end token
    scores: Tensor  # [batch, n]
    cut: Tensor  # [batch, n] int32: 1 where the length limit ended it
    notes: Any = ()  # those of the request's `rules`
