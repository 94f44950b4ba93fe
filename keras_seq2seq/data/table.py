"""Pairs from the columns of a delimited text file. Quotes are ordinary characters."""

from collections import Counter
from collections.abc import Iterator, Sequence

from keras_seq2seq.errors import InputError

Column = int | str  # a number from 1, or a name in the header

_HEADERS = (("source", "target"), ("src", "tgt"), ("input", "output"))


def table_rows(
    name: str,
    lines: Sequence[str],
    delimiter: str,
    source: Column | None,
    targets: Sequence[Column],
) -> Iterator[tuple[int, list[str] | str]]:
    """Yields each line's number with its source and targets, or with the cause for skipping it."""
    rows = [(n, line.split(delimiter)) for n, line in enumerate(lines, start=1) if line.strip()]
    if not rows:
        return
    header = [cell.strip().lower() for cell in rows[0][1]]
    known = next((names for names in _HEADERS if set(names) <= set(header)), None)
    usual_source, usual_target = known or (1, 2)
    columns = [usual_source if source is None else source, *(targets or [usual_target])]
    indices = [_index(name, column, header) for column in columns]
    if indices[0] in indices[1:]:
        raise InputError(
            f"{name}: column {indices[0] + 1} would be both the source and the target. "
            "Give both --source and --target."
        )
    if known or any(isinstance(column, str) for column in columns):
        rows = rows[1:]
    short = [number for number, cells in rows if len(cells) <= max(indices)]
    if 2 * len(short) > len(rows):
        raise InputError(
            f"{name}, line {short[0]}: expected at least {max(indices) + 1} columns split by "
            f"{delimiter!r}, and most lines have fewer. Give the right --delimiter, or give the "
            "sources and the targets as two files."
        )
    widths = Counter(len(cells) for _, cells in rows if len(cells) > max(indices))
    usual_width = max(widths, key=lambda width: (widths[width], -width), default=0)
    for number, cells in rows:
        if len(cells) <= max(indices):
            yield number, "too few columns"
        elif any(cell.strip() for cell in cells[usual_width:]):  # a delimiter inside a text
            yield number, "more columns than usual"
        else:
            yield number, [cells[i] for i in indices]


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
        raise InputError(
            f"{name} has no column named {column!r}. Its first line has: {header}. "
            "--source and --target pick columns; give files as DATA."
        )
    return header.index(column.lower())
