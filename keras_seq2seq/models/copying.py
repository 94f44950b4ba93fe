"""Copies of a model: with LoRA's updates merged, with more or fewer tokens, or quantized."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import keras
import numpy as np

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.layers.embeddings import TokenEmbedding
from keras_seq2seq.models import lora
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.models.wrapped import WholeModel
from keras_seq2seq.runtime import provenance
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, describe_tokenizer, sides_of, with_sides
from keras_seq2seq.text.trimming import Trimmed, renumbered, trim

Model = TypeVar("Model", bound=keras.Model)
# From a weight, its value and the copy's weight, to the value for that.
Adapt = Callable[[keras.Variable, np.ndarray, keras.Variable], np.ndarray]

_INSTEAD = (
    "For a Seq2Seq with new weights, use type(model).from_config(model.get_config()), and for one "
    "with the same weights, copy.deepcopy(model)."
)


def merged(model: Model) -> Model:
    """The model itself, or a copy with LoRA's updates added to its weights."""
    return _copy(model, {}, lambda _, value, __: value) if lora.is_enabled(model) else model


def with_characters(model: Model, characters: Sequence[str]) -> Model:
    tokenizer = model.tokenizer
    sides = sides_of(tokenizer).both if tokenizer else ()
    vocabularies = {
        side.vocabulary for side in sides if isinstance(side.vocabulary, SubwordVocabulary)
    }
    if not sides or any(side.vocabulary not in vocabularies for side in sides):
        raise InputError("Characters can be added only to SentencePiece vocabularies.")
    if odd := [each for each in characters if not isinstance(each, str) or len(each) != 1]:
        raise InputError(f"Expected single characters; got {odd[0]!r:.80}.")
    larger: dict[Any, Any] = {
        each: piece_models.extended(each, characters) for each in vocabularies
    }
    source, target = (dataclasses.replace(x, vocabulary=larger[x.vocabulary]) for x in sides)
    tables = {id(x.table) for x in all_layers(model) if isinstance(x, TokenEmbedding)}

    def grow(old: keras.Variable, value: np.ndarray, new: keras.Variable) -> np.ndarray:
        axis = 0 if id(old) in tables else -1
        return _grown(value, new.shape[axis] - value.shape[axis], axis)

    copy = with_tokenizer(model, with_sides(tokenizer, source, target), grow)
    settings_of(copy).has_new_tokens = True
    return copy


def with_tokenizer(model: Model, tokenizer: Tokenizer, adapt: Adapt) -> Model:
    its_own = dict.fromkeys(["vocab_size", "source_vocab_size", "pad_id", "bos_id", "eos_id"])
    return _copy(model, its_own | {"tokenizer": describe_tokenizer(tokenizer)}, adapt)


def check_not_quantized(model: keras.Model) -> None:
    if quantized_layers(model):
        raise InputError(
            "The weights of a quantized model cannot be changed. Trim it or add characters before "
            "quantize(). To merge LoRA's updates, save the model and load it."
        )


def _copy(model: Model, changes: dict[str, Any], adapt: Adapt) -> Model:
    check_not_quantized(model)
    copy = type(model).from_config(model.get_config() | changes)
    for (old, value), new in zip(lora.merged_weights(model), copy.weights, strict=True):
        new.assign(adapt(old, value, new))
    return copy


def _grown(value: np.ndarray, count: int, axis: int) -> np.ndarray:
    """New tokens start near the mean one, so that they disturb no prediction, but apart."""
    if not count:
        return value
    shape = list(value.shape)
    shape[axis] = count
    noise = np.random.default_rng(0).normal(size=shape) * value.std(axis, keepdims=True)
    return np.concatenate([value, value.mean(axis, keepdims=True) + 0.3 * noise], axis)


def trimmed_copy(model: Model, pairs: Iterable[Any]) -> Model:
    if model.tokenizer is None:
        raise InputError("This model has no tokenizer, so text cannot say which ids it needs.")
    if SpeechTokens.of(model.tokenizer):
        raise InputError("Whisper cannot be trimmed, for its search needs its own ids.")
    if isinstance(model.decoder, WholeModel):
        raise InputError(
            "A model from Seq2Seq.from_model cannot be trimmed: it is not known which of its "
            "weights belong to which tokens."
        )
    check_not_quantized(model)
    settings = settings_of(model)
    defaults = settings.search_defaults
    kept = trim(
        model.tokenizer, pairs, settings.term_style, defaults.glossary, settings.folds_capitals
    )

    # Along which axis a weight has a place for each token. A tied table counts as a table.
    choices = {id(weight): (kept.target_ids, -1) for weight in model.projection.weights}
    embeddings = {model.source_embedding: kept.source_ids, model.target_embedding: kept.target_ids}
    for embedding, ids in embeddings.items():  # an ensemble's has one for each member
        inside = all_layers(embedding)
        choices |= {id(x.table): (ids, 0) for x in inside if isinstance(x, TokenEmbedding)}

    def cut(weight: keras.Variable, value: np.ndarray, _: keras.Variable) -> np.ndarray:
        return value.take(*choices[id(weight)]) if id(weight) in choices else value

    copy = with_tokenizer(model, kept.tokenizer, cut)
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


def quantized_layers(model: keras.Model) -> dict[str, Any]:
    """How each was quantized, by its number. The configs know nothing of that."""
    return {
        str(number): keras.saving.serialize_keras_object(layer.quantization_config)
        for number, layer in enumerate(_weighted_layers(model))
        if layer.quantization_mode
    }


def quantize_like(model: keras.Model, description: dict[str, Any]) -> None:
    """Gives a new model the variables that the described one has."""
    layers = _weighted_layers(model)
    for number, stored in description.items():
        layer, config = layers[int(number)], keras.saving.deserialize_keras_object(stored)
        if not layer.quantization_mode:  # the config of a wrapped model does know
            layer.quantize(config.mode, type_check=False, config=config)


def _weighted_layers(model: keras.Model) -> list[Any]:
    return [layer for layer in all_layers(model) if hasattr(layer, "quantization_config")]


@contextmanager
def cloning_advised() -> Iterator[None]:
    """`clone_model` goes layer by layer, and a tied output layer cannot be made from its config."""
    try:
        yield
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"clone_model cannot copy these layers one by one. {_INSTEAD}") from error
    notify(f"clone_model gives a plain Keras model, which cannot generate. {_INSTEAD}")
