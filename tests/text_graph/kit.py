"""Awkward texts, a tokenizer of each kind, and ways to run a piece of the text graph."""

import io
from functools import cache

import numpy as np
import onnxruntime
import sentencepiece
import tensorflow as tf
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import keras_seq2seq as ks
from keras_seq2seq.backend.tf2onnx_graphs import to_onnx
from keras_seq2seq.exporting.onnx.export import OPSET
from keras_seq2seq.exporting.onnx.passes import tune
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.subwords import BYTE_CHARACTERS
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text_graph.stream import END, Stream
from keras_seq2seq.text_graph.tokenizer import encode_bare, framed

FRAGMENTS = [
    *" " * 30,
    *"\t\n\r\v\f\0\x02\x1c\x7f\x85\xa0\xad\u200b\u200d\u2028\u202f\u3000\ufeff\ufffd▁",
    *"\ufdd0\ufdd1\ufdd4.!?…。！」”と)(\"'$%{}<>|`\\/:@&;-,İΣςßẞǅﬁΩ①㍿½²¨´ｶﾞéř狗园ก개🐕𠀀\u0301\ufe0f",
    *("\r\n", ". ", ". ", "...", "......", "000", "10000", "'s", "'ll", "ΟΔΟΣ", "aaaaa", "e\u0301"),
    *(
        "A",
        "B.",
        "dog",
        "Dog",
        "hot",
        "hot dog",
        "sees",
        "The",
        "park",
        "公园",
        "\u1112\u1161\u11ab",
    ),
    *(
        "Dr.",
        "3.",
        "z. B.",
        "am ",
        "No.",
        "Mai",
        "[5]",
        "e.g.",
        "X1",
        "x2",
        "-Katze",
        "{n, plural, one {",
        "} other {",
        "<code>",
        "</code>",
        "’",
        '<a b=">"',
        "$1",
        "%ld",
        "Y",
        "1",
        "W9",
        "1️⃣",
    ),
    *("{dog}", "{{a}}", "%s", "%d", "%1$d", "%a_b%", "$x", "<b>", "</b>", "<a b='c. D'>", "&amp;"),
    *("http://", "https://a.example/dog?", "www.", "a@b.cc", "C:\\", "/usr/bin", "`a. B`", "\\n"),
    *("<pad>", "</s>", "<unk>", "<0x41>", "<mask>", "<extra_id_0>", "▁<extra_id_0>", ">>de<<"),
]
_PART = st.sampled_from(FRAGMENTS)
_ANY = st.characters(exclude_categories=["Cs"])
TEXT = st.lists(st.one_of(_PART, _PART, _PART, _PART, _ANY), max_size=16).map("".join)
TEXTS = st.lists(TEXT, min_size=1, max_size=8)

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=list(HealthCheck),
)

PAIRS = [
    ("The dog sees a hot dog in the park.", "Der Hund sieht ein Würstchen im Park."),
    ("Is it 1,000 km to Ölfus... or 10,000?", "狗在公园里跑。 XYZW 123456789 aaaa aaaaaa"),
    ("ΟΔΟΣ İz café isn't <b>x</b>", "the dog's A B. {dog} Katze <unk>"),
] * 3
KINDS = ["char", "word", "bpe", "lower_bpe", "unigram", "byte_pairs"]
KINDS += ["tagged_char", "tagged_word", "tagged_bpe", "tagged_lower_bpe", "tagged_decomposed"]
SPECIAL_TOKENS = [">>de<<", "<b>", "<b>x", "X1", "Ölfus", "aaaa", "{dog}", "½"]


@cache
def tokenizer_of(kind):
    if kind == "unigram":
        return _renumbered()
    if kind == "byte_pairs":
        merges = ["Ġ d", "o g", "Ġd og", ". .", ".. .", "Ġ Ġ", "' s", "a a", "aa aa", "Ġ X", "1 ."]
        merges = [each.split() for each in merges]
        tokens = [
            "<pad>",
            "<s>",
            "</s>",
            "<unk>",
            *BYTE_CHARACTERS,
            *map("".join, merges),
            "<mask>",
        ]
        vocabulary = piece_models.byte_pairs(tokens, merges, "<unk>")
        side = Side(vocabulary, prefix_ids=(1,), suffix_ids=(2,))
        return ks.Tokenizer(Sides(side, Side(vocabulary, suffix_ids=(2,))))
    special = SPECIAL_TOKENS if kind.startswith("tagged_") else []
    kind = kind.removeprefix("tagged_")
    tokens = "sentencepiece" if kind.endswith("bpe") else kind
    return ks.Tokenizer.train(
        PAIRS + [(token, "") for token in special] + [("개 한 ř", "")] * (kind == "decomposed"),
        source_tokens=tokens,
        target_tokens="char" if kind == "decomposed" else tokens,
        lowercase=kind in ("lower_bpe", "word"),
        special_tokens=special,
    )


def _renumbered():
    """As an imported one: NFKC, no bytes, whole tokens, and pieces that the network lacks."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for pair in PAIRS for text in pair),
        model_writer=model,
        vocab_size=120,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    own = [each for each in piece_models.own_tokens(model.getvalue())[3:] if each != "?"]
    whole = [">>de<<", "<extra_id_0>"]
    tokens = ["</s>", "<unk>", *whole, "ß", "▁foreign", *own, "<pad>"]
    vocabulary = piece_models.renumbered(model.getvalue(), tokens, ["</s>", "<pad>"], whole)
    source, target = (Side(vocabulary, prefix_ids=ids, suffix_ids=(0,)) for ids in ((2,), ()))
    return ks.Tokenizer(Sides(source, target), len(tokens) - 1, len(tokens) - 1, 0)


def in_onnx(step):
    """Turns a function from a stream to a stream into one on lists of rows, by way of ONNX."""
    traced = tf.function(lambda x: {"y": step(Stream(x)).symbols}, autograph=False)
    proto = to_onnx(traced.get_concrete_function(tf.TensorSpec([None], tf.int32)), ["x"], OPSET)
    tune(proto, {}, for_onnxruntime=False, int8=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)

    def run(rows):
        rows = (map(ord, row) if isinstance(row, str) else row for row in rows)
        x = np.array([each for row in rows for each in (*row, END)], np.int32)
        (y,) = session.run(None, {"x": x})
        return [row[:-1].tolist() for row in np.split(y, np.flatnonzero(y == END) + 1)[:-1]]

    return run


def encoder_in_onnx(tokenizer):
    side = sides_of(tokenizer).source
    return in_onnx(lambda texts: framed(side, encode_bare(side, texts).ranges))


def as_texts(rows):
    return ["".join(map(chr, row)) for row in rows]
