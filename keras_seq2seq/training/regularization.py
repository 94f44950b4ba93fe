"""How much noise keeps a new model from learning a small corpus by heart."""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import keras
import numpy as np

from keras_seq2seq.corpus.corpus import Corpus
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder
from keras_seq2seq.models.presets import DROPOUT
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.recipe import Recipe

_SAMPLE = 2000  # pairs, from which the corpus's tokens are counted
_WEIGHTS_PER_TOKEN = 3  # of the targets; a model with fewer has little room to learn them by heart
# Noise slows learning, so it pays only in a run of this many epochs and steps.
_EPOCHS, _STEPS = 25, 1000


class Regularization(NamedTuple):
    dropout: float = DROPOUT
    subword_sampling: float = 0.0


def regularized(
    make_model: Callable[[float], Seq2Seq],
    folder: RunFolder,
    pairs: Corpus,
    recipe: Recipe,
    batch_tokens: int,
    given: dict[str, float],
    seed: int,
) -> tuple[Seq2Seq, float]:
    """The model for a run, and the share of subwords to cut if the run is new.

    `make_model` takes the dropout. What the user has `given` stands.
    """

    def seeded(dropout: float) -> Seq2Seq:
        keras.utils.set_random_seed(seed)
        return make_model(dropout)

    begun = Regularization(folder.begun_with("architecture", "encoder.dropout", DROPOUT))
    usual = begun._replace(**given)
    model = seeded(usual.dropout)
    if folder.started:
        return model, usual.subword_sampling
    suited = regularization_for(model, pairs, recipe, batch_tokens)._replace(**given)
    if flags := [
        f"--{name.replace('_', '-')} {value:g}"
        for name, value in suited._asdict().items()
        if value != getattr(usual, name)
    ]:
        folder.say(f"The run will see a small corpus many times, so it has {' and '.join(flags)}.")
    if suited.dropout != usual.dropout:
        model = seeded(suited.dropout)
    return model, suited.subword_sampling


def regularization_for(
    model: Seq2Seq, pairs: Corpus, recipe: Recipe, batch_tokens: int
) -> Regularization:
    """More than the usual, if a Transformer is large for its corpus and will see it many times."""
    tokenizer, weights = model.tokenizer, model.count_params()
    transformer = isinstance(model.encoder, TransformerEncoder) and isinstance(
        model.decoder, TransformerDecoder
    )
    if not (tokenizer and transformer) or len(pairs) * _WEIGHTS_PER_TOKEN > weights:
        return Regularization()
    sources, targets = _tokens_in(pairs, tokenizer)
    steps_per_epoch = math.ceil(max(sources, targets) / batch_tokens)
    steps = recipe.expected_steps(steps_per_epoch, weights)
    if targets * _WEIGHTS_PER_TOKEN > weights or steps < max(_EPOCHS * steps_per_epoch, _STEPS):
        return Regularization()
    has_subwords = any(side.vocabulary.halves() for side in sides_of(tokenizer).both)
    return Regularization(dropout=0.25, subword_sampling=0.1 if has_subwords else 0.0)


def _tokens_in(pairs: Corpus, tokenizer: Tokenizer) -> list[float]:
    """Of the sources and of the targets. The sample is spread, for a corpus may be sorted."""
    lengths = [
        (len(tokenizer.encode(source)), len(tokenizer.encode(target, "target")))
        for source, target in islice(pairs, 0, None, math.ceil(len(pairs) / _SAMPLE))
    ]
    return list(np.mean(lengths, axis=0) * len(pairs))
