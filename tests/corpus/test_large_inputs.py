"""Small files that unpack to much, and shapes whose cost once grew with the square.

The sizes in the tests of time would take many minutes that way.
"""

import gzip
import json
import tracemalloc
from functools import partial

import pyarrow
import pyarrow.parquet
import pytest

from keras_seq2seq.corpus import corpus, reading
from keras_seq2seq.corpus.formats import parquet, xlsx
from keras_seq2seq.corpus.pairs import read_pairs
from keras_seq2seq.errors import InputError, Notice
from tests.corpus.writers import tmx, workbook, write_file, xliff1

LONG = "a" * 300_000


@pytest.fixture
def write(tmp_path):
    return partial(write_file, tmp_path)


@pytest.fixture
def peak(monkeypatch):
    """Gives the most bytes that Python has held, with budgets at a tenth or less."""
    monkeypatch.setattr(corpus, "KEPT_SIZE", 0)
    monkeypatch.setattr(reading, "SAMPLE_SIZE", 1_000_000)
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 1_600_000)
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def repeated(text, count):
    return pyarrow.DictionaryArray.from_arrays([0] * count, [text])


def write_parquet(path, source, **options):
    table = pyarrow.table({"source": source, "target": ["b"] * len(source)})
    pyarrow.parquet.write_table(table, path, compression="zstd", store_schema=False, **options)
    return path


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.csv", f"{LONG},b\n"),
        ("a.tsv", f"{LONG}\tb\n"),
        ("a.tsv", "a\tb" + "\t" * 40_000 + "\n"),
        ("a.jsonl", f'{{"source": "{LONG}", "target": "b"}}\n'),
        ("a.jsonl", f'{{"source": "a", "target": "b", "notes": ["{LONG}"]}}\n'),
    ],
    ids=["csv", "tsv", "cells", "jsonl", "list"],
)
def test_a_sample_is_bounded_by_bytes(write, peak, name, line):
    path = write(f"{name}.gz", gzip.compress(line.encode(), 1) * 100)
    assert len(read_pairs(path)) == 100
    assert peak() < 10_000_000  # of 30 MB


def test_a_parquet_batch_is_bounded_by_bytes(tmp_path, peak):
    path = write_parquet(tmp_path / "a.parquet", repeated(LONG, 1024))
    assert sum(source == LONG for source, _ in read_pairs(path)) == 1024
    assert peak() < 30_000_000  # of 300 MB


def test_a_parquet_column_of_lists_is_not_unpacked(tmp_path, peak):
    lists = pyarrow.ListArray.from_arrays([0, 1024], repeated(LONG, 1024))
    with pytest.raises(InputError, match="1 with a value of type list"):
        read_pairs(write_parquet(tmp_path / "a.parquet", lists))
    assert peak() < 30_000_000


def test_a_parquet_chunk_that_unpacks_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_UNPACKED", 1_000_000)
    path = write_parquet(tmp_path / "a.parquet", [LONG] * 4, use_dictionary=False)
    with pytest.raises(InputError, match="'source' unpacks to 1,200,.* smaller row_group_size"):
        read_pairs(path)
    write_parquet(path, [LONG] * 4, use_dictionary=False, row_group_size=2)
    assert len(read_pairs(path)) == 4


def test_an_open_quote_holds_few_lines(write):
    path = write("a.csv", 'a,b\nc,"d' + "\n" * 100_001 + '"\n')
    with pytest.warns(Notice):
        assert read_pairs(path) == [("a", "b")]


def test_names_that_outgrow_their_record(write):
    record = {"source": "a", "target": "b", "k" * 10_000: dict.fromkeys(range(2000))}
    with pytest.raises(InputError, match="line 1: a record with its fields' full names is longer"):
        read_pairs(write("a.jsonl", json.dumps(record)))
    catalogue = json.dumps({"k" * 10_000: ["a"] * 2000})
    with pytest.raises(InputError, match="full names is longer"):
        read_pairs(write("en.json", catalogue), write("de.json", catalogue))


def test_a_json_object_with_many_keys(write):
    messages = {f"key{n}": str(n) for n in range(100_000)}
    record = json.dumps(messages | {"source": "a", "target": "b"})
    assert read_pairs(write("a.json", record)) == [("a", "b")]


@pytest.mark.parametrize(
    "top", ["\n" * 250_000, f'msgid ""\nmsgstr ""\n"{"Content-Type:" * 19_000}"\n'], ids=len
)
def test_a_po_file_with_a_long_top(write, top):
    assert read_pairs(write("a.po", f'{top}msgid "a"\nmsgstr "b"\n'), target=2) == [("a", "b")]


def test_many_attributes_above_many_units(write):
    attributes = " ".join(f'a{n}=""' for n in range(200_000))
    units = "<trans-unit><source>a</source><target>b</target></trans-unit>" * 10_000
    assert len(read_pairs(write("a.xlf", xliff1(units, attributes)))) == 10_000


def test_variants_are_not_multiplied_without_end(write):
    both = '<tuv xml:lang="en"><seg>a</seg></tuv><tuv xml:lang="de"><seg>b</seg></tuv>'
    with pytest.warns(Notice, match=r"more than 100 variants of the source \(line 2\)"):
        pairs = read_pairs(write("a.tmx", tmx(f"<tu>{both * 101}</tu>\n<tu>{both * 2}</tu>")))
    assert len(pairs) == 4


def test_a_row_of_many_quoted_cells(write):
    row = "\t".join(f'"cell number {n} has ""x"" in it"' for n in range(100_000))
    assert read_pairs(write("a.tsv", row))[0][1] == 'cell number 1 has "x" in it'


def test_formatting_in_the_last_column_makes_no_cells(tmp_path, monkeypatch):
    import openpyxl

    pairs = [(f"a{n}", "b") for n in range(50)]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", Pairs=pairs))
    for row in range(1, 51):
        book.active.cell(row, 16_384).number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    seen, text = [], xlsx._text
    monkeypatch.setattr(xlsx, "_text", lambda cell: seen.append(cell) or text(cell))
    assert read_pairs(tmp_path / "a.xlsx") == pairs
    assert 100 <= len(seen) <= 400  # a few passes


def test_a_row_whose_cells_share_a_long_text(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_LINE", 1000)
    with pytest.raises(InputError, match="row 2: a row is longer than the limit"):
        read_pairs(workbook(tmp_path / "a.xlsx", Pairs=[("a", "b"), ["a" * 100] * 11]))


def test_finding_a_pair_reads_a_large_corpus_once(write, monkeypatch):
    monkeypatch.setattr(corpus, "KEPT_SIZE", 0)
    pairs = read_pairs(write("a.tsv", "".join(f"s{n}\tt\n" for n in range(30_000))))
    assert pairs.index(("s29999", "t")) == pairs.index(("s29999", "t"), -5) == 29_999
    with pytest.raises(ValueError):
        pairs.index(("s29999", "t"), 0, -1)
