"""Sources, from data with or without targets."""

from pathlib import Path

import pandas as pd
import pytest

from keras_seq2seq.corpus.unpaired import distinct_sources
from keras_seq2seq.errors import Notice

FILES = {
    "part.1": "one\r\n\r\ntwo\r\none\r\n",
    "part.2": "three\n \nfour\nfive\n",
    "train.en": "dog\ncat\n",
    "train.de": "Hund\nKatze\n",
    "news.en": "fox\nhen\n",
    "tabs.txt": "ant\tAmeise\nbee\tBiene\n",
    "only.csv": 'source\n"a, b"\nc\n',
    "only.jsonl": '{"source": "d"}\n{"source": "e"}\n',
    "cut.jsonl": '{"source": "f"}\n{"sou\n{"source": "g"}\n',
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ("part.1", {}, "one two"),
        (["part.1", "part.2"], {}, "one two three four five"),
        (["train.en", "news.en"], {}, "dog cat fox hen"),
        (["train.en", "train.de", "news.en"], {}, "dog cat fox hen"),
        (["train.en", "train.de"], {"source": "de"}, "Hund Katze"),
        (["tabs.txt", "only.csv", "only.jsonl"], {}, "ant bee a, b c d e"),
        ("tabs.txt", {"source": 2}, "Ameise Biene"),
        (["so", ".", "", "long" * 100], {}, "so . " + "long" * 100),
        (iter(["x", "y"]), {}, "x y"),
        (pd.Series(["x", "y"]), {}, "x y"),
        ([("x", "X"), ("x", "XX"), ("y", "Y")], {}, "x y"),
    ],
)
def test_no_target_is_taken_for_a_source(data, options, expected):
    assert " ".join(distinct_sources(data, **options)) == expected


def test_what_cannot_be_read_is_named():
    with pytest.warns(Notice, match=r"cut.jsonl: skipped 1 with .* \(line 2\)"):
        assert [str(x) for x in distinct_sources("cut.jsonl").values()][1] == "cut.jsonl, line 3"
    for missing in "gone.en", ["part.1", "gone.en"]:
        with pytest.raises(FileNotFoundError, match="gone.en"):
            distinct_sources(missing)
    with pytest.raises(ValueError, match="source 2: expected a text; got None"):
        distinct_sources(["a", None])
