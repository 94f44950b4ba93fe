"""Random pairs are written in each format, and must come back as they were."""

import gzip
import random

import pytest

from keras_seq2seq.corpus import corpus, files
from keras_seq2seq.corpus.pairs import read_pairs, read_sources
from tests.corpus.writers import WRITERS

pytestmark = pytest.mark.filterwarnings("error::keras_seq2seq.errors.Notice")

PIECES = [
    *'""\',;| \t\n\r\\<>&#{}[]%\u2028\x85\xa0',
    *["NA", "null", "007", "1e5", "Größe", "狗", "🐕", "word", "&amp;", "]]>", "\\n", '""'],
]


def random_pairs(seed, banned):
    rng = random.Random(seed)
    pieces = [piece for piece in PIECES if piece not in set(banned)]

    def text():
        # A carriage return before a line's end is part of that end.
        drawn = "".join(rng.choices(pieces, k=rng.randint(1, 8))).replace("\r", "\rx")
        return drawn if drawn.strip() else "blank"

    return [(text(), text()) for _ in range(40)]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("seed", range(6))
def test_pairs_come_back(tmp_path, monkeypatch, name, seed):
    write, banned, options = WRITERS[name]
    pairs = random_pairs(seed, banned)
    paths = write(tmp_path / name, pairs) or [tmp_path / name]
    if seed % 2:
        for path in paths:
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        paths = [path.with_name(f"{path.name}.gz") for path in paths]
    if seed % 3:  # as for a large file: block ends fall anywhere, and nothing is kept
        monkeypatch.setattr(files, "BLOCK", 101 + seed)
        monkeypatch.setattr(corpus, "KEPT_SIZE", 0)

    read = read_pairs(*paths, **options)
    assert list(read) == pairs
    options = {key: value for key, value in options.items() if key != "target"} | _as_table(name)
    assert [text for text, _ in read_sources(paths[0], **options)] == [text for text, _ in pairs]


def _as_table(name):
    return {"delimiter": "\t"} if name.endswith(".txt") else {}
