import pytest

from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.training.validation import survey

PAIRS = [(form.format(i), f"t{i}") for form in ("source {}", " SOURCE  {}") for i in range(1000)]


def test_all_translations_of_a_source_go_the_same_way():
    found = survey(placed_pairs(PAIRS), None)
    valid = [target for _, target, _ in found.held_out_pairs()]
    training = [target for _, target, _ in found.rest(placed_pairs(PAIRS))]
    assert (len(set(valid)), len(valid), len(training)) == (40, 80, 1920)
    assert not set(valid) & set(training)
    assert survey(placed_pairs(PAIRS[::-1]), None).held_out.keys() == found.held_out.keys()


def test_the_size_of_the_split():
    many = [(str(i), "t") for i in range(40_000)]
    sizes = [(many, None), (many, 7), (many, 0), (many[:200], None)]
    assert [len(survey(placed_pairs(p), n).held_out) for p, n in sizes] == [1000, 7, 0, 0]
    with pytest.raises(ValueError, match="would leave none of the 5"):
        survey(placed_pairs(many[:5]), 5)


def test_the_fingerprint_tells_where_a_text_ends():
    corpora = [[("ab", "c")], [("a", "bc")], [("a", "bc")]]
    first, second, third = (survey(placed_pairs(each), 0).fingerprint for each in corpora)
    assert first != second == third


def test_long_texts_make_the_split_smaller(monkeypatch):
    monkeypatch.setattr("keras_seq2seq.training.validation._MOST_CHARACTERS", 20_000)
    pairs = [(f"{i:500}", target * 500) for target in "ab" for i in range(1000)]
    found, asked = survey(placed_pairs(pairs), None), survey(placed_pairs(pairs), 40)
    assert len(asked.held_out) == 40
    assert list(found.held_out.items()) == list(asked.held_out.items())[:10]
