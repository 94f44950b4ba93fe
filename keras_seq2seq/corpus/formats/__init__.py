"""The table of formats. A reader has `rows(file, reading)`, and is imported when it is needed."""

import re
from typing import NamedTuple

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.errors import InputError, check_choice


class Format(NamedTuple):
    reader: str | None  # its module here
    document: str | None  # its class in `documents.formats`, if it can be translated
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None  # how a file with another suffix starts
    unit: str = "line"


_XML_START = rb"(?s)(\xef\xbb\xbf)?\s*(<[?!].*?)?"
_XLIFF = (".xlf", ".xliff", ".sdlxliff", ".mqxliff")
_ALL = {
    "text": Format("text", "text:Text"),
    "tsv": Format("delimited", "delimited:Delimited", (".tsv", ".tab")),
    "csv": Format("delimited", "delimited:Delimited", (".csv",)),
    "xlsx": Format("xlsx", "xlsx:Xlsx", (".xlsx", ".xlsm"), rb"PK\x03\x04", "row"),
    "jsonl": Format("jsonl", None, (".jsonl", ".ndjson", ".json")),
    "parquet": Format("parquet", None, (".parquet", ".pq"), rb"PAR1\x15", "row"),
    "tmx": Format("tmx", None, (".tmx",), _XML_START + rb"<tmx\s"),
    "xliff": Format("xliff", "xliff:Xliff", _XLIFF, _XML_START + rb"<xliff\s"),
    "po": Format("po", "po:Po", (".po", ".pot")),
    "json": Format(None, "keyed_json:KeyedJson", (".json", ".arb")),
    "srt": Format(None, "subtitles:Subtitles", (".srt",)),
    "vtt": Format(None, "subtitles:Subtitles", (".vtt",)),
}
FORMATS = {name: each for name, each in _ALL.items() if each.reader}
TRANSLATED = {name: each for name, each in _ALL.items() if each.document}
BY_SUFFIX = {suffix: name for name, each in _ALL.items() for suffix in each.suffixes}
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
