"""Parquet, a batch of the chosen columns at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow
import pyarrow.parquet

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.records import chosen_keys, texts_of
from keras_seq2seq.corpus.reading import (
    MAX_LINE,
    MAX_NESTING,
    Reading,
    Row,
    Rows,
    too_deep,
    too_long,
)
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.pairs import flattened

_PANDAS_INDEX = "__index_level_"


def rows(file: DataFile, reading: Reading) -> Rows:
    with _opened(file) as parquet:
        keys = list(_keys(parquet.schema_arrow, file.name))
    chosen = chosen_keys(file.name, [k for k in keys if not k.startswith(_PANDAS_INDEX)], reading)

    def read() -> Iterator[Row]:
        with _opened(file) as parquet:
            batches = parquet.iter_batches(1024, columns=chosen, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, fields in enumerate(map(flattened, records), start=1):
                texts = texts_of([fields.get(key) for key in chosen])
                if max(map(len, texts)) > MAX_LINE:
                    raise too_long(f"{file.name}, row {number}", "a text")
                yield number, texts

    return read


@contextmanager
def _opened(file: DataFile) -> Iterator[Any]:
    with file.open_seekable() as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"{file.name} is not Parquet that can be read: {error}") from None


def _keys(fields: Iterable[Any], name: str, prefix: str = "", depth: int = 1) -> Iterator[str]:
    if depth > MAX_NESTING:
        raise too_deep(name)
    for field in fields:
        if pyarrow.types.is_struct(field.type):
            yield from _keys(field.type, name, f"{prefix}{field.name}.", depth + 1)
        else:
            yield prefix + field.name
