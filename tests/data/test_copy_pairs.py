"""The toy language's dictionary says what each rewritten pair must be."""

import re
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.data.batches import Batches, BatchOptions
from keras_seq2seq.data.copying import CopyPairs, PairRewriter
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits
from keras_seq2seq.data.word_alignment import AlignedPair, Link
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import sides_of, with_sides
from tests.data.toy_language import CHINESE, WORDS, toy_pairs

PAIRS = toy_pairs(600)
TOKENIZER = ks.Tokenizer.train(PAIRS, 520)
NAME = "[XYZW][1-9]"
ANNOTATION = "\x02 (.*?)\x03 (.*?)\x04"


def made(pairs=PAIRS, tokenizer=TOKENIZER, style=TermStyle.ANNOTATED, seed=0, **limits):
    encoded = EncodedPairs(placed_pairs(pairs), tokenizer, LengthLimits(**limits))
    with mock.patch("keras_seq2seq.data.copying._MOST_VERSIONS", 4):  # which is quicker
        return encoded, CopyPairs.of(encoded, style, seed)


def texts(rewritten, tokenizer=TOKENIZER, epochs=range(4)):
    drawn = (rewritten.draw(i, epoch) for epoch in epochs for i in rewritten.indices)
    return [(tokenizer.decode(source, "source"), tokenizer.decode(y)) for source, y in drawn]


def translated(source):
    """Word by word, in any order. A stand-in stays, and so does a word of the target language."""
    return Counter(w[::-1] if w in WORDS else w for w in re.findall(r"\w+", source))


@pytest.fixture(scope="module")
def annotated():
    return made()


def test_a_stand_in_takes_the_place_of_a_word_and_of_its_translation():
    pairs = texts(made(style=TermStyle.FORCED)[1])
    right = [translated(source) == Counter(re.findall(r"\w+", target)) for source, target in pairs]
    assert np.mean(right) > 0.97
    names = [re.findall(NAME, source) for source, _ in pairs]
    order = [letter + digit for letter in "XYZW" for digit in "123456789"][:32]
    assert all(len(set(each)) == len(each) for each in names)
    assert {name for each in names for name in each} == set(order)
    assert 0.3 < np.mean([each == order[: len(each)] for each in names if each]) < 0.7
    assert any(re.findall(NAME, target) != re.findall(NAME, source) for source, target in pairs)


def test_tags_enclose_a_word_and_its_translation():
    originals = {source for source, _ in PAIRS}
    tagged = [
        (match[1], target)
        for source, target in texts(made(style=TermStyle.FORCED)[1])
        if (match := re.search(r"X1 (\w+) X2", source))
        and re.sub(" X[12]", "", source) in originals
    ]
    assert len(tagged) > 10
    assert np.mean([f"X1 {word[::-1]} X2" in target for word, target in tagged]) > 0.9


def test_an_annotated_term_is_in_the_target(annotated):
    kinds = Counter()
    for source, target in texts(annotated[1]):
        for word, term in re.findall(ANNOTATION, source):
            assert term in target
            kept = all(each[::-1] in target for each in word.split())
            kinds["own" if word[::-1] == term else "misplaced" if kept else "other"] += 1
    assert min(kinds[kind] for kind in ("own", "misplaced", "other")) > 0.05 * kinds.total()


def test_a_replaced_term_is_copied_and_never_misplaced():
    pairs = texts(made(style=TermStyle.REPLACED)[1])
    right = [translated(source) == Counter(re.findall(r"\w+", target)) for source, target in pairs]
    assert np.mean(right) > 0.97
    assert np.mean([bool(re.search(r"\b[lmnr]", source)) for source, _ in pairs]) > 0.5


def test_chinese_gets_no_spaces_round_a_placeholder_or_a_term():
    pairs = toy_pairs(600, translate=CHINESE.get, space="")
    tokenizer = ks.Tokenizer.train(pairs, 700)
    targets = [target for _, target in texts(made(pairs, tokenizer)[1], tokenizer)]
    assert sum(bool(re.search(f"[一-鿿]{NAME}[一-鿿]", target)) for target in targets) > 20
    assert not any(" " in target for target in targets if len(re.findall(NAME, target)) < 2)


@pytest.mark.parametrize("kind", ["word", "char"])
def test_unknown_tokens_stand_in_where_names_cannot_be_spelt(kind):
    pairs = [(source[:-1], target[:-1]) for source, target in PAIRS]
    tokenizer = ks.Tokenizer.train(pairs, source_tokens=kind, target_tokens=kind)
    rewritten = texts(made(pairs, tokenizer, TermStyle.FORCED)[1], tokenizer)
    sources, targets = (
        [text.count("<unk>") for text in side] for side in zip(*rewritten, strict=True)
    )
    assert sources == targets and np.count_nonzero(sources) > 0.8 * len(sources)


@pytest.mark.parametrize(("kind", "swaps"), [("sentencepiece", True), ("word", False)])
def test_stand_ins_that_look_alike_never_change_places(kind, swaps):
    links = [Link((0, 3), (6, 11), 0.001), Link((4, 7), (0, 5), 0.001)]
    pair = AlignedPair(0, "red car", "coche rojo.", links)
    tokenizer = ks.Tokenizer.train([pair[1:3]], source_tokens=kind, target_tokens=kind)
    rewriter = PairRewriter([pair], tokenizer, TermStyle.FORCED, 0)
    sources = [each.source for _ in range(100) if (each := rewriter.rewrite(pair))]
    assert sources and any(not re.search("red|car", source) for source in sources) == swaps


def test_they_stay_within_the_limits_and_out_of_the_notices():
    too_long = sum(len(TOKENIZER.encode(source)) > 9 for source, _ in PAIRS)
    with pytest.warns(UserWarning, match=f"skipped {too_long} with") as notices:
        _, rewritten = made(max_source_length=9)
    assert len(notices) == 1 and rewritten.lengths[:, 0].max() == 9


def test_little_room_is_kept_for_longer_versions(annotated):
    rewritten = annotated[1]
    used = sum(len(side) for i in rewritten.indices for side in rewritten.draw(i, 0))
    assert rewritten.lengths.sum() < 1.25 * used


def test_a_task_prefix_stays_in_front():
    prefix = tuple(TOKENIZER.encode("bal gur:")[:-1])
    source, target = sides_of(TOKENIZER).both
    tokenizer = with_sides(TOKENIZER, replace(source, prefix_ids=prefix), target)
    sources = [source for source, _ in texts(made(tokenizer=tokenizer)[1])]
    assert all(source.startswith("bal gur:") and source.count(":") == 1 for source in sources)


def test_each_epoch_has_other_versions_and_a_seed_decides_them(annotated):
    first, second = (set(texts(annotated[1], epochs=[epoch])) for epoch in (0, 1))
    assert len(first & second) < 0.05 * len(first)
    assert texts(made()[1]) == texts(annotated[1]) != texts(made(seed=1)[1])


@pytest.mark.parametrize("pack", [False, True])
def test_an_epoch_has_each_pair_once_as_it_is_or_rewritten(annotated, pack):
    encoded, rewritten = annotated
    batches = Batches(encoded, BatchOptions(256, 2, pack=pack), rewritten)
    steps, found = batches.steps_per_epoch, []
    for x, y, _ in map(batches.at, range(steps, 2 * steps)):
        sides = []
        for ids in x[0], y:
            ids = ids[ids != TOKENIZER.pad_id]
            ends = np.flatnonzero(ids == TOKENIZER.eos_id) + 1
            sides.append(map(TOKENIZER.decode, np.split(ids, ends[:-1])))
        found += zip(*sides, strict=True)
    kept = [pair for i, pair in enumerate(PAIRS) if i not in rewritten.indices]
    assert len(kept) == 450 and Counter(found) == Counter(kept + texts(rewritten, epochs=[1]))


def test_a_pair_gives_way_to_its_own_versions():
    pairs = [(f"{source} {i}", target) for i, (source, target) in enumerate(PAIRS)]
    pairs[:50] = [("bal " * 70, "lab")] * 50  # these are skipped, which shifts the others
    with pytest.warns(UserWarning, match="skipped 50"):
        _, rewritten = made(pairs, max_source_length=60)
    numbers = [re.search(r"\. \W*(\d+)", source) for source, _ in texts(rewritten, epochs=[0])]
    found = {int(number[1]) - 50 for number in numbers if number}
    assert len(found) > 0.8 * len(numbers) and found <= set(rewritten.indices)


def test_vectors_get_none():
    pairs = [(np.ones((3, 2), "float32"), target) for _, target in PAIRS]
    assert made(pairs)[1] is None
