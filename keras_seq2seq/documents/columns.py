"""Which column of a table holds the sources, and which gets their translations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from keras_seq2seq.corpus.column_names import plain_name, usual_columns
from keras_seq2seq.corpus.columns import column_index, named_columns, unclear_columns
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.corpus.table import (
    SAMPLE_ROWS,
    Cells,
    Table,
    filled_rows,
    find_header,
    source_column,
)
from keras_seq2seq.documents.document import Job
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import named_language, same_language

MAX_COLUMNS = 16_384  # Excel's own limit


class Columns(NamedTuple):
    """Columns count from 0."""

    header: int  # its row's number, or 0
    source: int
    target: int
    width: int  # of a usual row
    new_name: str = ""  # for the header, if the target column is new
    language: str = ""  # that the target column's name gives


def chosen_columns(table: Table, job: Job) -> Columns:
    if not (sample := filled_rows(table.cells(), SAMPLE_ROWS)):
        return Columns(0, 0, 1, 1)
    number, names = _header(table, sample, job.reading)
    widths = Counter(len(cells) for n, cells in sample if n > number)
    width = len(names) or max(widths, key=lambda width: (widths[width], width))
    rows = (cells for n, cells in table.cells() if n >= number and not isinstance(cells, str))
    if table.delimiter not in (None, "\t"):  # a further comma is more likely part of a text
        rows = (cells[: width if names else max(width, 2)] for cells in rows)
    filled = sorted({i for cells in rows for i, cell in enumerate(cells) if cell.strip()})

    source = _named_source(table.name, names, job)
    target = _named_target(table.name, names, source, job)
    if source is None:
        others = [i for i in filled if i != target]
        if not others or len(others) > 1 + (target is None):
            raise unclear_columns(table.name, names or _below_title(sample)[1], job.reading)
        source = others[0]
        by_order = not job.reading.targets
    else:
        by_order = not (names or job.reading.targets) and filled == [source, source + 1]
    if source not in filled:
        raise InputError(f"{table.name} has no text in column {source + 1}. See --source.")
    if target is None:
        target = source + 1 if by_order else filled[-1] + 1
        if job.overwrite and target in filled:
            raise InputError(
                f"{table.name}: nothing says that column {target + 1} holds translations of column "
                f"{source + 1}, and --overwrite would replace it. Give --source and --target."
            )
    if source == target or target >= MAX_COLUMNS:
        raise InputError(
            f"{table.name}: column {target + 1} cannot take the translations of column "
            f"{source + 1}. Give another --source or --target."
        )
    name, new_name = "".join(names[target : target + 1]), ""
    if target not in filled and (names or target >= width):
        wanted = next((each for each in job.reading.targets if isinstance(each, str)), None)
        new_name = wanted or job.language() or "translation" if names else ""
        header = f", as {new_name!r} in the header on {table.unit} {number}" if names else ""
        notify(
            f"{table.name}: the translations of column {source + 1} go into the new column "
            f"{target + 1}{header}. --source, --target and --header change that."
        )
    elif not job.reading.columns and (by_order or named_language(name) and not job.language()):
        notify(
            f"{table.name}: took column {source + 1} for the sources and column {target + 1} for "
            "their translations. --source and --target change that."
        )
    width = max(width, 2) if not names else width
    return Columns(number, source, target, width, new_name, named_language(name or new_name) or "")


def _header(table: Table, sample: Sequence[Cells], reading: Reading) -> Cells:
    """A target column may not exist yet, so its name alone does not say where the header is."""
    sources = replace(reading, targets=(), sources_only=True)
    firsts = _below_title(sample), sample[0]
    english = (row for row in firsts if list(map(named_language, row[1])).count("en") == 1)
    header = find_header(sample, sources) or find_header(sample, reading)
    if header is None and reading.header:
        raise InputError(f"{table.name} has no header on {table.unit} {reading.header} (--header).")
    return header or (next(english, (0, [])) if reading.header is None else (0, []))


def _below_title(sample: Sequence[Cells]) -> Cells:
    """The first row with more than one text."""
    return next((row for row in sample[:10] if sum(map(bool, row[1])) > 1), sample[0])


def _named_source(name: str, names: Sequence[str], job: Job) -> int | None:
    if job.reading.source is not None:
        return column_index(name, job.reading.source, names)
    if found := usual_columns(names) or source_column(names):
        return found[0]
    wanted = [each for each in job.reading.targets if isinstance(each, str)] or [job.language()]
    languages = {i: code for i, each in enumerate(names) if (code := named_language(each))}
    others = [i for i, code in languages.items() if not same_language(code, wanted[0])]
    if len(others) > (1 if wanted[0] or job.source_language else 2):
        others = [i for i in others if same_language(languages[i], job.source_language or "en")]
        if len(others) != 1:
            raise unclear_columns(name, names, job.reading)
    return others[0] if others else None


def _named_target(name: str, names: Sequence[str], source: int | None, job: Job) -> int | None:
    """None asks for a new column, if the source is known."""
    for wanted in job.reading.targets:
        exists = isinstance(wanted, int) or named_columns(wanted, names)
        return column_index(name, wanted, names) if exists else None
    others = {i: each for i, each in enumerate(names) if i != source}
    if (usual := usual_columns(names)) and usual[1] != source:
        return usual[1]
    found = [i for i, each in others.items() if plain_name(each) in ("target", "translation")]
    if job.language():
        tag = job.language()
        found = named_columns(tag, names) or named_columns(tag.split("-")[0], names) or found
    else:
        found = found or [i for i, each in others.items() if named_language(each)]
    if len(found) > 1:
        raise unclear_columns(name, names, job.reading)
    return found[0] if found else None
