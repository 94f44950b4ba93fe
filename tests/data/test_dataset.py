import random

import keras
import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.data import encoded
from keras_seq2seq.errors import Notice
from tests.helpers import arrays_of

RANDOM = random.Random(0)
LENGTHS = [int(RANDOM.lognormvariate(2.2, 0.5)) + 1 for _ in range(1500)]
PAIRS = [(f"{i}" + "a" * n, "b" * (n + RANDOM.randint(0, 3))) for i, n in enumerate(LENGTHS)]
TOKENIZER = ks.Tokenizer.train(PAIRS, source_tokens="char", target_tokens="char")


def make(**options):
    return ks.make_dataset(PAIRS, TOKENIZER, batch_tokens=600, **options)


def sources(dataset):
    return [x[0].tolist() for x, _, _ in arrays_of(dataset)]


def test_an_epoch_holds_each_pair_once_in_few_full_shapes():
    dataset = make()
    batches = arrays_of(dataset)
    assert len(batches) == len(dataset)
    seen = [
        (TOKENIZER.decode(s), TOKENIZER.decode(t))
        for (source, target), _, _ in batches
        for s, t in zip(source, target, strict=True)
        if t.any()
    ]
    assert sorted(seen) == sorted(PAIRS)
    assert 1 < len({(source.shape, target.shape) for (source, target), _, _ in batches}) <= 4
    assert sum((y > 0).sum() for _, y, _ in batches) > 0.6 * sum(y.size for _, y, _ in batches)
    for (source, target), y, weights in batches:
        assert max(source.size, target.size) <= 600
        np.testing.assert_array_equal(y, target)
        np.testing.assert_allclose(weights / weights.size, (y > 0) / (y > 0).sum(), rtol=1e-5)


def test_packed_rows_hold_each_pair_once_with_little_padding():
    batches = arrays_of(make(pack=True))

    def texts(ids, positions):
        pieces = np.split(ids[ids > 0], np.flatnonzero(positions[ids > 0] == 0)[1:])
        assert positions[ids > 0].tolist() == [i for each in pieces for i in range(len(each))]
        return [TOKENIZER.decode(each) for each in pieces if len(each)]

    seen = []
    for x, y, weights in batches:
        assert max(x.source_ids.size, y.size) <= 600
        np.testing.assert_array_equal(y, x.target_ids)
        np.testing.assert_allclose(weights / weights.size, (y > 0) / (y > 0).sum(), rtol=1e-5)
        for source, target, source_positions, positions in zip(*x, strict=True):
            seen += zip(texts(source, source_positions), texts(target, positions), strict=True)
    assert sorted(seen) == sorted(PAIRS)
    assert sum((y > 0).sum() for _, y, _ in batches) > 0.88 * sum(y.size for _, y, _ in batches)


@pytest.mark.parametrize("pack", [False, True])
def test_batch_n_depends_only_on_the_seed_and_n(pack):
    dataset = make(seed=3, pack=pack)
    steps = len(dataset)
    stream = sources(dataset) + sources(dataset) + sources(dataset)
    assert stream[:steps] != stream[steps : 2 * steps]
    assert sources(make(seed=4, pack=pack)) != stream[:steps]
    for start in (0, 5, steps + 7):
        assert sources(make(seed=3, pack=pack, start_step=start)) == stream[start : start + steps]


def test_without_shuffling_epochs_are_equal():
    dataset = make(shuffle=False)
    assert sources(dataset) == sources(dataset)


def test_fit_walks_through_the_sequence():
    dataset = make()
    ids = [keras.Input((None,)), keras.Input((None,))]
    source, target = (keras.layers.Embedding(20, 20)(each) for each in ids)
    model = keras.Model(ids, target + source[:, :1])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(dataset, epochs=3, shuffle=False, verbose=0)
    assert int(model.optimizer.iterations) == 3 * len(dataset)
    assert sources(dataset) == sources(make(start_step=3 * len(dataset)))


def decoded(dataset):
    return sorted(
        (TOKENIZER.decode(s), TOKENIZER.decode(t), t[t > 0][-1])
        for (source, target), _, _ in arrays_of(dataset)
        for s, t in zip(source, target, strict=True)
        if t.any()
    )


def test_long_pairs_are_skipped_truncated_or_refused(tmp_path):
    (tmp_path / "a.tsv").write_text("a\tb\n\naaaaaa\tb\naa\tbbbbbbbbb\n")
    pairs, end = ks.read_pairs(tmp_path / "a.tsv"), TOKENIZER.eos_id
    limits = {"max_source_length": 4, "max_target_length": 5}
    with pytest.warns(Notice) as notices:
        assert decoded(ks.make_dataset(pairs, TOKENIZER, **limits)) == [("a", "b", end)]
        cut = decoded(ks.make_dataset(pairs, TOKENIZER, too_long="truncate", **limits))
    assert cut == [("a", "b", end), ("aa", "bbbb", end), ("aaa", "b", end)]
    assert [str(each.message).split("a.tsv: ")[1] for each in notices] == [
        f"{verb} 1 with a {what} tokens (line {line})."
        for verb in ("skipped", "truncated")
        for what, line in [("source of more than 4", 3), ("target of more than 5", 4)]
    ]
    with pytest.raises(ValueError, match="a.tsv, line 3: The source has 7 tokens.*--max-source"):
        ks.make_dataset(pairs, TOKENIZER, too_long="refuse", **limits)


def test_a_corpus_on_disk_gives_the_same_batches(monkeypatch):
    expected = sources(make())
    monkeypatch.setattr(encoded, "_FITS_IN_MEMORY", 100)
    assert sources(make()) == expected


def test_a_cache_is_made_once_unless_it_is_damaged(tmp_path):
    def cached(pairs):
        limits, cache = encoded.LengthLimits(), tmp_path / "cache"
        found = encoded.EncodedPairs(placed_pairs(pairs), TOKENIZER, limits, cache=cache)
        return TOKENIZER.decode(found[0][0])

    assert cached([("a", "b")]) == cached([("aa", "b")]) == "a"
    (tmp_path / "cache" / "values").write_bytes(b"")
    assert cached([("aa", "b")]) == "aa"


def test_a_bad_pair_is_named():
    with pytest.raises(ValueError, match="air 2: Expected a str; got NoneType"):
        ks.make_dataset([("a", "b"), ("a", None)], TOKENIZER)


def test_tokens_that_a_listed_vocabulary_lacks_are_reported():
    with pytest.warns(Notice, match="3 texts .* become <unk>. The first: The pairs, pair 2"):
        ks.make_dataset([("a", "b"), ("a", "bü"), ("éé", "ü")], TOKENIZER)
