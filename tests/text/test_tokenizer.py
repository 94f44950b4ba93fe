import json
import pickle
import random
import tempfile
import unicodedata

import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.errors import Notice
from keras_seq2seq.text.tokenizer import describe_tokenizer, sides_of
from tests.basics import ROOT

PAIRS = [("Hello, world!", "你好，世界！"), ("A dog runs.", "一只狗在跑。")] * 5


@pytest.fixture(scope="module")
def tokenizer():
    return ks.Tokenizer.train(PAIRS)


@pytest.mark.parametrize(
    "text",
    [
        "",
        " ",
        "你好，（世界）？：；",
        "👩‍👩‍👧 🐕",
        "  two  spaces ",
        "a\tb\r\nc\0",
        "ﬁ ½ Ａ\xa0é e\u0301",
    ]
    + ["a▁b ▁", "\ufdd0\ufdd1", "<s> </s> <pad> <unk> <0x41>", "\ufeff\u2028\ufffd ⁇ ▅"],
)
def test_any_text_survives_exactly(tokenizer, text):
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text
    assert ids[-1] == tokenizer.eos_id
    assert not {tokenizer.pad_id, tokenizer.bos_id, tokenizer.eos_id} & set(ids[:-1])


def test_random_text_survives_exactly(tokenizer):
    generator = random.Random(0)
    common = [ord(c) for c in " ▁\ufdd0\ufdd1\n狗dog"]
    for _ in range(2000):
        points = [generator.choice([*common, generator.randrange(0xD800)]) for _ in range(8)]
        text = "".join(map(chr, points))
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_real_chinese_survives_exactly(corpora):
    pairs = ks.read_pairs(corpora / "tatoeba/cmn.txt")
    tokenizer = ks.Tokenizer.train(pairs[::3])
    assert len(pairs) == 29_155
    assert all(tokenizer.decode(tokenizer.encode(text)) == text for _, text in pairs)


def test_a_small_corpus_gets_a_smaller_vocabulary_and_a_notice():
    with pytest.warns(Notice, match="too small for a vocabulary of 8,000"):
        assert 260 < ks.Tokenizer.train(PAIRS, vocab_size=8000).vocab_size < 500


def test_the_size_asked_for_is_given():
    assert ks.Tokenizer.train(date_pairs(500), vocab_size=400).vocab_size == 400


@pytest.mark.parametrize("size", [272, 300])
def test_an_alphabet_larger_than_the_vocabulary_falls_back_to_bytes(size):
    text = "".join(map(chr, range(0x4E00, 0x5800)))  # and longer than SentencePiece takes
    tokenizer = ks.Tokenizer.train([("a b", text)], vocab_size=size)
    assert tokenizer.vocab_size <= size
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_each_side_has_its_own_kind():
    tokenizer = ks.Tokenizer.train(
        [("Cat", "K AE T"), ("tack", "T AE K </s>")],
        source_tokens="char",
        target_tokens="word",
        lowercase=True,
    )
    assert tokenizer.tokens(tokenizer.encode("CAT!"), "source") == ["c", "a", "t", "<unk>", "</s>"]
    assert tokenizer.decode(tokenizer.encode(" K  AE\tZZ </s>", "target")) == "k ae <unk> </s>"
    assert (tokenizer.source_vocab_size, tokenizer.vocab_size) == (8, 8)


def test_words_that_do_not_fit_are_reported():
    with pytest.warns(Notice, match="2 rarest word tokens"):
        tokenizer = ks.Tokenizer.train(
            [("a a b", "a b c d")], 6, source_tokens="word", target_tokens="word"
        )
    assert tokenizer.decode(tokenizer.encode("a b c")) == "a b <unk>"


def test_training_is_repeatable_to_the_byte(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # as a job that starts on another node
    assert describe_tokenizer(ks.Tokenizer.train(PAIRS)) == describe_tokenizer(tokenizer)


def test_save_and_load(tokenizer, tmp_path):
    path = tmp_path / "tokenizer.json"
    tokenizer.save(path)
    loaded = ks.Tokenizer.load(path)
    assert loaded.encode("A dog 狗") == tokenizer.encode("A dog 狗")
    assert sides_of(loaded).share_ids

    path.write_text(json.dumps({**describe_tokenizer(tokenizer), "format_version": 99}))
    with pytest.raises(ValueError, match="format version 99.*Upgrade"):
        ks.Tokenizer.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: ks.Tokenizer.train([]), "no text"),
        (lambda t: ks.Tokenizer.train(["ab"]), r"Pair 1 must be a \(source, target\)"),
        (lambda t: ks.Tokenizer.train(PAIRS, vocab_size=100), "at least 272"),
        (lambda t: t.encode("\ud800"), "not valid Unicode"),
        (lambda t: t.decode([99_999]), "Id 99999 is outside"),
    ],
)
def test_mistakes_are_named(tokenizer, call, message):
    with pytest.raises(ValueError, match=message):
        call(tokenizer)


def test_a_pickle_from_the_first_release_opens():
    tokenizer = pickle.loads((ROOT / "tests/samples/format-1/tokenizer.pickle").read_bytes())
    assert tokenizer.encode("a dog") == [5, 6, 2]
    assert pickle.loads(pickle.dumps(tokenizer)).decode([7, 4]) == "ein Hund"


def test_decomposed_sources_spell_unseen_syllables_and_accents_by_their_parts(tmp_path):
    pairs = [("한글 é a", "é")]
    trained = ks.Tokenizer.train(pairs, source_tokens="decomposed", target_tokens="char")
    trained.save(tmp_path / "tokenizer.json")
    tokenizer = ks.Tokenizer.load(tmp_path / "tokenizer.json")
    for text in ("흘간á", unicodedata.normalize("NFD", "흘간á")):
        assert tokenizer.tokens(tokenizer.encode(text), "source")[:-1] == [
            *"\u1112\u1173\u11af\u1100\u1161\u11aba\u0301"
        ]
    assert tokenizer.tokens(tokenizer.encode("à"), "source") == ["<unk>", "</s>"]
    assert tokenizer.decode(tokenizer.encode("é", "target")) == "é"
    with pytest.raises(ValueError, match="target_tokens"):
        ks.Tokenizer.train(pairs, target_tokens="decomposed")
