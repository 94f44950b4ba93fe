"""Reading (source, target) pairs from files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.data.lines import read_lines
from keras_seq2seq.data.table import Column, looks_like_table, table_rows
from keras_seq2seq.errors import InputError, first_few, notify

Pair = tuple[str, str]


def read_pairs(
    *paths: PathLike,
    source: Column | None = None,
    target: Column | Sequence[Column] | None = None,
    delimiter: str = "\t",
) -> list[Pair]:
    """Reads two aligned UTF-8 files, or any number of tables with a pair on each line.

    Two files are tables if most lines of each hold the delimiter. Lines that give no pair are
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
    plain = len(files) == 2 and not all(looks_like_table(lines, delimiter) for _, lines in files)
    if plain and source is None and target is None:
        pairs = _aligned_pairs(*files[0], *files[1])
    else:
        targets = [target] if isinstance(target, int | str) else target or [2]
        columns = [1 if source is None else source, *targets]
        pairs = [
            pair
            for name, lines in files
            for pair in _usable_pairs(name, table_rows(name, lines, delimiter, columns))
        ]
    if not pairs:
        raise InputError(f"There are no pairs in {' and '.join(name for name, _ in files)}.")
    return pairs


def _aligned_pairs(
    source_name: str, sources: list[str], target_name: str, targets: list[str]
) -> list[Pair]:
    for longer, shorter in ((sources, targets), (targets, sources)):
        while len(longer) > len(shorter) and not longer[-1].strip():
            longer.pop()  # blank lines at the end shift nothing
    if len(sources) != len(targets):
        raise InputError(
            f"{source_name} has {len(sources):,} lines and {target_name} has {len(targets):,}. "
            "Aligned files need the same number."
        )
    rows = enumerate(zip(sources, targets, strict=True), start=1)
    return list(_usable_pairs(f"{source_name} and {target_name}", rows))


def _usable_pairs(name: str, rows: Iterable[tuple[int, Sequence[str] | None]]) -> Iterator[Pair]:
    skipped = defaultdict(list)
    for number, cells in rows:
        if cells is None:
            skipped["too few columns"].append(number)
        elif not cells[0].strip():
            skipped["an empty source"].append(number)
        elif not any(cell.strip() for cell in cells[1:]):
            skipped["an empty target"].append(number)
        else:
            yield from ((cells[0], cell) for cell in cells[1:] if cell.strip())
    for cause, numbers in skipped.items():
        notify(f"{name}: skipped {len(numbers):,} with {cause} (line {first_few(numbers)}).")
