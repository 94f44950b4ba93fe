"""Where in the source a decoder looks for each target token."""

import warnings
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_seq2seq.errors import InputError, Notice
from keras_seq2seq.layers.base import on_cross_attention
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.speech import framing_tokenizer
from keras_seq2seq.runtime.sources import TokenSources
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND, AudioSources
from keras_seq2seq.text.subwords import BytePairVocabulary
from keras_seq2seq.text.tokenizer import sides_of


class AttentionMap(NamedTuple):
    weights: np.ndarray  # [target, source]
    source_labels: list[str]
    target_labels: list[str]
    seconds: float | None  # of a source that is a recording


def attention_map(
    model: keras.Model, source: Any, target: Any, layer: int, head: int | None
) -> AttentionMap:
    network, tokenizer = network_of(model), model.tokenizer
    space = network.space
    source = space.sources.prepare(source, tokenizer)
    hears = isinstance(space.sources, AudioSources)
    if isinstance(space.sources, AudioSources) and len(source) > space.sources.positions:
        seconds = space.sources.positions / POSITIONS_A_SECOND
        raise InputError(f"Attention needs a clip that fits the window of {seconds:g} seconds.")
    if hears and tokenizer:
        with warnings.catch_warnings(action="ignore", category=Notice):  # it is about training
            tokenizer = framing_tokenizer(model, [(source, "")])  # Whisper expects a language
        target = model.generate([source])[0] if target is None else target
        if isinstance(target, str):
            target = sides_of(tokenizer).target.vocabulary.word_start + target.lstrip()
    if target is None:
        # Outputs leave out the tokens that start every target.
        forced = sides_of(tokenizer).target.prefix_ids if tokenizer else ()
        target = [*forced, *model.search([source])[0].hypotheses[0].ids, space.ids.end]
    elif isinstance(target, str) and tokenizer:
        target = tokenizer.encode(target, "target")
    target = TokenSources(space.vocab_size, space.ids.pad).prepare(target, None)
    if not len(source) or not len(target):
        raise InputError("Attention needs a source and a target that are not empty.")

    layers: list[Any] = []
    with on_cross_attention.calling(layers.append):
        logits = model(
            [*space.sources.batch([source], 1, len(source)), target[None]], training=False
        )
    if not layers:
        raise InputError("This model's decoder has no attention.")
    heads = network.decoding.attention_by_token(_pick("layer", layers, layer), logits, target[None])
    heads = ops.convert_to_numpy(ops.cast(heads, "float32"))[0]
    if hears:  # without the silence that fills a window
        heads = heads[..., : len(source)]
    weights = heads.mean(axis=0) if head is None else _pick("head", heads, head)

    def labels(sequence: np.ndarray, side: str) -> list[str]:
        if sequence.ndim > 1:
            return [str(position) for position in range(len(sequence))]
        if not tokenizer:
            return [str(i) for i in sequence]
        tokens = tokenizer.tokens(sequence, side)
        vocabulary = getattr(sides_of(tokenizer), side).vocabulary
        if not isinstance(vocabulary, BytePairVocabulary):
            return tokens
        spelt = (vocabulary.surface(i).decode(errors="backslashreplace") for i in sequence)
        return [text or token for text, token in zip(spelt, tokens, strict=True)]

    length = len(source) / POSITIONS_A_SECOND if hears else None
    return AttentionMap(weights, labels(source, "source"), labels(target, "target"), length)


def _pick(name: str, choices: Any, index: int) -> Any:
    if not -len(choices) <= index < len(choices):
        raise InputError(
            f"{name}={index} does not exist: there are {len(choices)}, counted from 0."
        )
    return choices[index]
