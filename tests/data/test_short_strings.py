"""Which corpora count as short strings, and what `train` chooses for them."""

import random

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli.demo_data import date_pairs
from keras_seq2seq.data.short_strings import ShortStrings
from keras_seq2seq.training.string_options import options_for


def words(letters, count=300):
    generator = random.Random(0)
    return ["".join(generator.choices(letters, k=generator.randint(3, 9))) for _ in range(count)]


SPELLINGS = [(word, " ".join(word.upper())) for word in words("abcdefg")]
FEW = ShortStrings(800, 8.0, "char", "word")


@pytest.mark.parametrize(
    ("pairs", "kinds"),
    [
        (SPELLINGS, ("char", "word")),
        ([(y, x) for x, y in SPELLINGS], ("word", "char")),
        ([*SPELLINGS, ("a" * 5000, "A")], ("char", "word")),
        (
            [(x, " ".join(f"p{ord(c) % 9}" for c in x)) for x in words("한글말")],
            ("decomposed", "word"),
        ),
        ([(x, x + "ën") for x in words("abcdéfg")], ("char", "char")),
        (
            [(f"{x} {x[::-1]}".title(), "Иван Петров") for x in words("abcdéfg")],
            ("decomposed", "char"),
        ),
        (date_pairs(300), ("char", "char")),
        ([(f"I see {x}.", f"Ich sehe {x}.") for x in words("abcdefg")], None),
        ([(x * 12, x) for x in words("abcdefg")], None),
        ([(np.zeros((3, 2)), "a")] * 300, None),
        (SPELLINGS[:20], None),
    ],
)
def test_the_tokens_of_each_side(pairs, kinds):
    strings = ShortStrings.of(pairs)
    assert (strings and (strings.source_tokens, strings.target_tokens)) == kinds


def test_real_words_are_short_strings_and_the_shortest_sentences_are_not(corpora):
    korean = ShortStrings.of(ks.read_pairs(corpora / "sigmorphon2021/medium/kor_train.tsv"))
    assert (korean.source_tokens, korean.target_tokens) == ("decomposed", "word")
    assert ShortStrings.of(ks.read_pairs(corpora / "tatoeba/cmn.txt")[:1000]) is None


def test_the_more_pairs_the_fewer_members_and_the_larger_the_batches():
    chosen = [options_for(FEW._replace(pairs=n), [], {}) for n in (800, 8000, 100_000)]
    assert [each.get("members", 1) for each in chosen] == [4, 3, 1]
    assert [each["batch_tokens"] for each in chosen] == [288, 576, 1152]
    assert [each.get("hold_out") for each in chosen] == [0, None, None]


@pytest.mark.parametrize(
    ("given", "left_out"),
    [
        ({"dropout": 0.0, "members": 1}, {"dropout", "members"}),
        ({"steps": 10}, {"members"}),
        ({"max_minutes": 3}, {"members"}),
        ({"max_minutes": 10}, set()),
        ({"valid": "dev.tsv"}, {"hold_out"}),
        ({"vocab_size": 300}, {"source_tokens", "target_tokens"}),
        ({"preset": "small"}, {"preset", "decoder_layers", "members"}),
    ],
)
def test_no_choice_goes_against_a_given_option(given, left_out):
    assert options_for(FEW, [], {}).keys() - options_for(FEW, [], given).keys() == left_out


def test_a_decoder_that_is_not_recurrent_gets_only_tokens_batches_and_validation():
    chosen = options_for(FEW, [], {"decoder": "ssru"})
    assert list(chosen) == ["source_tokens", "target_tokens", "batch_tokens", "monitor", "hold_out"]


@pytest.mark.parametrize(
    ("pairs", "attention"),
    [
        (date_pairs(1000), "forward"),
        ([(x, " ".join(x)) for x in words("abcdefghijk")], "forward"),
        ([(x, x[::-1]) for x in words("abcdefghijk")], "dot"),
        ([(" ".join(x), " ".join(sorted(x))) for x in words("0123456789")], "dot"),
    ],
)
def test_attention_does_not_favour_an_order_that_the_pairs_lack(pairs, attention):
    assert options_for(ShortStrings.of(pairs), pairs, {})["attention"] == attention


@pytest.mark.parametrize(
    ("pairs", "given", "folds"),
    [
        ([("ab", "a b"), ("ç", "s")], {}, True),
        ([("ab", "a b"), ("ç", "s")], {"lowercase": False}, False),
        ([("ab", "a b")] * 5000 + [("Ab", "a b")], {}, False),
        ([("ab", "A B")], {}, False),
        ([("한", "h a n")], {}, False),
    ],
)
def test_capitals_are_folded_only_if_no_pair_has_one(pairs, given, folds):
    assert options_for(FEW, pairs, given).get("lowercase", False) == folds
