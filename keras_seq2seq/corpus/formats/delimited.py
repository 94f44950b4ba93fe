"""TSV, CSV and their like: which delimiter a file uses, and the cells that quotes may enclose.

`csv.Sniffer` fails on a title above the header, and picks silently where two delimiters fit.
`csv.reader` ends a row at a lone carriage return, takes no delimiter of several characters, and
after a stray quote cannot go back to the lines that it swallowed.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from keras_seq2seq.corpus.clips import clip_column
from keras_seq2seq.corpus.columns import usual_columns
from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.reading import MAX_LINE, Reading, Row, Rows, first_rows
from keras_seq2seq.corpus.table import SAMPLE_ROWS, Table, filled_rows, find_header, table_rows
from keras_seq2seq.errors import InputError, notify

_DELIMITERS = ("\t", ",", ";", "|")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_MOST_LINES = 100_000  # that a quote may span
QUOTED = re.compile(r' {0,200}+"((?:[^"]++|"")*+)("?)')


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    spaced: bool  # a space follows each delimiter
    hinted: bool  # the first line names the delimiter, for Excel


def rows(file: DataFile, reading: Reading) -> Rows:
    text = TextFile(file, reading.encoding)
    return table_rows(table_of(text, dialect_of(file, text, reading)), reading)


def dialect_of(file: DataFile, text: TextFile, reading: Reading) -> Dialect:
    sample = _sample(text)
    is_csv = reading.format == "csv" or (reading.format is None and file.suffix == ".csv")
    hint = _EXCEL_HINT.fullmatch(sample[0]) if sample else None
    after_clips = _delimiter_after_clips(sample, reading)
    delimiter = reading.delimiter or (hint[1] if hint else after_clips)
    delimiter = delimiter or _delimiter(text, sample, is_csv)
    spaced = not reading.delimiter and delimiter != "\t" and _is_spaced(sample, delimiter)
    if reading.quotes is not None:
        quoted = reading.quotes == "csv"
    else:
        by_custom = delimiter != "\t" and (is_csv or not reading.delimiter)
        by_custom &= after_clips != "|"  # LJSpeech's transcripts open quotes and never close them
        quoted = by_custom or _shows_quoting(text, sample, delimiter)
    return Dialect(delimiter, quoted, spaced, bool(hint))


def table_of(text: TextFile, dialect: Dialect) -> Table:
    delimiter, quoted, spaced, hinted = dialect

    def cells() -> Iterator[Row]:
        split: Iterator[Row] = (
            _quoted_rows(text.lines(), delimiter)
            if quoted
            else enumerate((line.split(delimiter) for line in text.lines()), start=1)
        )
        return islice(map(_unspaced, split) if spaced else split, hinted, None)

    return Table(text.name, "line", cells, delimiter)


def looks_like_table(file: DataFile, reading: Reading) -> bool:
    """Plain text has a stray tab at most; a table has one in nearly every line, or a header."""
    sample = [line.strip() for line in _sample(TextFile(file, reading.encoding)) if line.strip()]
    delimiters = [reading.delimiter] if reading.delimiter else _DELIMITERS
    if sample and any(usual_columns(sample[0].split(each)) for each in delimiters):
        return True
    if _delimiter_after_clips(sample, reading):
        return True
    return 2 * sum(delimiters[0] in line for line in sample) > len(sample)


def _sample(text: TextFile) -> list[str]:
    return first_rows(text.lines(), SAMPLE_ROWS, len)


def _delimiter(text: TextFile, sample: Sequence[str], is_csv: bool) -> str:
    """The one that shows a header, else the one that gives most rows the same number of cells."""
    filled = [line for line in sample if line.strip()]
    if not is_csv and 2 * sum("\t" in line for line in filled) > len(filled):
        return "\t"
    evenness = {}
    for delimiter in _DELIMITERS:
        rows = list(_quoted_rows(sample, delimiter))
        split = filled_rows(iter(rows), SAMPLE_ROWS)
        if split and find_header(split, Reading()):
            return delimiter
        widths = Counter(len(cells) for _, cells in split if len(cells) > 1)
        broken = sum(isinstance(cells, str) for _, cells in rows)
        evenness[delimiter] = max(widths.values(), default=0) / max(len(split) + broken, 1)
    best = [each for each in _DELIMITERS if evenness[each] == max(evenness.values())]
    if not is_csv:
        return "\t"
    if evenness[best[0]] < 0.5:
        return ","
    if len(best) > 1 and best[0] != "\t":
        raise InputError(
            f"{text.name} splits as well at {best[0]!r} as at {best[1]!r}. Give its --delimiter."
        )
    return best[0]


def _delimiter_after_clips(sample: Sequence[str], reading: Reading) -> str | None:
    """The one that follows the name of a clip at the start of most lines."""
    for delimiter in _DELIMITERS:
        cut = (line.partition(delimiter) for line in sample if line.strip())
        if clip_column([[first] if found else [] for first, found, _ in cut], reading) == 0:
            return delimiter
    return None


def _is_spaced(sample: Sequence[str], delimiter: str) -> bool:
    """Whether a space follows the delimiter from the first row on, as in a file typed by hand."""
    records = quoted_records(sample, delimiter)
    spaced = [
        cells[1].startswith(" ") or f'{delimiter} "' in record.replace('""', "")
        for _, record, cells in records
        if len(cells) > 1
    ]
    return 2 * sum(spaced) > len(spaced) > 1 and spaced[0]


def _unspaced(row: Row) -> Row:
    number, cells = row
    if isinstance(cells, str):
        return row
    return number, [cells[0], *(cell.removeprefix(" ") for cell in cells[1:])]


def _shows_quoting(text: TextFile, sample: Sequence[str], delimiter: str) -> bool:
    """Spreadsheets and pandas quote the cells of a TSV file; in corpora a quote is text.

    It counts as quoting only if each quote fits, and some cell makes no sense without it.
    """
    if not any('"' in block for block in text.blocks()):
        return False
    widths = Counter(len(c) for _, _, c in quoted_records(sample, delimiter) if len(c) > 1)
    width = max(widths, key=lambda width: (widths[width], -width), default=1)
    records = (each for each in quoted_records(text.lines(), delimiter) if '"' in each[1])
    first, proven, enclosed = None, False, 0
    for number, record, cells in islice(records, SAMPLE_ROWS):
        inner = sum(cell.count('"') for cell in cells)
        if not cells or _has_bare_quote(record, cells) or record.count('"') <= 2 * inner:
            return False
        lines = [line.split(delimiter) for line in record.split("\n")]
        spans = len(lines) > 1 or len(lines[0]) != len(cells)
        if spans and len(cells) < max(width, 2):
            return False
        if len(lines) > 1 and min(len(lines[0]), len(lines[-1])) >= width:
            continue  # it may be whole rows, between two stray quotes that happen to match
        proven |= spans or inner > 0
        enclosed += number <= len(sample) and all(cell.startswith('"') for cell in lines[0] if cell)
        first = first or number
    if proven or (enclosed > 1 and enclosed >= widths.total()):
        return True
    if first:
        notify(
            f"{text.name}, line {first}: quotes enclose a cell, and are kept as text. "
            "--quotes csv removes them, and --quotes text keeps them without this notice."
        )
    return False


def _has_bare_quote(record: str, cells: Sequence[str]) -> bool:
    """Whether a quote in some cell's text was not written doubled."""
    position = 0
    for doubled in (cell.replace('"', '""') for cell in cells if '"' in cell):
        if (position := record.find(doubled, position)) < 0:
            return True
        position += len(doubled)
    return False


def quoted_records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yields each record's first line number, text and cells: none if its quotes make no sense."""
    numbered = enumerate(lines, start=1)
    returned: deque[tuple[int, str]] = deque()
    while row := returned.popleft() if returned else next(numbered, None):
        number, line = row
        cells = _split(line, delimiter) if '"' in line else line.split(delimiter)
        if cells is None and line.count('"') % 2:
            taken: list[tuple[int, str]] = []
            size = len(line)
            while (size < MAX_LINE and len(taken) < _MOST_LINES) and (
                more := returned.popleft() if returned else next(numbered, None)
            ):
                taken.append(more)
                size += len(more[1]) + 1
                if more[1].count('"') % 2:
                    break
            record = "\n".join([line, *(text for _, text in taken)])
            if cells := _split(record, delimiter):
                line = record
            else:
                returned.extendleft(reversed(taken))
        yield number, line, cells or []


def _quoted_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    for number, _, cells in quoted_records(lines, delimiter):
        yield number, cells or "a stray quote (see --quotes)"


def _split(text: str, delimiter: str) -> list[str] | None:
    """None means that a quote is still open, and no cells that text follows a closing one."""
    cells, start = [], 0
    while True:
        quoted = QUOTED.match(text, start)
        if quoted and not quoted[2]:
            return None
        after = quoted.end() if quoted else start
        end = text.find(delimiter, after)
        unquoted = text[after:] if end < 0 else text[after:end]
        if quoted and unquoted.strip(" "):
            return []
        cells.append(quoted[1].replace('""', '"') if quoted else unquoted)
        if end < 0:
            return cells
        start = end + len(delimiter)
