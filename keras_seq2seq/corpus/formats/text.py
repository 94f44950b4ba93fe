"""Plain text: line n of one file is a source, and line n of each other file a target for it."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.reading import Reading, Row, Rows
from keras_seq2seq.errors import InputError


def rows(file: DataFile, reading: Reading) -> Rows:
    if not reading.sources_only:
        raise InputError(f"{file.name} is plain text. Give a file of targets after it.")
    return aligned_rows([file], reading)


def aligned_rows(files: Sequence[DataFile], reading: Reading) -> Rows:
    texts = [TextFile(file, reading.encoding) for file in files]

    def read() -> Iterator[Row]:
        for row in enumerate(zip_longest(*(text.lines() for text in texts)), start=1):
            if None not in row[1]:
                yield row
            elif any(line and line.strip() for line in row[1]):  # blank ends shift nothing
                counts = (f"{t.name} has {sum(1 for _ in t.lines()):,} lines" for t in texts)
                raise InputError(f"{' and '.join(counts)}. Aligned files need the same number.")

    return read
