"""Reading (source, target) pairs from files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.data.lines import read_lines
from keras_seq2seq.data.table import Column, looks_like_table, table_rows
from keras_seq2seq.errors import InputError, first_few, notify

Pair = tuple[str, str]
File = tuple[str, list[str]]  # its name and lines


def read_pairs(
    *paths: PathLike,
    source: Column | None = None,
    target: Column | Sequence[Column] | None = None,
    delimiter: str = "\t",
) -> list[Pair]:
    """Reads aligned UTF-8 files, sources first, or tables with a pair on each line.

    Files are tables if most of their lines hold the delimiter. Lines that give no pair are
    skipped, with a notice that gives the cause and their numbers.

    Args:
        *paths: The files.
        source: A table's source column: a number from 1, or a name in its header. By default 1.
        target: Its target column, by default 2. Several columns give a pair each.
        delimiter: What stands between a table's columns.
    """
    if not paths:
        raise InputError("Give one file of pairs, or a file of sources and a file of targets.")
    if not delimiter:
        raise InputError("The delimiter cannot be empty.")
    files = [(str(path), read_lines(path)) for path in paths]
    if source is None and target is None and _are_aligned(files, delimiter):
        pairs = _aligned_pairs(files)
    else:
        targets = [target] if isinstance(target, int | str) else target or []
        pairs = [
            pair
            for name, lines in files
            for pair in _usable_pairs(name, table_rows(name, lines, delimiter, source, targets))
        ]
    if not pairs:
        raise InputError(f"There are no pairs in {' and '.join(name for name, _ in files)}.")
    return pairs


def _are_aligned(files: Sequence[File], delimiter: str) -> bool:
    tables = [name for name, lines in files if looks_like_table(lines, delimiter)]
    plain = [name for name, _ in files if name not in tables]
    if tables and plain:
        raise InputError(
            f"Most lines of {tables[0]} hold {delimiter!r}, as in a table, but those of {plain[0]} "
            "do not. For aligned files, give a --delimiter that is in neither."
        )
    return len(plain) > 1


def _aligned_pairs(files: Sequence[File]) -> list[Pair]:
    count = min(len(lines) for _, lines in files)
    # Blank lines at the end shift nothing.
    if any(line.strip() for _, lines in files for line in lines[count:]):
        counts = " and ".join(f"{name} has {len(lines):,} lines" for name, lines in files)
        raise InputError(f"{counts}. Aligned files need the same number.")
    rows = enumerate(zip(*(lines for _, lines in files), strict=False), start=1)
    return list(_usable_pairs(" and ".join(name for name, _ in files), rows))


def _usable_pairs(name: str, rows: Iterable[tuple[int, Sequence[str] | str]]) -> Iterator[Pair]:
    skipped = defaultdict(list)
    for number, cells in rows:
        if isinstance(cells, str):
            skipped[cells].append(number)
        elif not cells[0].strip():
            skipped["an empty source"].append(number)
        elif not any(cell.strip() for cell in cells[1:]):
            skipped["an empty target"].append(number)
        else:
            yield from ((cells[0], cell) for cell in cells[1:] if cell.strip())
    for cause, numbers in skipped.items():
        notify(f"{name}: skipped {len(numbers):,} with {cause} (line {first_few(numbers)}).")
