"""Excel workbooks: which sheet holds the pairs, and the text of its cells.

python-calamine gives no number formats, so 007 would be 7, and gives a formula's error as "".
"""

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
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.escape import unescape

from keras_seq2seq.backend.openpyxl_sheets import stored_rows
from keras_seq2seq.corpus.files import BLOCK, DataFile
from keras_seq2seq.corpus.formats.markup import elements
from keras_seq2seq.corpus.reading import MAX_LINE, Place, Reading, Row, Rows, Skipped, too_long
from keras_seq2seq.corpus.table import Table, filled_rows, find_header, table_rows
from keras_seq2seq.errors import InputError, notify

MAX_UNPACKED = 2_000_000_000  # bytes; a workbook's texts are held in memory
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, SyntaxError)
_MAX_ROWS = 1_048_576  # Excel's own limit
_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")


class Reworded(str):
    """A date or a number whose look in the sheet is not reproduced."""


class Failed(str):
    """A formula's error, such as #REF!."""


def chosen_sheet(file: DataFile, reading: Reading) -> tuple[str, Table]:
    """Its title and its cells."""
    _check_limits(file)
    with _opened(file) as workbook:
        title = _sheet(file.name, workbook, reading)

    def cells() -> Iterator[Row]:
        """Leaves out the blank rows at the end, of which formatting can leave a million."""
        last = 0
        with _opened(file) as workbook:
            for number, texts in _sheet_rows(file.name, workbook[title]):
                yield from ((blank, []) for blank in range(last + 1, number))
                yield number, texts
                last = max(last, number)

    return title, Table(file.name, "row", cells)


def rows(file: DataFile, reading: Reading) -> Rows:
    picked = table_rows(chosen_sheet(file, reading)[1], reading)
    reported = False

    def read() -> Iterator[Row]:
        nonlocal reported
        reworded = Skipped()
        for number, texts in picked():
            kinds = set(map(type, texts))
            if Reworded in kinds:
                reworded.add("a date or a formatted number", Place(file.name, "row", number))
            if Failed in kinds:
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
                    for _ in elements(f"{file.name} ({name})", blocks, {"si", "row"}):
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
    filled, wide, headed = [], [], []
    for sheet in visible:
        if top := filled_rows(_sheet_rows(name, sheet), 20):
            filled.append(sheet.title)
        if any(len(row) > 1 for _, row in top):
            wide.append(sheet.title)
            if find_header(top, Reading()):
                headed.append(sheet.title)
    candidates = headed or wide or filled or titles[:1]
    if len(candidates) > 1:
        raise InputError(f"{name} has tables on the sheets {candidates}. Pick one with --sheet.")
    if len(filled) > 1:
        notify(f"{name}: read only {candidates[0]!r} of the sheets {filled}. See --sheet.")
    return candidates[0]


def _sheet_rows(name: str, sheet: Any) -> Iterator[Row]:
    """The rows that hold a value, each as far as its last one."""
    for number, cells in stored_rows(sheet):
        if number > _MAX_ROWS:
            raise InputError(f"{name} has more rows than Excel's limit of {_MAX_ROWS:,}.")
        if sum(len(cell["value"]) for cell in cells if isinstance(cell["value"], str)) > MAX_LINE:
            raise too_long(f"{name}, row {number}", "a row")  # its cells can share one long text
        filled = [ReadOnlyCell(sheet, **cell) for cell in cells if cell["value"] not in (None, "")]
        if filled:
            texts = [""] * max(cell.column for cell in filled)
            for cell in filled:
                texts[cell.column - 1] = _text(cell)
            yield number, texts


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        # "#N/A" is a formula's error only where the cell's type says so.
        return Failed(value) if cell.data_type == "e" else unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return Reworded(value.date())
    if not isinstance(value, int | float):
        return Reworded(value)
    if digits := _FIXED_DIGITS.fullmatch(cell.number_format):  # 7 shown as 007
        return f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    return plain if cell.number_format in ("General", "@") else Reworded(plain)
