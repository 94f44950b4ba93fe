"""What a speech model takes from its training pairs beside weights: a language and a window."""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.backend.current import backend
from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.models.interface import network_of, settings_of
from keras_seq2seq.models.task import set_defaults
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND, AudioSources
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.tokenizer import Tokenizer

_SAMPLE = 12  # clips, on which the language is detected
_ENOUGH_CLIPS = 200  # to unlearn the silence that fills Whisper's window
_HEADROOM = 1.2  # of a window, over the longest clip


def framing_tokenizer(model: keras.Model, pairs: Iterable[Any]) -> Tokenizer:
    """The model's. If that leaves the language open, a copy that has the language of the pairs."""
    speech = SpeechTokens.of(model.tokenizer)
    if speech.language or not speech.languages:
        return model.tokenizer
    step = math.ceil(sum(1 for _ in pairs) / _SAMPLE) or 1  # a corpus may be sorted
    shares = []
    for source, _ in islice(checked_pairs(pairs), 0, None, step):
        with suppress(InputError):  # it is named when the pairs are encoded
            shares.append(_language_shares(model, source, list(speech.languages.values())))
    if not shares:
        return speech.with_defaults("en", None)
    best = np.mean(shares, axis=0).argmax()
    code, count = list(speech.languages)[best], np.sum(np.argmax(shares, axis=1) == best)
    notify(
        f"The language is taken to be {code}, which the model hears in {count} of {len(shares)} "
        "clips. --source-language, or set_search_defaults(source_language=...), names another."
    )
    return speech.with_defaults(code, None)


def _language_shares(model: keras.Model, source: Any, ids: list[int]) -> np.ndarray:
    network = network_of(model)
    sources: Any = network.space.sources
    clip = sources.prepare(source, model.tokenizer)[: sources.positions]
    with backend.without_gradients(), network.generating(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You are using a softmax")  # over the first key
        inputs = [ops.convert_to_tensor(x) for x in sources.batch([clip], 1, sources.positions)]
        logits = network.logits(inputs, ops.zeros((1, 1), "int32"))
        return ops.convert_to_numpy(ops.softmax(ops.take(logits[0, 0], np.array(ids))))


def fix_language(model: keras.Model, tokenizer: Tokenizer) -> None:
    """To the one that the tokenizer frames targets with."""
    if (code := SpeechTokens.of(tokenizer).language) != SpeechTokens.of(model.tokenizer).language:
        set_defaults(model, {"source_language": code})


def learn_speech(model: keras.Model, pairs: EncodedPairs) -> None:
    """Makes the model what training on those pairs will make of it."""
    fix_language(model, pairs.tokenizer)
    settings, network = settings_of(model), network_of(model)
    # Whisper's settings ban brackets, colons and more, which these transcripts may have.
    banned = set(settings.search_defaults.suppress_tokens)
    if SpeechTokens.of(model.tokenizer) and (written := banned & pairs.target_ids()):
        set_defaults(model, {"suppress_tokens": sorted(banned - written)})

    pairs.sources = sources = _sources_for(model, pairs.lengths[:, 0])
    if sources != network.space.sources:
        network.take_sources(sources)
        settings.arguments["sources"] = sources.describe()
        model.source_embedding.window = None if sources.masked else sources.positions
        model.train_function = model.test_function = model.predict_function = None


def _sources_for(model: keras.Model, lengths: np.ndarray) -> AudioSources:
    """An encoder that sees only the clips is many times as fast, unless they fill its window."""
    own: Any = replace(network_of(model).space.sources, timestamps=False)  # type: ignore[call-arg]
    most = model.encoder.max_length or max(own.positions, AudioSources.positions)
    if lengths.max() > most:
        raise InputError(f"This model takes clips of up to {most / POSITIONS_A_SECOND:g} seconds.")
    if not own.masked and (len(lengths) < _ENOUGH_CLIPS or lengths.mean() > own.positions / 2):
        return own
    window = math.ceil(_HEADROOM * lengths.max() / POSITIONS_A_SECOND) * POSITIONS_A_SECOND
    if own.masked and model.length_statistics.longest_source():  # it keeps what it has learnt
        window = max(window, own.positions)
    return replace(own, positions=min(window, most), masked=True)
