"""Small random models in Whisper's shape, and sounds for them."""

import numpy as np

import keras_seq2seq as ks
from keras_seq2seq.runtime.sources import AudioSources
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.subwords import BYTE_CHARACTERS

LANGUAGES = ("en", "zh", "de", "fr")
MERGES = [["Ġ", "a"], ["Ġ", "t"], ["h", "e"], ["Ġt", "he"], ["n", "o"], ["Ġ", "no"]]


def whisper_tokens(positions=100):
    """In Whisper's order: text, the end, the start, languages, tasks and the rest, timestamps."""
    names = ["endoftext", "startoftranscript", *LANGUAGES, "translate", "transcribe"]
    names += ["startoflm", "startofprev", "nospeech", "notimestamps"]
    names += [f"{i / 50:.2f}" for i in range(positions + 1)]
    return [*BYTE_CHARACTERS, *map("".join, MERGES), *(f"<|{name}|>" for name in names)]


def whisper_tokenizer(positions=100, multilingual=True):
    tokens = whisper_tokens(positions)
    vocabulary = piece_models.byte_pairs(tokens, MERGES, "<|startoflm|>")
    names = "startoflm", "startoftranscript", "endoftext", "transcribe", "notimestamps"
    pad, start, end, *prefix = (tokens.index(f"<|{name}|>") for name in names)
    target = Side(vocabulary, prefix_ids=tuple(prefix[not multilingual :]), suffix_ids=(end,))
    return ks.Tokenizer(Sides(Side(vocabulary), target), pad, start, end)


def tiny_whisper(positions=100, *, multilingual=True, timestamps=True, masked=False, seed=0):
    """By default its window is two seconds."""
    import keras

    keras.utils.set_random_seed(seed)
    sizes = dict(positions="learned", activation="gelu", dropout=0.0)
    return ks.Seq2Seq(
        ks.TransformerEncoder(1, 16, 2, 32, max_length=positions, **sizes),
        ks.TransformerDecoder(1, 16, 2, 32, max_length=48, **sizes),
        whisper_tokenizer(positions, multilingual),
        sources=AudioSources(positions, timestamps=timestamps, masked=masked),
        scale_embeddings=False,
    )


def tone(hertz, seconds=0.5, seed=0):
    """Float samples at 16 kHz, with a little noise."""
    times = np.arange(round(seconds * 16_000)) / 16_000
    noise = np.random.default_rng(seed).normal(0, 0.003, len(times))
    return (0.3 * np.sin(2 * np.pi * hertz * times) + noise).astype(np.float32)
