import pandas as pd
import pytest

from keras_seq2seq.corpus.pairs import read_glossary
from keras_seq2seq.errors import Notice
from keras_seq2seq.text.terms import Glossary
from tests.corpus.writers import tmx, tu

TERMS = {"dog": "Hund", "hot dog": "Würstchen", "cat": "Katze"}


def terms_in(path):
    return Glossary.of(read_glossary(path)).terms


@pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.tsv", "dog\tHund\nHot Dog \tWürstchen\ta note\n\ncat\tKatze\n"),
        ("terms.txt", "My terms\nEnglish\tGerman\ndog\tHund\nhot dog\tWürstchen\ncat\tKatze\n"),
        ("terms.csv", "Source;Target\r\ndog;Hund\r\nhot dog;Würstchen\r\ncat;Katze\r\n"),
        (
            "notes.csv",
            "Mine\n\nTerm,Translation,Notes\ndog,Hund,\nhot dog,Würstchen,a\ncat,Katze,\n",
        ),
        ("terms.po", "".join(f'msgid "{a}"\nmsgstr "{b}"\n\n' for a, b in TERMS.items())),
        ("terms.tmx", tmx("".join(tu(en=a, de=b) for a, b in TERMS.items()))),
    ],
    ids=lambda value: value[:9],
)
def test_any_file_of_pairs_is_a_glossary(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert terms_in(tmp_path / name) == TERMS


def test_no_pair_of_terms_is_taken_for_a_header_unannounced(tmp_path):
    (tmp_path / "a.tsv").write_text("dog\tHund\nsource\ttarget\n")
    assert terms_in(tmp_path / "a.tsv") == {"dog": "Hund", "source": "target"}
    (tmp_path / "a.tsv").write_text("question\tanswer\ndog\tHund\n")
    with pytest.warns(Notice, match="took line 1 as the header. If it is a pair"):
        assert terms_in(tmp_path / "a.tsv") == {"dog": "Hund"}


def test_a_workbook_with_a_missing_term(tmp_path):
    rows = [*TERMS.items(), ("bird", None)]
    pd.DataFrame(rows, columns=["Source", "Target"]).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.warns(Notice, match=r"1 with an empty target \(row 5\)"):
        assert terms_in(tmp_path / "a.xlsx") == TERMS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"dog\tHund\ncat Katze\n", "line 2: expected a source term, a tab"),
        (b"dog\tHund\nDog\tT\xc3\xb6le\n", "line 2: 'Dog' has another target term"),
        (b"dog\tHund\nx\tT\xf6le\n", "line 2: byte 0xf6.*inspect"),
    ],
)
def test_a_bad_glossary_is_named(tmp_path, content, message):
    (tmp_path / "terms.tsv").write_bytes(content)
    with pytest.raises(ValueError, match=f"terms.tsv, {message}"):
        terms_in(tmp_path / "terms.tsv")
