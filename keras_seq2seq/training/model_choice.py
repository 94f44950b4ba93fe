"""The choices about the model that `train` makes from the corpus."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any
from zipfile import BadZipFile

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import InputError
from keras_seq2seq.models.presets import DROPOUT, preset_halves
from keras_seq2seq.models.saving import options_set_by_user
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.text.tokenizer import Tokenizer
from keras_seq2seq.training.folder import RunFolder

_MAX_UPSAMPLING = 8
_SAMPLE = 20_000  # pairs, from which the corpus is judged
_FEWEST_USES = 3  # pairs with a character, for it to get a token
_WORTH_THAWING = 0.01  # of the pairs; with new tokens, LoRA trains the whole embeddings too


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


def set_precision(model: Seq2Seq, precision: str) -> None:
    for layer in all_layers(model):
        if layer is not model.length_statistics:
            layer.dtype_policy = precision


def keep_choices(model: Seq2Seq, folder: RunFolder) -> None:
    """A run goes on with the task and the switches that were given at an earlier start."""
    with suppress(FileNotFoundError, BadZipFile):  # a damaged model is written again
        model.set_search_defaults(**options_set_by_user(folder.model))


def characters_to_add(
    tokenizer: Tokenizer, pairs: Sequence[Any], folder: RunFolder, lora: bool
) -> list[str]:
    """Those that the pairs can teach. `protect` keeps a rarer one better than a token would."""
    if not (unknown := tokenizer.unknown_characters(pairs)):
        return []
    if folder.started and folder.tokenizer.exists():  # the run goes on with those that it has
        left = set(Tokenizer.load(folder.tokenizer).unknown_characters(pairs))
        return [each for each in unknown if each not in left]
    by_pair = Counter(frozenset(tokenizer.unknown_characters([pair])) for pair in pairs)
    counts = Counter(each for held in by_pair.elements() for each in held)
    common = {x for x in unknown if counts[x] >= _FEWEST_USES and unicodedata.category(x) != "Cc"}
    if lora and sum(n for held, n in by_pair.items() if held & common) < _WORTH_THAWING * len(
        pairs
    ):
        return []
    return [each for each in unknown if each in common]
