"""Joining trained models into one, which averages their probabilities at every step."""

import os
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import InputError, first_few, notify
from keras_seq2seq.models.copying import merged, quantized_layers
from keras_seq2seq.models.decoders.decoding import Autoregressive
from keras_seq2seq.models.interface import network_of, settings_of
from keras_seq2seq.models.members import EnsembleDecoder, EnsembleEncoder
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.models.wrapped import WholeModel
from keras_seq2seq.runtime.loading import open_model
from keras_seq2seq.runtime.provenance import Changed, Event, Provenance
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import describe_tokenizer

_TYING = ("tie_embeddings", "scale_embeddings", "logit_scale", "logit_bias")


def ensemble(*models: Seq2Seq | PathLike) -> Seq2Seq:
    """Returns one model whose probability for each next token is the mean of theirs.

    It has its own copy of their weights, and the first one's search defaults.

    >>> import keras_seq2seq as ks
    >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
    >>> other = ks.Seq2Seq.from_preset("tiny", model.tokenizer, encoder="gru", decoder="gru")
    >>> ks.ensemble(model, other).output_shape == model.output_shape
    True

    Args:
        *models: Two or more with the same tokenizer, each a `Seq2Seq`, a `.keras` file or a run
            folder. Their encoders and decoders may differ.
    """
    if len(models) == 1 and isinstance(models[0], list | tuple):
        return ensemble(*models[0])
    if len(models) < 2:
        raise InputError(f"An ensemble needs two or more models; got {len(models)}.")
    members: list[Any] = []
    names = []
    for number, model in enumerate(models, 1):
        is_path = isinstance(model, str | os.PathLike)
        names.append(str(model) if is_path else f"model {number}")
        members.append(open_model(model, searches=False) if is_path else model)
        _check(members[-1], names[-1])
        _check_alike(members[0], members[-1], f"{names[0]} and {names[-1]}")
    first, *others = (settings_of(each).search_defaults.describe() for each in members)
    if differing := [name for name in first if any(x[name] != first[name] for x in others)]:
        notify(f"The models differ in {first_few(differing)}. The ensemble follows {names[0]}.")

    members = [merged(each) for each in members]
    joined = _with_new_weights(members)
    for place, member in enumerate(members):
        for ours, theirs in zip(network_of(joined).layers, network_of(member).layers, strict=True):
            ours.members[place].set_weights(theirs.get_weights())
    counts = [ops.convert_to_numpy(each.length_statistics.counts) for each in members]
    joined.length_statistics.counts.assign(sum(counts))
    _join_settings(joined, members)
    return joined


def _check(model: Any, name: str) -> None:
    if not isinstance(model, Seq2Seq):
        why = f"it is a {type(model).__name__}. Give a Seq2Seq, a .keras file or a run folder"
    elif not isinstance(network_of(model).decoding, Autoregressive):
        why = "its decoder writes all tokens at once, so it gives no probability for the next one"
    elif isinstance(model.decoder, WholeModel):
        why = "it comes from Seq2Seq.from_model, and has no encoder and decoder of its own"
    elif quantized_layers(model):
        why = "it is quantized. Join the models first, and quantize the ensemble"
    else:
        return
    raise InputError(f"An ensemble cannot have {name}: {why}.")


def _check_alike(first: Seq2Seq, other: Seq2Seq, both: str) -> None:
    ours, theirs = (x.tokenizer and describe_tokenizer(x.tokenizer) for x in (first, other))
    if ours != theirs:
        raise InputError(
            f"{both} have different vocabularies, languages or prefixes, and an ensemble needs one "
            "tokenizer. Train its models on the same pairs with the same text options and another "
            "--seed, or fine-tune them from one model."
        )
    if network_of(first).space != network_of(other).space:
        raise InputError(f"{both} differ in their kind of source, vocabulary size or special ids.")
    if _length_changer(first) != _length_changer(other):
        raise InputError(f"The encoders of {both} do not change the source's length alike.")


def _length_changer(model: Seq2Seq) -> type | None:
    """The encoder's class, if it returns a mask of its own."""
    encoder = model.encoder
    while isinstance(encoder, EnsembleEncoder):
        encoder = encoder.members[0]
    return type(encoder) if len(keras.tree.flatten(model.encoder.output)) > 1 else None


def _with_new_weights(members: Sequence[Seq2Seq]) -> Seq2Seq:
    encoder = EnsembleEncoder([each.encoder for each in members])
    decoder = EnsembleDecoder(
        [each.decoder for each in members],
        memory_widths=[keras.tree.flatten(each.encoder.output)[0].shape[-1] for each in members],
        tying=[{name: settings_of(each).arguments[name] for name in _TYING} for each in members],
    )
    config: dict[str, Any] = members[0].get_config() | {
        "name": "ensemble",
        "encoder": keras.saving.serialize_keras_object(encoder),
        "decoder": keras.saving.serialize_keras_object(decoder),
        "frozen_weights": [],
    }
    classes = {type(layer) for stack in (encoder, decoder) for layer in all_layers(stack)}
    return Seq2Seq.from_config(config, {keras.saving.get_registered_name(x): x for x in classes})


def _join_settings(joined: Seq2Seq, members: Sequence[Seq2Seq]) -> None:
    """The ensemble is shown only what every member has learnt to read."""
    ours, theirs = settings_of(joined), [settings_of(each) for each in members]
    if any(each.term_style != ours.term_style for each in theirs):
        ours.term_style = TermStyle.FORCED
    ours.folds_capitals = all(each.folds_capitals for each in theirs)
    ours.needs_language = any(each.needs_language for each in theirs)
    ours.window = min((each.window for each in theirs if each.window), default=None)
    events: list[Event] = []
    for each in theirs:  # a checkpoint that they all come from is named once
        events += [event for event in each.provenance.events if event not in events]
    joining = Changed(f"Joined {len(members)} models into an ensemble.")
    ours.provenance = Provenance((*events, joining))
