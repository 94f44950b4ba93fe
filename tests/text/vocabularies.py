"""A corpus in two scripts, and a tokenizer of every layout that has learnt it."""

import io
import random
from dataclasses import replace
from functools import cache

import sentencepiece

import keras_seq2seq as ks
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.subwords import BYTE_CHARACTERS


def made_up(letters, count, seed):
    draw = random.Random(seed)
    words = ["".join(draw.choices(letters, k=draw.randint(2, 9))) for _ in range(60)]
    return [" ".join(draw.choices(words, k=6)) + draw.choice(".!?") for _ in range(count)]


LATIN = list(zip(made_up("abcdeé", 200, 0), made_up("defghü", 200, 1), strict=True))
RUSSIAN = list(zip(made_up("абвгд", 100, 2), made_up("гдежз", 100, 3), strict=True))
EVERY = [*LATIN, *RUSSIAN, *[("<2de> X Y Z W 1 2 3 4 5 6 7 8 9 ñ €",) * 2] * 5]
DATA = LATIN[:2]
SUBWORDS = ["bpe", "lower_bpe", "unigram", "imported_bpe", "byte_pairs", "joint", "separate"]
KINDS = [*SUBWORDS, "char", "word", "char_to_word"]


def piece_model(texts, kind, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type=kind,
        vocab_size=300,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def imported(models, joint):
    """As Marian's: the end comes first and padding last. The network lacks a piece of DATA."""
    own = [piece_models.own_tokens(model)[3:] for model in models]
    processor = sentencepiece.SentencePieceProcessor(model_proto=models[0])
    lacking = max(processor.encode(DATA[0][0], out_type=str), key=len)
    lists = [list(dict.fromkeys(own[0] + own[-1]))] * len(models) if joint else own
    size = max(map(len, lists))
    sides = []
    for model, pieces in zip(models, lists, strict=True):
        pieces = [each for each in pieces if each != lacking]
        spare = [f"<unused {i}>" for i in range(size - len(pieces))]
        tokens = ["</s>", "<unk>", *pieces, *spare, ">>fr<<", "<pad>"]
        control = ["</s>", "<pad>", *spare]
        sides.append(Side(piece_models.renumbered(model, tokens, control, [">>fr<<"])))
    source, target = (replace(side, suffix_ids=(0,)) for side in (sides[0], sides[-1]))
    source = replace(source, prefix_ids=tuple(source.encode_bare(LATIN[-1][0][:12])))
    return ks.Tokenizer(Sides(source, target, joint), size + 3, size + 3, 0)


def byte_pairs():
    spelt = (text.encode().decode("latin-1") for pair in EVERY for text in pair)
    model = piece_model(
        [text.translate(BYTE_CHARACTERS) for text in spelt],
        "bpe",
        normalization_rule_name="identity",
    )
    merged = [x for x in piece_models.own_tokens(model)[3:] if len(x) > 1 and "▁" not in x]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *merged, *BYTE_CHARACTERS, "<mask>"]
    vocabulary = piece_models.byte_pairs(tokens, [(x[:1], x[1:]) for x in merged], "<unk>")
    source = Side(vocabulary, prefix_ids=(0,), suffix_ids=(2,))
    return ks.Tokenizer(Sides(source, Side(vocabulary, suffix_ids=(2,))), 1, 0, 2)


@cache
def whole(kind):
    sources, targets = zip(*EVERY, strict=True)
    if kind in ("joint", "separate"):
        models = [piece_model(texts, "unigram") for texts in (sources, targets)]
        return imported(models, kind == "joint")
    if kind in ("unigram", "imported_bpe"):
        return imported([piece_model(sources + targets, kind.removeprefix("imported_"))], False)
    if kind == "byte_pairs":
        return byte_pairs()
    kinds = ["sentencepiece"] if kind.endswith("bpe") else kind.split("_to_")
    return ks.Tokenizer.train(
        EVERY,
        700 if kind.endswith("bpe") else None,
        source_tokens=kinds[0],
        target_tokens=kinds[-1],
        lowercase=kind == "lower_bpe",
        special_tokens=["<2de>"],
    )
