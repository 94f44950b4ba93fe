"""Excel workbooks: which sheet holds the pairs, and the text of its cells."""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.markup import elements
from keras_seq2seq.corpus.lines import BLOCK
from keras_seq2seq.corpus.places import Place, Skipped
from keras_seq2seq.corpus.reading import Reading, Row, Rows
from keras_seq2seq.corpus.table import Table, filled_rows, find_header, table_rows
from keras_seq2seq.errors import InputError, notify

MAX_UNPACKED = 2_000_000_000  # bytes; a workbook's texts are held in memory
_MAX_ROWS = 1_048_576  # Excel's own limit
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, SyntaxError)
_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")


class _Reworded(str):
    """A date or a number whose look in the sheet is not reproduced."""


class _Failed(str):
    """A formula's error, such as #REF!."""


def rows(file: DataFile, reading: Reading) -> Rows:
    _check_limits(file)
    with _opened(file) as workbook:
        title = _sheet(file.name, workbook, reading)

    def cells() -> Iterator[Row]:
        with _opened(file) as workbook:
            yield from _cells(file.name, workbook[title])

    picked = table_rows(Table(file.name, "row", cells), reading)
    reported = False

    def read() -> Iterator[Row]:
        nonlocal reported
        reworded = Skipped()
        for number, texts in picked():
            kinds = set(map(type, texts))
            if _Reworded in kinds:
                reworded.add("a date or a formatted number", Place(file.name, "row", number))
            if _Failed in kinds:
                yield number, "a formula's error"
            else:
                yield number, texts if isinstance(texts, str) else list(map(str, texts))
        if not reported:
            reworded.report("took the plain value, not the look, of")
        reported = True

    return read


@contextmanager
def _readable(file: DataFile) -> Iterator[Any]:
    with file.open_seekable() as stream:
        try:
            yield stream
        except InputError:
            raise
        except (*_DAMAGE, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{file.name} is not an xlsx workbook that can be read: {error}. Unpack it if it "
                "is an archive; else save it again, without a password."
            ) from None


@contextmanager
def _opened(file: DataFile) -> Iterator[Any]:
    with _readable(file) as stream:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield book


def _check_limits(file: DataFile) -> None:
    """openpyxl has no limits of its own, so it sees only XML that has passed ours."""
    with _readable(file) as stream, zipfile.ZipFile(stream) as archive:
        archive.getinfo("[Content_Types].xml")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise InputError(
                f"{file.name} unpacks to more than the limit of {MAX_UNPACKED:,} bytes. "
                "Save it as CSV."
            )
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                with archive.open(name) as member:
                    blocks = iter(partial(member.read, BLOCK), b"")
                    for _ in elements(f"{file.name} ({name})", blocks, {"si", "is"}):
                        pass


def _sheet(name: str, workbook: Any, reading: Reading) -> str:
    titles = [sheet.title for sheet in workbook.worksheets]
    if reading.sheet is not None:
        known = {str(n): title for n, title in enumerate(titles, start=1)}
        known |= {title.casefold(): title for title in titles}
        if str(reading.sheet).casefold() not in known:
            raise InputError(f"{name} has no sheet {reading.sheet!r}, only {titles}. See --sheet.")
        return known[str(reading.sheet).casefold()]
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    samples = {s.title: top for s in visible if (top := filled_rows(_cells(name, s), 20))}
    wide = [title for title, top in samples.items() if any(len(row) > 1 for _, row in top)]
    headed = [title for title in wide if find_header(samples[title], Reading())]
    candidates = headed or wide or list(samples) or titles[:1]
    if len(candidates) > 1:
        raise InputError(f"{name} has tables on the sheets {candidates}. Pick one with --sheet.")
    if len(samples) > 1:
        notify(f"{name}: read only {candidates[0]!r} of the sheets {list(samples)}. See --sheet.")
    return candidates[0]


def _cells(name: str, sheet: Any) -> Iterator[Row]:
    """Leaves out the empty rows at the end, of which formatting can leave a million."""
    sheet.reset_dimensions()  # some programs write wrong ones
    last = 0
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if number > _MAX_ROWS:
            raise InputError(f"{name} has more rows than Excel's limit of {_MAX_ROWS:,}.")
        texts = [_text(cell) for cell in row]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield from ((blank, []) for blank in range(last + 1, number))
            yield number, texts
            last = number


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        # "#N/A" is a formula's error only where the cell's type says so.
        return _Failed(value) if cell.data_type == "e" else unescape(value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return _Reworded(value.date())
    if not isinstance(value, int | float):
        return _Reworded(value)
    if digits := _FIXED_DIGITS.fullmatch(cell.number_format):  # 7 shown as 007
        return f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    return plain if cell.number_format in ("General", "@") else _Reworded(plain)
