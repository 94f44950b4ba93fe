"""`stream_dataset` against `Tokenizer.encode`."""

from dataclasses import replace

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import sides_of, with_sides
from tests.data.toy_language import toy_sentences
from tests.helpers import EAGER, arrays_of, small_transformer

tf = pytest.importorskip("tensorflow")
from tests.text_graph.kit import FRAGMENTS, KINDS, tokenizer_of  # noqa: E402

PAIRS = toy_sentences(300)
TOKENIZER = ks.Tokenizer.train(PAIRS, 320)
RANDOM = np.random.default_rng(0)
TEXTS = [
    "".join(FRAGMENTS[i] for i in RANDOM.integers(len(FRAGMENTS), size=n % 12)) for n in range(600)
]
AWKWARD = list(zip(TEXTS[::2], TEXTS[1::2], strict=True))


def dataset_of(pairs):
    return tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*pairs, strict=True))))


def streamed(pairs, tokenizer=TOKENIZER, **options):
    return sorted(
        [ids[ids != tokenizer.pad_id].tolist() for ids in row]
        for x, _, _ in arrays_of(ks.stream_dataset(dataset_of(pairs), tokenizer, **options))
        for row in zip(*x, strict=True)
        if (row[1] != tokenizer.pad_id).any()
    )


def encoded(pairs, tokenizer=TOKENIZER):
    sides = ((tokenizer.encode(x), tokenizer.encode(y, "target")) for x, y in pairs)
    return sorted([[i for i in ids if i != tokenizer.pad_id] for ids in row] for row in sides)


QUICK = "tagged_char", "word", "bpe", "unigram"


@pytest.mark.parametrize(
    "kind", [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in KINDS]
)
def test_it_gives_the_ids_of_encode(kind):
    assert streamed(AWKWARD, tokenizer_of(kind)) == encoded(AWKWARD, tokenizer_of(kind))


def test_lower_case_a_prefix_and_pieces_past_the_vocabulary():
    source, target = sides_of(TOKENIZER).both
    smaller = SubwordVocabulary(source.vocabulary.model, 300)
    source = replace(source, vocabulary=smaller, lowercase=True, prefix_ids=(7, 8))
    tokenizer, pairs = with_sides(TOKENIZER, source, target), AWKWARD + PAIRS
    assert streamed(pairs, tokenizer) == encoded(pairs, tokenizer)


def test_endless_shards_give_few_full_shapes_without_python(tmp_path):
    for shard in range(3):
        with tf.io.TFRecordWriter(str(tmp_path / f"{shard}.tfrecord")) as writer:
            for pair in PAIRS[shard::3]:
                writer.write("\t".join(pair))
    files = tf.data.Dataset.list_files(str(tmp_path / "*.tfrecord"), seed=0).repeat()
    lines = files.interleave(tf.data.TFRecordDataset)
    pairs = lines.map(lambda line: tuple(tf.unstack(tf.strings.split(line, "\t"), 2)))
    batches = arrays_of(ks.stream_dataset(pairs, TOKENIZER, batch_tokens=256).take(200))
    assert {(x[0].shape, y.shape) for x, y, _ in batches} == {((16, 16),) * 2, ((8, 32),) * 2}
    for (_, target), y, weights in batches:
        assert y[:, 0].all() and (y == target).all()
        np.testing.assert_allclose(weights / weights.size, (y > 0) / (y > 0).sum(), rtol=1e-5)


def test_a_summary_is_not_padded_to_the_width_of_its_source():
    dataset = ks.stream_dataset(dataset_of([("1" * 200, "2")]), TOKENIZER, max_source_length=240)
    assert [[side.shape for side in x] for x, _, _ in dataset] == [[(8, 240), (8, 16)]]


def test_long_pairs_are_skipped_truncated_or_refused():
    pairs, end = [("1", "2"), ("12345", "2")], TOKENIZER.eos_id
    short, (source, target) = encoded(pairs)
    with pytest.warns(Notice, match="are skipped"):
        assert streamed(pairs, max_source_length=4) == [short]
    with pytest.warns(Notice, match="are truncated"):
        cut = streamed(pairs, max_source_length=4, too_long="truncate")
    assert cut == [short, [[*source[:3], end], target]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="over max_source_length.*12345"):
        streamed(pairs, max_source_length=4, too_long="refuse")


def test_what_is_no_pair_of_texts_is_refused():
    for data in PAIRS, dataset_of(PAIRS).batch(2), dataset_of(PAIRS).map(lambda x, y: {"en": x}):
        with pytest.raises(ValueError, match=r"Dataset of \(source, target\) strings"):
            ks.stream_dataset(data, TOKENIZER)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not UTF-8.*caf"):
        streamed([(b"caf\xe9", b"a")])


def test_fit_takes_it_and_finds_the_task():
    model = small_transformer(stack={"num_layers": 1}, tokenizer=TOKENIZER)
    model.compile(run_eagerly=EAGER)
    dataset = ks.stream_dataset(dataset_of(PAIRS).repeat(), TOKENIZER, batch_tokens=64)
    logs = model.fit(dataset.prefetch(1), steps_per_epoch=2, verbose=0).history
    assert np.isfinite(logs["loss"]) and manifest_of(model).defaults.task == "translate"
