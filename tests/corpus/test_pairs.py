"""Text files and tables, several of them together, and the corpus that they make."""

import gzip
import io
import os
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.corpus import corpus
from keras_seq2seq.corpus.files import decode_lines
from keras_seq2seq.corpus.pairs import Place, Skipped, placed_pairs, read_sources
from keras_seq2seq.errors import InputError, Notice
from tests.corpus.writers import write_file

pytestmark = pytest.mark.filterwarnings("error::keras_seq2seq.errors.Notice")
ABCD = [("a", "b"), ("c", "d")]


@pytest.fixture
def write(tmp_path):
    return partial(write_file, tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'NA\t"eins\n007\tzwei\n'),
        ("a.tsv", '\ufeffNA\t"eins\r\n\r\n007\tzwei'),
        ("a.tsv", 'Source\tTARGET\nNA\t"eins\tCC-BY\n\t\t\n007\tzwei\tCC-BY\n'),
        ("a.tsv", '\tsource\ttarget\n0\tNA\t"""eins"\n1\t007\tzwei\n'),
        ("a.txt", 'NA\t"eins\r007\tzwei\r'),
        ("a.txt", '\ufeffNA\t"eins\n007\tzwei\n'.encode("utf-16-be")),
        ("a.txt", 'Source Text,Target Text\nNA,"""eins"\n007,zwei\n'),
        ("a.csv", 'sep=;\nNA;"""eins"\n007;zwei\n'),
        ("a.csv", 'NA, """eins"\n007, zwei\n'),
        ("a.csv", ',NA,"""eins",\n,007,zwei,\n'),
    ],
)
def test_tables(write, name, content):
    assert ks.read_pairs(write(name, content)) == [("NA", '"eins'), ("007", "zwei")]


@pytest.mark.parametrize(
    "pairs",
    [
        [("a", '"Halt'), ("b", 'sagte er."')],
        [('"Stop', 'Halt"'), ("c", "d")],
        [('"Stop', "Halt"), ("c", "d"), ('now"', "jetzt")],
        [('"Yes"', '"Ja"'), ('a "b" c', "d")],
    ],
)
def test_quotes_in_tsv_merge_no_rows(write, pairs):
    assert ks.read_pairs(write("a.tsv", "".join(f"{s}\t{t}\n" for s, t in pairs))) == pairs


def test_a_blank_line_between_stray_quotes(write):
    assert len(ks.read_pairs(write("a.tsv", 'a\t"Halt\n\nb\tsagte er."\nc\td\n'))) == 3


def test_quotes_that_may_be_text_are_kept_with_a_notice(write):
    path = write("a.tsv", 'a\tb\n"c"\td\n')
    with pytest.warns(Notice, match="line 2: quotes enclose a cell.*--quotes csv"):
        assert ks.read_pairs(path)[1] == ('"c"', "d")
    assert ks.read_pairs(path, quotes="csv") == ABCD


def test_a_stray_quote_in_csv_costs_one_row(write):
    with pytest.warns(Notice, match=r"1 with a stray quote .*\(line 1\)"):
        assert ks.read_pairs(write("a.csv", '"x,y\na,b\n"c",d\n5",e\n')) == [*ABCD, ('5"', "e")]


def test_a_space_after_the_comma_is_text_unless_the_header_has_one(write):
    rows = 'a, b\n"c","d"\ne, f\ng, h\n'
    assert ks.read_pairs(write("a.csv", f"source, target\n{rows}"))[:2] == ABCD
    assert ks.read_pairs(write("b.csv", f"source,target\n{rows}"))[0] == ("a", " b")


def test_unquoted_commas_cut_no_text(write):
    with pytest.warns(Notice, match="2 with more columns"):
        assert ks.read_pairs(write("a.csv", "source,target\nx,y,z\nx,y,z\na,b\n")) == ABCD[:1]


def test_only_a_line_feed_ends_a_line(write):
    sources, targets = ["a\tb", "c\u2028d", "e\rf", "g\x85h"], ["1", "2", "3", "4"]
    files = write("a.en", "\n".join(sources) + "\n\n"), write("a.de", "\r\n".join(targets))
    assert ks.read_pairs(*files) == list(zip(sources, targets, strict=True))


@pytest.mark.parametrize(("text", "encoding"), [("Größe €", "cp1252"), ("狗在跑", "gb18030")])
def test_other_encodings_need_the_flag(write, text, encoding):
    path = write("a.tsv", f"a\tb\nc\t{text}\n".encode(encoding))
    with pytest.raises(InputError, match="line 2: byte 0x.. is not UTF-8.*--encoding"):
        ks.read_pairs(path)
    assert ks.read_pairs(path, encoding=encoding)[1] == ("c", text)
    with pytest.warns(Notice, match="looks like UTF-8"):
        ks.read_pairs(write("b.tsv", "a\töl\n"), encoding=encoding)


def test_columns_by_name_and_number(write):
    path = write("a.txt", "id  EN  de  de2\n1  dog  Hund  Köter\n")
    pairs = ks.read_pairs(path, source="en", target=[3, "de2"], delimiter="  ")
    assert pairs == [("dog", "Hund"), ("dog", "Köter")]


def test_numbers_are_texts_if_chosen_or_alone(write):
    path = write("a.tsv", "1.5\ta\tb\n2.5\tc\td\n")
    assert ks.read_pairs(path, source=2, target=3) == ABCD
    numbers = [("1.5", "a"), ("2.5", "c")]
    assert ks.read_pairs(path, source=1, target=2) == numbers
    assert ks.read_pairs(write("b.tsv", "1.5\ta\n2.5\tc\n")) == numbers


def test_numbers_may_be_the_targets(write):
    with pytest.warns(Notice, match="took the numbers in column 2 as the targets"):
        pairs = ks.read_pairs(write("a.tsv", "minus 3\t-3\tx\na half\t0.5\ty\n"))
    assert pairs == [("minus 3", "-3"), ("a half", "0.5")]


def test_a_usual_header_picks_its_columns(write):
    assert ks.read_pairs(write("a.tsv", "id\ttarget\tsource\n1\tb\ta\n")) == [("a", "b")]


def test_a_linguists_header_in_any_language(write):
    words = [(f"abil{i}", "a b i l") for i in range(50)]
    body = "".join(f"{word};{phonemes}\n" for word, phonemes in words)
    assert ks.read_pairs(write("a.csv", f"word;IPA\n{body}")) == words
    with pytest.warns(Notice, match="line 1 as the header, with the source under 'Cuvânt'"):
        assert ks.read_pairs(write("b.csv", f"Cuvânt;Pronunție\n{body}")) == words
    for rows in ("Arad;a r a d\n", "Arad;Arad\nCluj;Cluj\n"):
        assert len(ks.read_pairs(write("c.csv", rows + body))) == 50 + rows.count("\n")


def test_a_header_of_languages_under_a_title(write):
    path = write("a.csv", "My phrases;;\n\nid;English;German\n1;a;b\n2;c;d\n")
    with pytest.warns(Notice, match="line 3 as the header and line 1 as a title"):
        assert ks.read_pairs(path) == ABCD
        assert ks.read_pairs(path, source="de") == [("b", "a"), ("d", "c")]


def test_the_header_can_be_settled(write):
    assert ks.read_pairs(write("a.tsv", "it\tes\n"), header=False) == [("it", "es")]
    path = write("b.tsv", "Made\ttoday\nMine\tYours\na\tb\nc\td\n")
    assert ks.read_pairs(path, header=2) == ABCD
    assert ks.read_pairs(path, header=True) == [("Mine", "Yours"), *ABCD]


def test_skipped_lines_are_reported_by_cause(write):
    with pytest.warns(Notice) as notices:
        pairs = ks.read_pairs(write("a.tsv", "a\tb\nlonely\nc\t \n\td\ne\tf\ng\th\ti\n"))
    assert pairs == pairs == [("a", "b"), ("e", "f")]  # later passes give no notices
    assert [str(each.message).split("skipped ")[1] for each in notices] == [
        "1 with too few columns (line 2).",
        "1 with an empty target (line 3).",
        "1 with an empty source (line 4).",
        "1 with more columns than usual (line 6).",
    ]


def test_skipped_keeps_ten_numbers():
    skipped = Skipped()
    for number in range(1, 2001):
        skipped.add("a flaw", Place("a.tsv", "line", number))
    with pytest.warns(Notice, match=r"^a.tsv: cut 2,000 with a flaw \(line 1, .* 10 and 1,990 m"):
        skipped.report("cut")


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"0": "a\nb\nc\n", "1": "1\n2\n"}, {}, "0 has 3 lines and .*1 has 2"),
        ({"0": "a\tb\n".encode("utf-16-le")}, {}, "0, line 1: a NUL byte.*--encoding"),
        ({"0": "a,b\nc,d\n"}, {}, "0, line 1: expected at least 2 columns.*--delimiter"),
        ({"0": "\n"}, {}, "no pairs in"),
        ({"0": "a\tb\rc\td"}, {}, "one carriage return"),
        ({"0": "a\tb\n", "1": "c\n"}, {}, "as in a table, but the lines of .*1 do not"),
        ({"0": "Hund\tdog\n"}, {"source": 2}, "column 2 would be both"),
        ({"0": "a\tb\n"}, {"source": "x"}, "no column named 'x'"),
        ({"0": "a\tb\n"}, {"encoding": "base64"}, "'base64' is unknown"),
        ({"0": "1\ta\tb\n2\tc\td\n3\te\tf\n"}, {}, "numbers its rows.*--source and --target"),
        ({"0": "1.25\ta\tb\n-3e-2\tc\td\n"}, {}, "scores in column 1.*--source and --target"),
        ({"0": "fit\tx\ty\n0,9\ta\tb\n1\tc\td\n"}, {"target": 3}, "scores in column 1"),
        ({"a.jsonl": '[0.9, "a", "b"]\n[0.8, "c", "d"]\n'}, {}, "scores in column 1"),
        ({"0": "en\tde\tfr\na\tb\tc\n"}, {}, "'en', 'de', 'fr'.*--source and --target"),
        ({"a.csv": "a, b;c\nd, e;f\n"}, {}, "as well at ',' as at ';'.*--delimiter"),
        ({"a.gz": gzip.compress(b"a\tb\n" * 99)[:-9]}, {}, "a.gz is damaged or incomplete"),
        ({"a.xls": "x"}, {}, "Save it as xlsx"),
        ({"a.en": "a\n", "a.de": "b\n", "b.en": "c\n"}, {}, "b.en is plain text, and has no part"),
    ],
)
def test_bad_files_are_refused(write, files, options, message):
    with pytest.raises(InputError, match=message):
        ks.read_pairs(*(write(*file) for file in files.items()), **options)


def test_two_tables_are_not_taken_for_aligned_files(write):
    assert ks.read_pairs(write("a", "a\tb\n"), write("b", "c\td\n")) == ABCD


@pytest.mark.parametrize(
    "names", [("s", "t1", "t2"), ("a.en", "a.ref.0", "a.ref.1"), ("a.en", "a.de", "a2.de")]
)
def test_further_aligned_files_are_further_targets(write, names):
    files = map(write, names, ["a\nb\n", "1\n2\n", "3\n\n"])
    assert ks.read_pairs(*files) == [("a", "1"), ("a", "3"), ("b", "2")]


@pytest.mark.parametrize(
    "names",
    [
        ["1.en", "1.de", "2.de", "2.en"],
        ["1.x", "1.y", "2.y", "2.x"],
        ["src-train.txt", "tgt-train.txt", "tgt-val.txt", "src-val.txt"],
        ["en/1.txt", "de/1.txt", "de/2.txt", "en/2.txt"],
        ["de-en.en.0", "de-en.de.0", "de-en.de.1", "de-en.en.1"],
    ],
)
def test_the_first_aligned_set_gives_the_direction(write, names):
    assert ks.read_pairs(*map(write, names, "abdc")) == ABCD


def test_a_folder(write, tmp_path):
    for name, content in {"a.de": "b", "a.en": "a", "more/b.csv": "en,de\nc,d", ".x": "?"}.items():
        write(name, content)
    write("README.md", "x\ty")
    with pytest.warns(Notice) as notices:
        assert ks.read_pairs(tmp_path, source="en", target="de") == ABCD
        with pytest.raises(InputError, match="aligned files of de, en.*--source de --target en"):
            ks.read_pairs(tmp_path)
    assert "README.md" in str(notices[0].message)


def test_a_folder_whose_names_give_the_direction(write, tmp_path):
    write("train.output.txt", "b\nd\n")
    write("train.input.txt", "a\nc\n")
    assert ks.read_pairs(tmp_path) == ABCD


@pytest.mark.skipif(not os.access("/dev/fd", os.R_OK), reason="needs /dev/fd")
def test_a_pipe(monkeypatch):
    monkeypatch.setattr(corpus, "KEPT_SIZE", 0)
    reader, writer = os.pipe()
    os.write(writer, b"a\tb\nc\td\n")
    os.close(writer)
    assert ks.read_pairs(f"/dev/fd/{reader}") == ABCD
    os.close(reader)


@pytest.mark.parametrize("kept_size", [0, 700, 10**6])
def test_a_corpus_acts_as_a_list(write, monkeypatch, kept_size):
    monkeypatch.setattr(corpus, "KEPT_SIZE", kept_size)
    path = write("b.tsv", "".join(f"s{n}\tt{n}\n" for n in range(7)))
    pairs = ks.read_pairs(write("a.tsv", "a\tb\n\nc\td\n"), path)
    expected = ABCD + [(f"s{n}", f"t{n}") for n in range(7)]
    assert pairs == expected and expected == pairs and len(pairs) == 9
    assert pairs != expected[:-1] and pairs != expected[::-1]
    for index in [0, 2, -1, slice(1, 4), slice(None, None, -2), slice(5, 2), slice(-3, 99)]:
        assert pairs[index] == expected[index]
    with pytest.raises(IndexError):
        pairs[-10]
    assert ABCD + pairs + pairs + ABCD == ABCD + expected * 2 + ABCD
    assert pickle.loads(pickle.dumps(pairs)) == expected
    assert [place.number for *_, place in placed_pairs(pairs)][:3] == [1, 3, 1]

    path.write_text(path.read_text() + "x\ty\n")
    with pytest.raises(InputError, match="b.tsv has changed"):
        list(pairs)


def test_a_large_corpus_is_not_held(write, monkeypatch):
    monkeypatch.setattr(corpus, "KEPT_SIZE", 100_000)
    path = write("a.tsv", f"{'a' * 500}\t{'b' * 500}\n" * 20_000)
    tracemalloc.start()
    count = sum(1 for _ in ks.read_pairs(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 20_000
    assert peak < path.stat().st_size / 3


def test_placed_pairs_pass_vectors_through():
    frames = np.zeros((3, 2))
    [(source, target, place)] = placed_pairs([(frames, "")])
    assert source is frames and target == "" and str(place) == "The pairs, pair 1"


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", "a\tb\n\nc\td\n", {}, [("a\tb", 1), ("", 2), ("c\td", 3)]),
        ("a.txt", "a\tb\n\n\td\n", {"source": 1}, [("a", 1), ("", 2), ("", 3)]),
        ("a.csv", 'Source\n"a,\nb"\nc\n', {}, [("a,\nb", 2), ("c", 4)]),
        ("a.jsonl", '{"id": 1, "text": "a"}\n{"id": 2}\n', {}, [("a", 1), ("", 2)]),
        ("a.po", '#, fuzzy\nmsgid "a"\nmsgstr ""\n', {}, [("a", 2)]),
    ],
)
def test_sources_skip_no_row(write, name, content, options, expected):
    sources = read_sources(write(name, content), **options)
    assert [(text, place.number) for text, place in sources] == expected


def test_a_doubtful_source_is_an_error(write):
    with pytest.raises(InputError, match="a.csv, line 3: .* more columns than usual"):
        list(read_sources(write("a.csv", "source\na\nb, c\n")))


def test_a_stream_gives_each_line_at_once():
    def typed():
        yield "Größe\r\n".encode("cp1252")
        raise AssertionError("read ahead")

    assert next(decode_lines(typed(), "stdin", "cp1252")) == "Größe"
    assert list(decode_lines(io.BytesIO("a\n\nb".encode("utf-16")), "stdin")) == ["a", "", "b"]


MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "gb18030"]


@pytest.mark.parametrize("encoding", MARKED)
def test_a_byte_order_mark_wins_over_the_flag(write, encoding):
    content = "\ufeffdog\t狗\n".encode(encoding)
    assert ks.read_pairs(write("a.tsv", content), encoding="cp1252") == [("dog", "狗")]
    byte_by_byte = (bytes([byte]) for byte in content)
    assert list(decode_lines(byte_by_byte, "stdin", "cp1252")) == ["dog\t狗"]


def test_text_that_starts_like_utf_7_is_not_taken_for_it(write):
    assert ks.read_pairs(write("a.tsv", "+/v8-a\tb\n")) == [("+/v8-a", "b")]


@pytest.mark.parametrize("encoding", MARKED[:5])
@pytest.mark.parametrize("before", [2, 100_000])
def test_a_bad_byte_is_found_on_its_line(write, encoding, before):
    text = "\ufeff" + "a\tb\n" * before + "c\t\udc00\n"
    with pytest.raises(InputError, match=f"line {before + 1}: byte 0x.. is not UTF-"):
        ks.read_pairs(write("a.tsv", text.encode(encoding, "surrogatepass")))


def test_a_stream_does_not_wait_after_a_short_first_line():
    chunks = iter([b"a\n", b"unread"])
    assert next(decode_lines(chunks, "stdin")) == "a"
    assert list(chunks) == [b"unread"]
