"""Pairs from the columns of a delimited text file. Quotes are ordinary characters."""

from collections.abc import Iterator, Sequence

from keras_seq2seq.errors import InputError

Column = int | str  # a number from 1, or a name in the header

_HEADERS = {("source", "target"), ("src", "tgt"), ("input", "output")}


def table_rows(
    name: str, lines: Sequence[str], delimiter: str, columns: Sequence[Column]
) -> Iterator[tuple[int, list[str] | None]]:
    """Yields the number and chosen cells of each line that is not blank; None if it has too few."""
    rows = [(n, line.split(delimiter)) for n, line in enumerate(lines, start=1) if line.strip()]
    if not rows:
        return
    header = [cell.strip().lower() for cell in rows[0][1]]
    indices = [_index(name, column, header) for column in columns]
    if any(isinstance(column, str) for column in columns) or tuple(header[:2]) in _HEADERS:
        rows = rows[1:]
    short = [number for number, cells in rows if len(cells) <= max(indices)]
    if 2 * len(short) > len(rows):
        raise InputError(
            f"{name}, line {short[0]}: expected at least {max(indices) + 1} columns split by "
            f"{delimiter!r}, and most lines have fewer. Give the right --delimiter, or give the "
            "sources and the targets as two files."
        )
    for number, cells in rows:
        yield number, [cells[i] for i in indices] if len(cells) > max(indices) else None


def looks_like_table(lines: Sequence[str], delimiter: str) -> bool:
    """Plain text has a stray tab at most; a table has one in nearly every line."""
    filled = [line.strip() for line in lines if line.strip()]
    return 2 * sum(delimiter in line for line in filled) > len(filled)


def _index(name: str, column: Column, header: list[str]) -> int:
    if isinstance(column, int):
        if column < 1:
            raise InputError(f"Columns are numbered from 1; got {column}.")
        return column - 1
    if column.lower() not in header:
        raise InputError(f"{name} has no column named {column!r}. Its first line has: {header}.")
    return header.index(column.lower())
