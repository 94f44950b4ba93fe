"""Reading the sources of data that may have targets, or none."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import format_of
from keras_seq2seq.corpus.formats.delimited import looks_like_table
from keras_seq2seq.corpus.pairs import Place, Skipped, as_corpus
from keras_seq2seq.corpus.partners import named_partners
from keras_seq2seq.corpus.parts import IN_MEMORY, file_part, is_path
from keras_seq2seq.corpus.reading import BLANK_ROW, Reading
from keras_seq2seq.errors import InputError

Placed = Iterator[tuple[Any, Place]]


def distinct_sources(data: Any, **options: Any) -> dict[str, Place]:
    """Each that is not blank, with where it first stands. `options` are those of `read_pairs`.

    `data` is a path, a list of paths, any texts, or pairs as `read_pairs` takes them.
    """
    if is_path(data):
        data = [Path(data)]
    elif isinstance(data, Iterator) and not hasattr(data, "as_numpy_iterator"):
        data = list(data)
    elif hasattr(data, "tolist") and getattr(data, "ndim", 0) == 1:  # a frame's column
        data = data.tolist()
    if not (isinstance(data, list | tuple) and data and is_path(data[0])):
        found = _of_pairs(data, options)
    elif _are_paths(data):
        found = _of_files(data, options)
    else:
        found = ((text, Place(IN_MEMORY, "source", n)) for n, text in enumerate(data, start=1))
    sources: dict[str, Place] = {}
    for source, place in found:
        if not isinstance(source, str):
            raise InputError(f"{place}: expected a text; got {source!r:.80}.")
        if source.strip():
            sources.setdefault(source, place)
    return sources


def _are_paths(names: Sequence[Any]) -> bool:
    """As against texts. After a file, a name that does not exist is a missing file."""
    with suppress(OSError, TypeError):  # a text may be too long for a name
        first = names[0]
        is_file = isinstance(first, os.PathLike) or Path(first).is_file()
        return is_file or all(each and Path(each).exists() for each in names)
    return False


def _of_pairs(data: Any, options: dict[str, Any]) -> Placed:
    return ((source, place) for source, _, place in as_corpus(data, **options).placed())


def _of_files(paths: Any, options: dict[str, Any]) -> Placed:
    """Files such as train.en and train.de are pairs. In any other, each line or row is a source."""
    files = {path: DataFile(path) for path in paths if not Path(path).is_dir()}
    groups = named_partners(list(files.values()))
    paired = [x for x in paths if x not in files or any(files[x] in group for group in groups)]
    if paired:
        yield from _of_pairs(paired, options)
    reading = Reading(**{k: v for k, v in options.items() if k != "target"}, sources_only=True)
    skipped = Skipped()
    for file in (file for path, file in files.items() if path not in paired):
        is_table = reading.source is not None or reading.header or reading.delimiter
        format = format_of(file, reading)
        format = format or ("tsv" if is_table or looks_like_table(file, reading) else "text")
        part = file_part(format, file, reading)
        for number, cells in part.rows():
            if not isinstance(cells, str):
                yield cells[0], part.place(number)
            elif cells != BLANK_ROW:
                skipped.add(cells, part.place(number))
    skipped.report()
