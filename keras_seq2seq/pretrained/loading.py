"""From a checkpoint to a `Seq2Seq`."""

import os
import re
from functools import partial

import keras
import numpy as np

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.backend.keras_layers import with_blank_weights
from keras_seq2seq.errors import InputError, first_few
from keras_seq2seq.models.interface import network_of, settings_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.models.task import set_defaults
from keras_seq2seq.pretrained import generation
from keras_seq2seq.pretrained.bart import BART, MARIAN, PEGASUS
from keras_seq2seq.pretrained.checkpoint import Checkpoint, origin_of
from keras_seq2seq.pretrained.family import Family, Link
from keras_seq2seq.pretrained.multilingual import M2M100, MBART
from keras_seq2seq.pretrained.t5 import T5
from keras_seq2seq.pretrained.whisper import WHISPER
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.runtime.provenance import Provenance
from keras_seq2seq.text.terms import TermStyle

FAMILIES = {
    "t5": T5,
    "mt5": T5,
    "bart": BART,
    "marian": MARIAN,
    "pegasus": PEGASUS,
    "m2m_100": M2M100,
    "mbart": MBART,
    "whisper": WHISPER,
}
_ROWS_AT_ONCE = 8192


def from_pretrained(
    name: PathLike,
    *,
    prefix: str = "",
    source_language: str | None = None,
    target_language: str | None = None,
    revision: str | None = None,
) -> Seq2Seq:
    """Reads a Hugging Face checkpoint, with its tokenizer and defaults.

    It can be a T5, mT5, ByT5, MADLAD-400, BART, Pegasus, Marian, M2M100, NLLB, mBART-50 or
    Whisper model.

    >>> import keras_seq2seq as ks
    >>> model = ks.from_pretrained("google-t5/t5-small", prefix="translate English to German: ")
    >>> model.generate(["The house is small."])
    ['Das Haus ist klein.']

    Args:
        name: A model on the Hugging Face Hub, or a folder.
        prefix: Goes before every source, as a task for T5.
        source_language: For a multilingual model, a code such as "de" or "deu_Latn".
        target_language: Likewise. Without one here or in the checkpoint, each call must give it.
            A call can ask for other languages, and another prefix.
        revision: A branch, tag or commit on the Hub.
    """
    checkpoint = Checkpoint(os.fspath(name), revision)
    kind = checkpoint.config.get("model_type")
    if kind not in FAMILIES:
        raise InputError(
            f"{name} is a model of type {kind!r}. Choose one of type {', '.join(FAMILIES)}."
        )
    family = FAMILIES[kind]
    try:
        prompt = prefix, source_language, target_language
        tokenizer = generation.as_imported(checkpoint, family.tokenizer(checkpoint), *prompt)
        model = with_blank_weights(partial(family.model, checkpoint, tokenizer))
    except KeyError as error:
        raise InputError(f"{name}'s configuration or tokenizer lacks {error}.") from error
    _load_weights(checkpoint, family, model)
    generation.follow_settings(checkpoint, model)
    origin, settings = origin_of(checkpoint), settings_of(model)
    task = generation.task_of(checkpoint, family, tokenizer, prefix, origin.checkpoint)
    set_defaults(model, {"task": task})
    set_defaults(model, {"beam_size": generation.beam_for(checkpoint, prefix)})
    settings.window = None if task == Task.TRANSCRIBE else generation.window_of(checkpoint)
    settings.needs_language = generation.needs_language(checkpoint, tokenizer, target_language)
    settings.term_style, rate = TermStyle.REPLACED, family.fine_tuning_rate
    settings.fine_tuning_rate = rate(checkpoint) if callable(rate) else rate
    settings.provenance = Provenance().then(origin)
    return model


def _load_weights(checkpoint: Checkpoint, family: Family, model: Seq2Seq) -> None:
    """Every weight must get a tensor, and every tensor a weight."""
    links = list(family.links(checkpoint, model))
    names = {link.name for link in links}
    assert {id(link.variable) for link in links} == set(map(id, network_of(model).weights))
    advice = "Its config.json may be another model's, or it is a variant that cannot be read."
    if missing := sorted(names - set(checkpoint.tensors)):
        raise InputError(f"{checkpoint.name} lacks the weights {first_few(missing, 3)}. {advice}")
    extra = sorted(n for n in set(checkpoint.tensors) - names if not re.fullmatch(family.unused, n))
    if extra:
        raise InputError(
            f"{checkpoint.name} has left-over weights: {first_few(extra, 3)}. {advice}"
        )

    def read(link: Link) -> np.ndarray:
        name, variable, convert = link
        value = convert(checkpoint.sound_tensor(name))
        if value.shape != variable.shape:
            raise InputError(
                f"{checkpoint.name}'s {name} is {value.shape}, not {variable.shape}. {advice}"
            )
        return value

    # An embedding can take gigabytes, so no tensor is held while the next is read.
    filled: dict[int, str] = {}
    for link in {(link.name, id(link.variable)): link for link in links}.values():
        first = filled.setdefault(id(link.variable), link.name)
        if first == link.name:
            link.variable.assign(read(link))
        elif not _holds(link.variable, read(link)):
            raise InputError(
                f"{checkpoint.name}'s {link.name} and {first} should be equal. {advice}"
            )


def _holds(variable: keras.Variable, value: np.ndarray) -> bool:
    """Compares part by part, to copy little."""
    parts = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(value), _ROWS_AT_ONCE))
    return all(np.array_equal(variable[part], value[part]) for part in parts)
