"""The model that `train` makes: a new one, the one that its run began with, or a trained one.

`given` holds the options of `train` that the user has given.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from keras_seq2seq.data.batches import BATCH_TOKENS
from keras_seq2seq.data.encoded import SAMPLE
from keras_seq2seq.data.speech import is_clip
from keras_seq2seq.errors import InputError, check_choice, first_few
from keras_seq2seq.file_names import MODEL_FILE
from keras_seq2seq.layers.recurrent import CELLS
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.loading import load_model
from keras_seq2seq.models.presets import DECODERS, DROPOUT, ENCODERS, preset_stacks, with_layers
from keras_seq2seq.models.saving import options_set_by_user
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.models.task import check_language
from keras_seq2seq.pretrained.loading import from_pretrained
from keras_seq2seq.runtime.hub import is_on_hub
from keras_seq2seq.runtime.prompts import PROMPT
from keras_seq2seq.runtime.sources import AudioSources
from keras_seq2seq.text.listed import ListedVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.recipe import Recipe
from keras_seq2seq.training.run import OUTER_ARGUMENTS, SIDES
from keras_seq2seq.training.upgrade import TOKENIZER_OPTIONS

Given = dict[str, Any]

_RECURRENT = ("attention", "token_dropout")  # options of only such a decoder
_MAX_UPSAMPLING = 8
_UPSAMPLING_SAMPLE = 20_000  # pairs
_WEIGHTS_PER_TOKEN = 3  # of the targets; a model with fewer has little room to learn them by heart
# Noise slows learning, so it pays only in a run of this many epochs and steps.
_EPOCHS, _STEPS = 25, 1000
_FEWEST_USES = 3  # pairs with a character, for it to get a token
_WORTH_THAWING = 0.01  # of the pairs; with new tokens, LoRA trains the whole embeddings too


def new_model(
    folder: RunFolder, pairs: Sequence[Any], given: Given, recipe: Recipe
) -> tuple[Seq2Seq, Given]:
    """Also returns the options that it chose against learning by heart."""
    tokenizer = _tokenizer(folder, pairs, given)
    encoder, decoder = (given.get(side, "transformer") for side in SIDES)
    sources = _sources_of(pairs)
    if sources and decoder == "parallel":
        raise InputError("The parallel decoder is not for speech. Choose another --decoder.")
    options = {"upsampling": upsampling_for(pairs, tokenizer)} if decoder == "parallel" else {}
    if decoder not in CELLS and not given.keys().isdisjoint(_RECURRENT):
        raise InputError("--attention and --token-dropout need a --decoder rnn, lstm or gru.")
    options |= {
        x: given[x] for x in ("encoder_layers", "decoder_layers", *_RECURRENT) if x in given
    }

    def make(dropout: float) -> Seq2Seq:
        stacks = preset_stacks(given.get("preset", "tiny"), encoder, decoder, dropout, **options)
        return Seq2Seq(*stacks, tokenizer, sources=sources)

    model = make(given.get("dropout", DROPOUT))
    noise = regularization_for(model, pairs, recipe, given.get("batch_tokens", BATCH_TOKENS))
    if noise := {name: value for name, value in noise.items() if name not in given}:
        flags = (f"--{name.replace('_', '-')} {value}" for name, value in noise.items())
        folder.say(f"The run will see a small corpus many times, so it has {' and '.join(flags)}.")
    return make(noise["dropout"]) if "dropout" in noise else model, noise


def recorded_model(folder: RunFolder, pairs: Sequence[Any], given: Given) -> Seq2Seq:
    """Whatever the presets and defaults are today. Options that say otherwise are refused."""
    stacks: list[Any] = []
    record, preset = folder.record, given.get("preset")
    for side, kinds in zip(SIDES, (ENCODERS, DECODERS), strict=True):
        own = {k.partition(".")[2]: v for k, v in record.items() if k.startswith(f"{side}.")}
        kind = own.pop("cell", record[side].lower().removesuffix(side))
        if kind not in kinds:
            raise InputError(f"The run's {side} is a {record[side]}. Go on with it in Python.")
        if given.get(side, kind) != kind:
            raise folder.difference(side, kind, given[side])
        make, sizes = kinds[kind]
        check_choice("preset", preset or "tiny", sizes)
        asked = {
            **with_layers(sizes[preset] if preset else {}, given.get(f"{side}_layers")),
            "dropout": given.get("dropout", own["dropout"]),
        }
        folder.require(**{f"{side}.{name}": value for name, value in asked.items()})
        stacks.append(make(**own))
    for name in filter(given.__contains__, _RECURRENT):
        if given[name] != (earlier := record.get(f"decoder.{name}")):
            raise folder.difference(name, earlier, given[name])
    outer = {name: record[name] for name in OUTER_ARGUMENTS}
    tokenizer = _tokenizer(folder, pairs, given)
    return Seq2Seq(stacks[0], stacks[1], tokenizer, sources=_sources_of(pairs), **outer)


def _sources_of(pairs: Sequence[Any]) -> AudioSources | None:
    """None for text."""
    return AudioSources() if is_clip(pairs[0][0]) else None


def trained_model(folder: RunFolder, pairs: Sequence[Any], given: Given) -> Seq2Seq:
    start, revision = given["from_"], given.get("revision")
    path, framing = Path(start), {name: given[name] for name in PROMPT if name in given}
    if not (is_on_hub(path) or path.suffix == ".keras" or (path / MODEL_FILE).exists()):
        model = from_pretrained(start, revision=revision, **framing)
    elif revision:
        raise InputError(f"--revision is for a Hugging Face model, not for {path}.")
    else:
        model = load_model(start, compile=False)
        model.set_search_defaults(**framing)
    hears = isinstance(network_of(model).space.sources, AudioSources)
    if hears != is_clip(pairs[0][0]):
        kinds = "text", "speech"
        raise InputError(
            f"{start} is a model for {kinds[hears]}, but the sources are {kinds[not hears]}. For "
            "speech, give a table of audio files and transcripts, and a model such as Whisper."
        )
    check_language(model)
    lora = given.get("lora")
    if characters := model.tokenizer and characters_to_add(model.tokenizer, pairs, folder, given):
        model = model.with_characters(characters)
        cost = " So the embeddings train too; --no-add-characters spares that." if lora else ""
        folder.say(f"Added tokens for {first_few(characters, 20)}.{cost}")
    if lora:
        model.enable_lora(lora)
    return model


def keep_choices(model: Seq2Seq, folder: RunFolder) -> None:
    """A run goes on with the task and the switches that were given at an earlier start."""
    with suppress(FileNotFoundError, BadZipFile):  # a damaged model is written again
        model.set_search_defaults(**options_set_by_user(folder.model))


def _tokenizer(folder: RunFolder, pairs: Sequence[Any], given: Given) -> Tokenizer:
    if folder.started and folder.tokenizer.exists():
        return Tokenizer.load(folder.tokenizer)
    return Tokenizer.train(pairs, **{x: given[x] for x in TOKENIZER_OPTIONS if x in given})


def upsampling_for(pairs: Iterable[Any], tokenizer: Tokenizer) -> int:
    """The least, from 2 up, with which 99% of the targets fit."""
    needs = []
    for source, target in islice(pairs, _UPSAMPLING_SAMPLE):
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


def regularization_for(
    model: Seq2Seq, pairs: Sequence[Any], recipe: Recipe, batch_tokens: int
) -> dict[str, float]:
    """More than the usual, if a Transformer is large for its corpus and will see it many times."""
    tokenizer, weights = model.tokenizer, model.count_params()
    if not (tokenizer and network_of(model).can_pack) or len(pairs) * _WEIGHTS_PER_TOKEN > weights:
        return {}
    lengths = [  # the sample is spread, for a corpus may be sorted
        (len(tokenizer.encode(source)), len(tokenizer.encode(target, "target")))
        for source, target in islice(pairs, 0, None, math.ceil(len(pairs) / SAMPLE))
    ]
    sources, targets = np.mean(lengths, axis=0) * len(pairs)
    steps_per_epoch = math.ceil(max(sources, targets) / batch_tokens)
    steps = recipe.expected_steps(steps_per_epoch, weights)
    if targets * _WEIGHTS_PER_TOKEN > weights or steps < max(_EPOCHS * steps_per_epoch, _STEPS):
        return {}
    has_subwords = any(side.vocabulary.halves() for side in sides_of(tokenizer).both)
    return {"dropout": 0.25, "subword_sampling": 0.1} if has_subwords else {"dropout": 0.25}


def characters_to_add(
    tokenizer: Tokenizer, pairs: Sequence[Any], folder: RunFolder, given: Given
) -> list[str]:
    """By default those that the pairs can teach. `protect` keeps a rarer one better."""
    asked = given.get("add_characters")
    listed = any(isinstance(side.vocabulary, ListedVocabulary) for side in sides_of(tokenizer).both)
    if listed and asked:
        raise InputError(
            f"--add-characters needs subwords, and {given['from_']} has char or word tokens."
        )
    unknown = [] if listed or asked is False else tokenizer.unknown_characters(pairs)
    if asked or not unknown:
        return unknown
    if folder.started and folder.tokenizer.exists():  # the run goes on with those that it has
        left = set(Tokenizer.load(folder.tokenizer).unknown_characters(pairs))
        return [each for each in unknown if each not in left]
    by_pair = Counter(frozenset(tokenizer.unknown_characters([pair])) for pair in pairs)
    counts = Counter(each for held in by_pair.elements() for each in held)
    common = {x for x in unknown if counts[x] >= _FEWEST_USES and unicodedata.category(x) != "Cc"}
    needing = sum(count for held, count in by_pair.items() if held & common)
    if "lora" in given and needing < _WORTH_THAWING * len(pairs):
        return []
    return [each for each in unknown if each in common]
