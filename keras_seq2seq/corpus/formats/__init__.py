"""A reader for each format. Each has `rows(file, reading)`, and is imported when it is needed."""

import importlib
import re
from typing import NamedTuple

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.reading import Reading, Rows
from keras_seq2seq.errors import InputError, check_choice


class Format(NamedTuple):
    module: str
    unit: str
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None  # how a file with another suffix starts


_XML_START = rb"(?s)(\xef\xbb\xbf)?\s*(<[?!].*?)?"
FORMATS = {
    "text": Format("text", "line"),
    "tsv": Format("delimited", "line", (".tsv", ".tab")),
    "csv": Format("delimited", "line", (".csv",)),
    "xlsx": Format("xlsx", "row", (".xlsx", ".xlsm"), rb"PK\x03\x04"),
    "jsonl": Format("jsonl", "line", (".jsonl", ".ndjson", ".json")),
    "parquet": Format("parquet", "row", (".parquet", ".pq"), rb"PAR1\x15"),
    "tmx": Format("tmx", "line", (".tmx",), _XML_START + rb"<tmx\s"),
    "xliff": Format(
        "xliff", "line", (".xlf", ".xliff", ".sdlxliff", ".mqxliff"), _XML_START + rb"<xliff\s"
    ),
    "po": Format("po", "line", (".po", ".pot")),
}
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def format_of(file: DataFile, reading: Reading) -> str | None:
    """None stands for text that may be a table or one of several aligned files."""
    if reading.format is not None:
        check_choice("format", reading.format, FORMATS)
        return reading.format
    if file.suffix in _OTHER_SPREADSHEETS:
        raise InputError(f"{file.name}: {file.suffix} files are not read. Save it as xlsx or CSV.")
    start = file.start(4096)
    signed = (n for n, f in FORMATS.items() if f.signature and re.match(f.signature, start))
    named = (name for name, each in FORMATS.items() if file.suffix in each.suffixes)
    return next(signed, None) or next(named, None)


def open_rows(format: str, file: DataFile, reading: Reading) -> Rows:
    return importlib.import_module(f"{__name__}.{FORMATS[format].module}").rows(file, reading)
