"""The graph's ids and texts, from ONNX Runtime, against those of the libraries."""

from functools import cache, partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError
from keras_seq2seq.text_graph import tokenizer as graph
from keras_seq2seq.text_graph import utf8
from tests.basics import slow
from tests.text_graph.kit import (
    KINDS,
    TEXTS,
    as_texts,
    encoder_in_onnx,
    in_onnx,
    seeded,
    tokenizer_of,
)

QUICK = ["tagged_char", "tagged_word", "tagged_lower_bpe", "bpe", "unigram", "byte_pairs"]
QUICK += ["tagged_decomposed"]
HUB = {"t5": "google-t5/t5-small", "bart": "facebook/bart-base"}
REAL = [pytest.param(name, marks=pytest.mark.slow) for name in (*HUB, "marian")]


@cache
def both_ways(tokenizer):
    return encoder_in_onnx(tokenizer), in_onnx(partial(graph.decode, tokenizer))


@cache
def imported(name, folder=None):
    from keras_seq2seq.pretrained.loading import FAMILIES, Checkpoint

    try:
        return FAMILIES[name].tokenizer(Checkpoint(HUB.get(name, folder), None))
    except InputError as error:
        pytest.skip(str(error))


def named(kind, request):
    if kind == "marian":
        return imported(kind, str(request.getfixturevalue("corpora") / "checkpoints/opus-mt-zh-en"))
    return imported(kind) if kind in HUB else tokenizer_of(kind)


@pytest.mark.parametrize("kind", [*QUICK, *slow(*(x for x in KINDS if x not in QUICK)), *REAL])
def test_any_text_and_any_ids(kind, request):
    tokenizer = named(kind, request)
    encode, decode = both_ways(tokenizer)
    ids = st.integers(0, tokenizer.vocab_size - 1)

    @seeded
    @given(TEXTS, st.lists(st.lists(ids, max_size=8), max_size=4))
    def check(texts, outputs):
        assert encode(texts) == list(map(tokenizer.encode, texts))
        outputs += [tokenizer.encode(text, "target") for text in texts]
        assert as_texts(decode(outputs)) == list(map(tokenizer.decode, outputs))

    check()


@pytest.mark.parametrize("kind", ["bpe", "unigram", "byte_pairs", *REAL])
def test_long_runs(kind, request):
    texts = [
        lead + each * n for each in ("a", ".", " ", "0", "ab") for n in (301, 302) for lead in " d"
    ]
    tokenizer = named(kind, request)
    assert both_ways(tokenizer)[0](texts) == list(map(tokenizer.encode, texts))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["char", "word", "sentencepiece", *REAL])
def test_whole_corpora(kind, corpora, request):
    news = ks.read_pairs(corpora / "wmt/newstest2014.en", corpora / "wmt/newstest2014.de")
    pairs = list(news + ks.read_pairs(corpora / "tatoeba/cmn.txt"))
    if kind in (*HUB, "marian"):
        tokenizer = named(kind, request)
    else:  # it learns from a part, so that the rest has unknown words and characters
        tokenizer = ks.Tokenizer.train(pairs[::3], 8000, source_tokens=kind, target_tokens=kind)
    encode, decode = both_ways(tokenizer)
    texts = [text for pair in pairs for text in pair]
    assert len(texts) == 2 * (3003 + 29_155)
    for part in (texts[i : i + 200] for i in range(0, len(texts), 200)):
        assert encode(part) == list(map(tokenizer.encode, part))
        outputs = [tokenizer.encode(text, "target") for text in part]
        assert as_texts(decode(outputs)) == list(map(tokenizer.decode, outputs))


def test_utf8():
    decode, encode = in_onnx(lambda x: utf8.decode(x)[0]), in_onnx(utf8.encode)
    edges = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 ff")

    @seeded
    @given(TEXTS, st.lists(st.lists(st.sampled_from(edges), max_size=9).map(bytes), min_size=9))
    def check(texts, broken):
        octets = [text.encode() for text in texts]
        assert list(map(bytes, encode(texts))) == octets
        assert as_texts(decode(octets + broken)) == texts + [
            x.decode(errors="replace") for x in broken
        ]

    check()
