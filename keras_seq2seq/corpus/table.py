"""Pairs from rows of cells, as in a delimited file or a sheet: the header and the columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from keras_seq2seq.corpus.clips import clip_and_transcript, clip_column, names_clip
from keras_seq2seq.corpus.columns import (
    check_not_numbers,
    chosen_columns,
    language_columns,
    named_columns,
    plain_name,
    source_column,
    usual_columns,
)
from keras_seq2seq.corpus.reading import BLANK_ROW, Reading, Row, Rows, first_rows
from keras_seq2seq.errors import InputError, first_few, notify

SAMPLE_ROWS = 1000
TOO_FEW_COLUMNS = "too few columns"
_HEADER_DEPTH = 10  # how many filled rows are searched for a header
_MANY_ROWS = 50
_CELL_OVERHEAD = 8  # bytes, even of an empty one

Cells = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Table:
    name: str
    unit: str
    cells: Rows
    delimiter: str | None = None  # None where the bounds of cells are beyond doubt


def table_rows(table: Table, reading: Reading) -> Rows:
    """Settles the header and the columns from the table's first rows."""
    sample = filled_rows(table.cells(), SAMPLE_ROWS)
    if not sample:
        return lambda: (row for row in table.cells() if isinstance(row[1], str))
    header = find_header(sample, reading) or _header_over_clips(sample, reading)
    header = header or _header_in_capitals(sample, reading)
    if header is None and reading.header:
        raise InputError(f"{table.name} has no header on {table.unit} {reading.header} (--header).")
    header_number, names = header or (0, [])
    body = [row for row in sample if row[0] > header_number]
    of_clips = clip_and_transcript(table.name, names, [cells for _, cells in body], reading)
    usual = of_clips or _usual_columns(names, body, reading)
    columns = chosen_columns(table.name, names or sample[0][1], reading, usual)
    if table.delimiter is not None:
        _check_width(table, body, max(columns) + 1)
    if header and not of_clips:
        _report_header(table, header, columns[0], reading)
    elif not header:
        check_not_numbers(table.name, [cells for _, cells in body], columns, reading)

    widths = Counter(len(cells) for _, cells in body if len(cells) > max(columns))
    width = max(len(names), max(widths, key=lambda width: (widths[width], -width), default=0))
    if names and table.delimiter != "\t":  # a further comma is more likely part of a text
        width = len(names)
    return lambda: _picked(table, reading, columns, width, header_number, names)


def filled_rows(rows: Iterator[Row], count: int) -> list[Cells]:
    split = ((number, cells) for number, cells in rows if not isinstance(cells, str))
    filled = (row for row in split if not _is_blank(row[1]))
    return first_rows(filled, count, lambda row: sum(len(x) + _CELL_OVERHEAD for x in row[1]))


def find_header(sample: Sequence[Cells], reading: Reading) -> Cells | None:
    if reading.header is not None and reading.header is not True:
        return next((row for row in sample if row[0] == reading.header), None)
    top = sample[:_HEADER_DEPTH]
    if reading.notes:  # a later row of a glossary may well pair "input" with "output"
        top = top[: next((i for i, row in enumerate(top) if _filled(row[1]) > 1), 0) + 1]
    wanted = [column for column in reading.columns if isinstance(column, str)]
    for row in top:
        if all(named_columns(name, row[1]) for name in wanted) if wanted else usual_columns(row[1]):
            return row
    first = next((row for row in top if _filled(row[1]) > 1), top[0])  # a title has one cell
    if reading.header or wanted or language_columns(first[1]):
        return first
    return first if reading.sources_only and source_column(first[1]) else None


def _header_over_clips(sample: Sequence[Cells], reading: Reading) -> Cells | None:
    """Whatever its names, it is the row above the first clip."""
    if reading.header is not None or clip_column([row[1] for row in sample], reading) is None:
        return None
    above = takewhile(lambda row: not any(names_clip(cell, reading) for cell in row[1]), sample)
    return next((row for row in above if _filled(row[1]) > 1), None)


def _header_in_capitals(sample: Sequence[Cells], reading: Reading) -> Cells | None:
    """Whatever its language, it alone has capitals, above two columns of many rows."""
    rows = [row for row in sample if _filled(row[1]) > 1]
    if reading.header is not None or reading.notes or len(rows) <= _MANY_ROWS:
        return None
    (_, names), *body = rows
    columns = [i for i, name in enumerate(names) if name.strip()][:2]
    for i in columns:
        below = "".join(cells[i] for _, cells in body if i < len(cells))
        if not (names[i].strip()[0].isupper() and below.islower()):
            return None
    return rows[0]


def _picked(
    table: Table,
    reading: Reading,
    columns: Sequence[int],
    width: int,
    header_number: int,
    names: Sequence[str],
) -> Iterator[Row]:
    needed, delimited = max(columns) + 1, table.delimiter is not None
    bounded = delimited and not (reading.notes and table.delimiter == "\t")
    for number, cells in table.cells():
        if number <= header_number:
            continue
        if isinstance(cells, str):
            yield number, cells
        elif _is_blank(cells):
            yield number, [""] if reading.sources_only else BLANK_ROW
        elif len(cells) < needed:
            padded = [cells[i] if i < len(cells) else "" for i in columns]
            yield number, TOO_FEW_COLUMNS if delimited else padded
        elif len(cells) > width and bounded and not _is_blank(cells[width:]):
            yield number, "more columns than usual"  # a delimiter inside a text
        elif cells == names and not reading.sources_only:
            yield number, "the header's text"
        else:
            yield number, [cells[i] for i in columns]


def _usual_columns(
    names: Sequence[str], body: Sequence[Cells], reading: Reading
) -> Sequence[int] | None:
    if found := usual_columns(names) or (reading.sources_only and source_column(names)):
        return found
    if languages := language_columns(names):
        return languages if len(languages) == 2 else None
    if _filled(names) > 2:
        return None
    # A table may start in its second or third column.
    firsts = Counter(next(i for i, c in enumerate(cells) if c.strip()) for _, cells in body)
    first = min(firsts, default=0)
    wide = any(_filled(cells[first + 1 :]) for _, cells in body)
    return (first, first + 1) if wide else (0, 1)


def _check_width(table: Table, body: Sequence[Cells], needed: int) -> None:
    short = [number for number, cells in body if len(cells) < needed]
    if 2 * len(short) > len(body):
        raise InputError(
            f"{table.name}, line {short[0]}: expected at least {needed} columns split by "
            f"{table.delimiter!r}, and most lines have fewer. Give the right --delimiter or "
            "--format, or give the sources and the targets as two files."
        )


def _report_header(table: Table, header: Cells, source: int, reading: Reading) -> None:
    """Speaks up where a row may have been data, or the direction was a matter of order."""
    number, names = header
    if reading.header is not None and reading.header is not True:
        return
    above = [n for n, cells in islice(table.cells(), number) if n < number and _filled(cells)]
    named = any(isinstance(column, str) for column in reading.columns)
    over_source = "".join(names[source : source + 1])
    if reading.notes and plain_name(over_source) not in ("source", "src", "term"):
        notify(
            f"{table.name}: took {table.unit} {number} as the header. If it is a pair of terms, "
            "put a row with source and target above it."
        )
    elif above and reading.notes:
        notify(f"{table.name}: took {table.unit} {first_few(above)} as a title.")
    elif above or not (reading.header or named or usual_columns(names) or source_column(names)):
        title = f" and {table.unit} {first_few(above)} as a title" if above else ""
        notify(
            f"{table.name}: took {table.unit} {number} as the header{title}, with the source "
            f"under {over_source!r}. --header and --source change that."
        )


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in filter(None, cells) if not cell.isspace())


def _is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, filter(None, cells)))
