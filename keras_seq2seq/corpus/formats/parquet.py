"""Parquet, a batch of the chosen columns at a time."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow
import pyarrow.parquet

from keras_seq2seq.corpus.columns import flattened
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

MAX_UNPACKED = 50_000_000  # bytes of a chunk that is packed more tightly than text ever is
_MAX_RATIO = 1000
_BATCH_BYTES = 16_000_000
_FEWEST_ROWS, _MOST_ROWS = 8, 1024  # in a batch; fewer would slow ordinary files down
_PANDAS_INDEX = "__index_level_"


def rows(file: DataFile, reading: Reading) -> Rows:
    with _opened(file) as parquet:
        types = dict(_columns(parquet.schema_arrow, file.name))
        metadata = parquet.metadata
    chosen = chosen_keys(file.name, [k for k in types if not k.startswith(_PANDAS_INDEX)], reading)
    if any(pyarrow.types.is_nested(types[key]) for key in chosen):  # of any size, so left unread
        cause = "a value of type list in place of text"
        return lambda: ((number, cause) for number in range(1, metadata.num_rows + 1))
    batch_size = _batch_size(file.name, metadata, chosen)

    def read() -> Iterator[Row]:
        with _opened(file) as parquet:
            batches = parquet.iter_batches(batch_size, columns=chosen, use_threads=False)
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


def _batch_size(name: str, metadata: Any, chosen: Collection[str]) -> int:
    """A text is stored once however often it repeats, so each row can be as long as its chunk."""
    columns = [i for i in range(metadata.num_columns) if metadata.schema.column(i).path in chosen]
    longest = 1
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, columns):
            size = chunk.total_uncompressed_size
            if size > max(MAX_UNPACKED, _MAX_RATIO * chunk.total_compressed_size):
                raise InputError(  # it may be a single page, which is unpacked whole
                    f"{name}: the column {chunk.path_in_schema!r} unpacks to {size:,} bytes in one "
                    f"row group, over {_MAX_RATIO:,} times its size. The limit for that is "
                    f"{MAX_UNPACKED:,} bytes. Write it with a smaller row_group_size."
                )
            longest = max(longest, size)
    return min(max(_BATCH_BYTES // longest, _FEWEST_ROWS), _MOST_ROWS)


def _columns(
    fields: Iterable[Any], name: str, prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise too_deep(name)
    for field in fields:
        if pyarrow.types.is_struct(field.type):
            yield from _columns(field.type, name, f"{prefix}{field.name}.", depth + 1)
        else:
            yield prefix + field.name, field.type
