import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        'NA\t"eins\n007\tzwei\n',
        '\ufeffNA\t"eins\r\n\r\n007\tzwei',
        'Source\tTARGET\nNA\t"eins\tCC-BY\n\t\t\n007\tzwei\tCC-BY\n',
    ],
)
def test_tables(write, content):
    assert ks.read_pairs(write("a.tsv", content)) == [("NA", '"eins'), ("007", "zwei")]


def test_only_a_line_feed_ends_a_line(write):
    sources, targets = ["a\tb", "c\u2028d", "e\rf", "g\x85h"], ["1", "2", "3", "4"]
    files = write("a.en", "\n".join(sources) + "\n\n"), write("a.de", "\r\n".join(targets))
    assert ks.read_pairs(*files) == list(zip(sources, targets, strict=True))


def test_two_tables_are_not_taken_for_aligned_files(write):
    assert ks.read_pairs(write("a", "a\tb\n"), write("b", "c\td\n")) == [("a", "b"), ("c", "d")]


def test_columns_by_name_and_number(write):
    path = write("a.txt", "id  EN  de  de2\n1  dog  Hund  Köter\n")
    pairs = ks.read_pairs(path, source="en", target=[3, "de2"], delimiter="  ")
    assert pairs == [("dog", "Hund"), ("dog", "Köter")]


def test_one_column_cannot_be_both_sides(write):
    with pytest.raises(ValueError, match="column 2 would be both"):
        ks.read_pairs(write("a.tsv", "Hund\tdog\n"), source=2)


def test_a_usual_header_picks_its_columns(write):
    assert ks.read_pairs(write("a.tsv", "id\ttarget\tsource\n1\tb\ta\n")) == [("a", "b")]


def test_further_aligned_files_are_further_targets(write):
    files = write("s", "a\nb\n"), write("t1", "1\n2\n"), write("t2", "3\n\n")
    assert ks.read_pairs(*files) == [("a", "1"), ("a", "3"), ("b", "2")]


def test_skipped_lines_are_reported_by_cause(write):
    with pytest.warns(Notice) as notices:
        pairs = ks.read_pairs(write("a.tsv", "a\tb\nlonely\nc\t \n\td\ne\tf\ng\th\ti\n"))
    assert pairs == [("a", "b"), ("e", "f")]
    assert [str(each.message).split("skipped ")[1] for each in notices] == [
        "1 with too few columns (line 2).",
        "1 with an empty target (line 3).",
        "1 with an empty source (line 4).",
        "1 with more columns than usual (line 6).",
    ]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (["a\nb\nc\n", "1\n2\n"], "0 has 3 lines and .*1 has 2"),
        ([b"a\tb\nGr\xfc\xdfe\tc\n"], "0, line 2: byte 0xfc is not UTF-8"),
        (["a\tb\n".encode("utf-16-le")], "0, line 1: a NUL byte"),
        (["a,b\nc,d\n"], "0, line 1: expected at least 2 columns.*--delimiter"),
        (["\n"], "no pairs in"),
        (["a\tb\rc\td\r"], "ends its lines with carriage returns"),
        (["a\tb\n", "c\n"], "as in a table, but those of .*1 do not"),
    ],
)
def test_bad_files_are_refused(write, contents, message):
    with pytest.raises(ValueError, match=message):
        ks.read_pairs(*(write(str(i), content) for i, content in enumerate(contents)))


def test_real_corpora(corpora):
    pairs = ks.read_pairs(corpora / "multi30k/raw/train.en", corpora / "multi30k/raw/train.de")
    assert len(pairs) == 29_000
    assert "\t" in pairs[7365][1]
    words = ks.read_pairs(corpora / "cmudict/test.dic", delimiter="  ")
    assert (len(words), len(dict(words))) == (12_855, 11_994)
    assert len({phoneme for _, text in words for phoneme in text.split(" ")}) == 39
