"""M2M100, NLLB and mBART-50: variants of BART whose sources and targets start with a language."""

from collections.abc import Sequence
from functools import partial

from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.pretrained import bart, language_tokens
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.family import Family
from keras_seq2seq.pretrained.generation import end_id, start_id
from keras_seq2seq.pretrained.tokenizer_files import (
    Pieces,
    read_pieces,
    tokenizer_class,
    tokenizer_settings,
    vocabulary_of,
)
from keras_seq2seq.runtime.tasks import Task
from keras_seq2seq.text.languages import FORCED_TOKEN
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.tokenizer import Tokenizer

_FILE = "sentencepiece.bpe.model"
_SPECIAL = ("<s>", "<pad>", "</s>", "<unk>")  # fairseq's, in place of SentencePiece's first three
_BOS_ID, _PAD_ID, _EOS_ID = range(3)


def _m2m100_or_nllb(checkpoint: Checkpoint) -> Tokenizer:
    kind, settings = tokenizer_class(checkpoint, "M2M100Tokenizer"), tokenizer_settings(checkpoint)
    if checkpoint.find("tokenization_small100.py"):  # it frames a source in a way of its own
        raise _unsupported(checkpoint, "SMALL100Tokenizer", language_last=False)
    if kind == "M2M100Tokenizer":
        ids = checkpoint.json("vocab.json")
        languages = language_tokens.M2M100[settings.get("language_codes", "m2m100")]
        tokens = {i: token for token, i in ids.items()} | dict(enumerate(languages, len(ids)))
        pieces = read_pieces(checkpoint, _FILE, lambda _: tokens)
        return _tokenizer(checkpoint, pieces, "en", form="__{}__")
    if kind != "NllbTokenizer" or settings.get("legacy_behaviour"):
        raise _unsupported(checkpoint, kind, language_last=kind == "NllbTokenizer")
    pieces = _pieces(checkpoint, language_tokens.NLLB)
    return _tokenizer(checkpoint, pieces, "eng_Latn")


def _mbart(checkpoint: Checkpoint) -> Tokenizer:
    if (kind := tokenizer_class(checkpoint, "MBartTokenizer")) != "MBart50Tokenizer":
        raise _unsupported(checkpoint, kind, language_last=kind == "MBartTokenizer")
    pieces = _pieces(checkpoint, language_tokens.MBART_50)
    return _tokenizer(checkpoint, pieces, "en_XX")


def _unsupported(checkpoint: Checkpoint, kind: str, language_last: bool) -> InputError:
    cause = "puts the language after the text" if language_last else "cannot be read"
    return InputError(
        f"{checkpoint.name}'s tokenizer, {kind}, {cause}. Choose a model with the tokenizer of "
        "M2M100, NLLB or mBART-50, which put the language first."
    )


def _pieces(checkpoint: Checkpoint, languages: Sequence[str]) -> Pieces:
    return read_pieces(
        checkpoint, _FILE, lambda own: dict(enumerate([*_SPECIAL, *own[3:], *languages, "<mask>"]))
    )


def _tokenizer(checkpoint: Checkpoint, pieces: Pieces, english: str, form: str = "{}") -> Tokenizer:
    """`form` makes a language's token from its code in the tokenizer's settings."""
    languages = {token: i for i, token in pieces.tokens.items() if FORCED_TOKEN.fullmatch(token)}
    ids = checkpoint.config.get("pad_token_id", _PAD_ID), end_id(checkpoint, _EOS_ID)
    start = start_id(checkpoint, _EOS_ID)
    if ids != (_PAD_ID, _EOS_ID) or start in languages.values():
        raise InputError(
            f"{checkpoint.name} pads with id {ids[0]}, ends with {ids[1]} and starts with {start}. "
            f"Only the usual {_PAD_ID}, {_EOS_ID} and a start that is no language can be read."
        )
    vocabulary = vocabulary_of(checkpoint, pieces, [*_SPECIAL[:3], "<mask>", *languages])

    def side(setting: str) -> Side:
        code = tokenizer_settings(checkpoint).get(setting) or english
        if form.format(code) not in languages:
            notify(f"{checkpoint.name} has no language {code}, its {setting}. That is passed over.")
            code = english
        return Side(vocabulary, prefix_ids=(languages[form.format(code)],), suffix_ids=(_EOS_ID,))

    sides = Sides(side("src_lang"), side("tgt_lang"))
    return Tokenizer(sides, _PAD_ID, _BOS_ID if start == _EOS_ID else start, _EOS_ID)


M2M100 = Family(
    _m2m100_or_nllb,
    partial(
        bart.make_model,
        defaults={"activation_function": "relu", "scale_embedding": True},
        positions="sinusoidal_fairseq",
        normalize_first=True,
    ),
    bart.links,
    1e-4,
    unused=r".*\.embed_positions\.weights",  # a stored copy of the sinusoids
    task=Task.TRANSLATE,
)
MBART = Family(
    _mbart,
    partial(bart.make_model, positions="learned", normalize_first=True, normalize_inputs=True),
    bart.links,
    3e-5,
    task=Task.TRANSLATE,
)
