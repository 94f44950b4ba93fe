"""Which column of a table holds the sources, and which gets their translations."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from keras_seq2seq.corpus.column_names import plain_name, usual_columns
from keras_seq2seq.corpus.columns import column_index, named_columns, unclear_columns
from keras_seq2seq.corpus.reading import Column, Reading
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
from keras_seq2seq.languages import language_tag, named_language, same_language

MAX_COLUMNS = 16_384  # Excel's own limit


class Columns(NamedTuple):
    """Columns count from 0."""

    header: int  # its row's number, or 0
    source: int
    target: int
    width: int  # of a usual row
    names: Sequence[str] = ()  # as the header has them
    new_names: Mapping[int, str] = {}  # for the header
    language: str = ""  # that the target column's name gives

    def reference(self, column: int) -> Column:
        """Its name if that is clear, else its number from 1."""
        name = self.new_names.get(column) or "".join(self.names[column : column + 1])
        is_clear = name.strip() and named_columns(name, self.names) in ([], [column])
        return name if is_clear else column + 1

    def name(self, column: int) -> str:
        reference = self.reference(column)
        return reference.strip() if isinstance(reference, str) else f"#{reference}"

    def indices(self, names: Iterable[str]) -> dict[str, int]:
        found = {self.name(i): i for i in (*range(len(self.names)), *self.new_names)}
        found |= {x: int(x[1:]) - 1 for x in names if x not in found and re.fullmatch(r"#\d+", x)}
        return {name: found[name] for name in names if name in found}

    def with_further(self, names: Sequence[str]) -> Self:
        """With a column for each name. Its own new one takes its turn among them."""
        old = self._replace(new_names={}).indices(names)
        start = min(self.new_names, default=max([len(self.names), *(i + 1 for i in old.values())]))
        new = dict(enumerate((name for name in names if name not in old), start))
        target = next((i for i in new if new[i] == self.name(self.target)), self.target)
        return self._replace(target=target, new_names=new)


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
    width = max(width, 2, target + 1 if target in filled else 0) if not names else width
    language = language_tag(name or new_name) if named_language(name or new_name) else ""
    new_names = {target: new_name} if new_name else {}
    return Columns(number, source, target, width, names, new_names, language)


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
