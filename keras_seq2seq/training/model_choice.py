"""The choices about the model that `train` makes from the corpus."""

import math
from collections.abc import Iterable
from itertools import islice, pairwise
from typing import Any

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import InputError
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.models.presets import DROPOUT, preset_halves
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.models.transformer_stack import TransformerStack
from keras_seq2seq.text.sentences import are_single_sentences
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

_MAX_UPSAMPLING = 8
_WIDEST_FOR_MUON = 128  # its cost grows with the width's cube, and a step's only with the square
_SAMPLE = 20_000  # pairs, from which the corpus is judged


def choose_model(
    preset: str,
    encoder: str,
    decoder: str,
    tokenizer: Tokenizer,
    pairs: Iterable[Any],
    dropout: float = DROPOUT,
) -> Seq2Seq:
    options = {"upsampling": _upsampling_for(pairs, tokenizer)} if decoder == "parallel" else {}
    return Seq2Seq(*preset_halves(preset, encoder, decoder, dropout, **options), tokenizer)


def _upsampling_for(pairs: Iterable[Any], tokenizer: Tokenizer) -> int:
    """The least, from 2 up, with which 99% of the targets fit."""
    needs = []
    for source, target in islice(pairs, _SAMPLE):
        ids = tokenizer.encode(target, "target")
        frames = len(ids) + sum(a == b for a, b in pairwise(ids))
        needs.append(math.ceil(frames / len(tokenizer.encode(source))))
    needs.sort()
    if needs[len(needs) // 2] > _MAX_UPSAMPLING:
        raise InputError(
            f"Most targets have over {_MAX_UPSAMPLING} times the tokens of their source, too many "
            "for the parallel decoder. Choose another --decoder, or other kinds of token."
        )
    return min(max(2, needs[int(0.99 * len(needs))]), _MAX_UPSAMPLING)


def suits_muon(model: Seq2Seq) -> bool:
    halves = model.encoder, model.decoder
    return all(isinstance(x, TransformerStack) and x.hidden_dim <= _WIDEST_FOR_MUON for x in halves)


def prepare(model: Seq2Seq, pairs: Iterable[Any], precision: str, split: bool | None) -> None:
    """Sets how the model computes, and whether it will split a text into sentences."""
    for layer in all_layers(model):
        if layer is not model.length_statistics:
            layer.dtype_policy = precision
    if split is None and model.tokenizer and sides_of(model.tokenizer).special_tokens:
        split = False  # a tag in the text would reach only the first sentence
    if split is None:
        sources = [source for source, _ in islice(pairs, _SAMPLE)]
        # A model that splits already may go on doing so after titles or single words.
        split = are_single_sentences(
            sources, or_less=settings_of(model).search_defaults.split_sentences
        )
    model.set_search_defaults(split_sentences=split)
