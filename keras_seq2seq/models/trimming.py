"""A copy of a model that has only the tokens which a corpus needs."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.embeddings import TokenEmbedding
from keras_seq2seq.models import copying
from keras_seq2seq.models.copying import Model
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.models.wrapped import WholeModel
from keras_seq2seq.runtime import provenance
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text.trimming import Trimmed, renumbered, trim


def trimmed(model: Model, pairs: Iterable[Any]) -> Model:
    if model.tokenizer is None:
        raise InputError("This model has no tokenizer, so text cannot say which ids it needs.")
    if isinstance(model.decoder, WholeModel):
        raise InputError(
            "A model from Seq2Seq.from_model cannot be trimmed: it is not known which of its "
            "weights belong to which tokens."
        )
    copying.check_not_quantized(model)
    settings = settings_of(model)
    defaults = settings.search_defaults
    kept = trim(
        model.tokenizer, pairs, settings.term_style, defaults.glossary, settings.folds_capitals
    )

    # Along which axis a weight has a place for each token. A tied table counts as a table.
    choices = {id(weight): (kept.target_ids, -1) for weight in model.projection.weights}
    embeddings = {model.source_embedding: kept.source_ids, model.target_embedding: kept.target_ids}
    choices |= {id(x.table): (i, 0) for x, i in embeddings.items() if isinstance(x, TokenEmbedding)}

    def cut(weight: keras.Variable, value: np.ndarray, _: keras.Variable) -> np.ndarray:
        return value.take(*choices[id(weight)]) if id(weight) in choices else value

    copy = copying.with_tokenizer(model, kept.tokenizer, cut)
    new, suppressed = settings_of(copy), renumbered(defaults.suppress_tokens, kept.target_ids)
    new.search_defaults = defaults.replace(suppress_tokens=suppressed)
    new.has_new_tokens = settings.has_new_tokens
    new.provenance = settings.provenance.then(provenance.Trimmed(_summary(model, kept)))
    return copy


def _summary(model: keras.Model, kept: Trimmed) -> str:
    before = model.tokenizer
    tokens = f"{len(kept.target_ids):,} of {before.vocab_size:,}"
    if not sides_of(before).share_ids:
        source = f"{len(kept.source_ids):,} of {before.source_vocab_size:,}"
        tokens = f"{source} source and {tokens} target"
    scripts = f" Scripts: {', '.join(kept.scripts)}." if kept.scripts else ""
    pairs = "one pair" if kept.pairs == 1 else f"{kept.pairs:,} pairs"
    return f"Trimmed to {tokens} tokens, for {pairs}.{scripts}"
