"""Lists, frames and datasets, through `read_pairs` and through `checked_pairs`."""

import pytest

from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.corpus.pairs import read_pairs
from keras_seq2seq.errors import InputError, Notice

PAIRS = [("NA", "Größe"), ("007", "d")]
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))
TRANSLATIONS = [{"translation": {"de": target, "en": source}} for source, target in PAIRS]


def assert_read_both_ways(data):
    assert read_pairs(data) == list(checked_pairs(data)) == PAIRS


def assert_needs_a_direction(data):
    with pytest.raises(InputError, match=r"read_pairs\(data, source=, target=\)"):
        list(checked_pairs(data))
    with pytest.raises(InputError, match="--source and --target"):
        read_pairs(data)
    assert read_pairs(data, source="en", target="de") == PAIRS


def test_lists():
    assert_read_both_ways(PAIRS)
    assert_read_both_ways([{"id": 1, "target": t, "source": s} for s, t in PAIRS])
    assert_needs_a_direction(TRANSLATIONS)
    assert read_pairs(iter(PAIRS), PAIRS) == PAIRS * 2


@pytest.mark.parametrize("data", [["ab", "cd"], {"train": PAIRS}, 5])
def test_other_things_are_refused(data):
    for read in (read_pairs, checked_pairs):
        with pytest.raises(InputError, match="; got"):
            list(read(data))


def test_frames():
    pandas = pytest.importorskip("pandas")
    assert_read_both_ways(pandas.DataFrame(PAIRS))
    assert_read_both_ways(pandas.DataFrame({"Target": TARGETS, "n": [1, 2], "Source": SOURCES}))
    assert_needs_a_direction(pandas.DataFrame({"n": [1, 2], "de": TARGETS, "en": SOURCES}))
    for dtype in (object, "string"):
        frame = pandas.DataFrame([*PAIRS, ("a", None), (float("nan"), "b")], dtype=dtype)
        with pytest.warns(Notice, match="The pairs: skipped 1 with an empty"):
            assert read_pairs(frame) == PAIRS


def test_hugging_face_datasets():
    datasets = pytest.importorskip("datasets")
    assert_read_both_ways(datasets.Dataset.from_dict({"source": SOURCES, "target": TARGETS}))
    translations = datasets.Dataset.from_list(TRANSLATIONS)
    assert_needs_a_direction(translations)
    assert_needs_a_direction(translations.to_iterable_dataset())
    with pytest.raises(InputError, match="Pass one split"):
        read_pairs(datasets.DatasetDict(train=translations))


@pytest.mark.tensorflow
def test_tf_data():
    import tensorflow as tf

    dataset = tf.data.Dataset.from_tensor_slices((SOURCES, TARGETS))
    assert_read_both_ways(dataset)
    assert_read_both_ways(tf.data.Dataset.from_tensor_slices(PAIRS))
    assert_needs_a_direction(dataset.map(lambda s, t: {"translation": {"en": s, "de": t}}))
    with pytest.raises(InputError, match="unbatch"):
        read_pairs(dataset.batch(2))
    with pytest.raises(InputError, match="never ends"):
        read_pairs(dataset.repeat())
