"""What is the same for every table: its columns, its rows as entries, and merging them."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Self

from keras_seq2seq.corpus.columns import (
    named_columns,
    source_to_translate,
    target_to_fill,
    unclear_columns,
)
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.reading import Column, Place, Reading
from keras_seq2seq.corpus.table import SAMPLE_ROWS, Cells, Table, filled_rows, find_header
from keras_seq2seq.documents.document import Document, Entry, Job, Merge, Untranslatable
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import language_tag, named_language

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

    def spelling(self, column: int) -> str:
        return self.new_names.get(column) or "".join(self.names[column : column + 1])

    def reference(self, column: int) -> Column:
        """Its name if that is clear, else its number from 1."""
        name = self.spelling(column)
        is_clear = name.strip() and named_columns(name, self.names) in ([], [column])
        return name if is_clear else column + 1

    def name(self, column: int) -> str:
        """The same for "German" and "de", or for "Notes" and "notes"."""
        if isinstance(name := self.reference(column), int):
            return f"#{name}"
        return language_tag(name) if named_language(name) else name.strip().casefold()


class TableDocument(Document):
    """An entry's node is its row's number, and its notes are its other cells, by column name."""

    columns: Columns

    @abstractmethod
    def put(self, row: int, column: int, text: str) -> None:
        """Sets a cell, or raises `Untranslatable`."""

    def take(self, row: int, column: int, text: str, earlier: Self, place: tuple[int, int]) -> None:
        """Sets a cell to the one in that row and column of the earlier output."""
        self.put(row, column, text)

    def put_names(self) -> None:
        for column, name in self.columns.new_names.items():
            self.put(self.columns.header, column, name)

    def settle_columns(self, table: Table) -> None:
        self.columns = columns = _chosen_columns(table, self.job)
        self.languages, self.entries = ("", columns.language), []
        self.part, self.column = columns.name(columns.source), columns.name(columns.target)
        self.indices = {columns.name(i): i for i in (*range(columns.width), columns.target)}
        self._name = cache(columns.name)
        # An id, a key or a context.
        self._label = min({0, 1, 2} - {columns.source, columns.target})

    def add_row(self, place: Place, cells: Sequence[str]) -> Entry:
        columns, entry = self.columns, Entry(place, place.number, "")
        own = {i: cell for i, cell in enumerate(cells) if cell.strip()}
        if place.number > columns.header:
            entry.source, entry.targets = own.pop(columns.source, ""), [own.pop(columns.target, "")]
            entry.sources = [entry.source] * bool(entry.source)
            entry.label = own.get(self._label, "")
        entry.notes = {self._name(i): cell for i, cell in own.items()}
        self.indices |= {self._name(i): i for i in own}
        if place.number != columns.header and (own or entry.source or any(entry.targets)):
            self.entries.append(entry)
        return entry

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        self.put(entry.node, self.columns.target, outputs[0] or "")

    def output(self, file: DataFile) -> Self:
        return type(self)(file, self.job_for_output())

    def job_for_output(self) -> Job:
        """Its columns are those of the same name, wherever they stand."""
        columns = self.columns
        source, target = (columns.reference(each) for each in (columns.source, columns.target))
        is_named = isinstance(source, str) or not columns.header
        header = bool(columns.header) if is_named else columns.header
        reading = replace(self.job.reading, source=source, targets=(target,), header=header)
        return replace(self.job, reading=reading)

    def merged(self, earlier: Self, merge: Merge) -> Self:
        own, theirs = self._widen(earlier, merge), earlier.indices
        for entry, (like, has_targets, notes, _) in merge.work.items():
            cells = {**notes, earlier.column: like.targets[0]} if has_targets else notes
            try:
                for name in cells.keys() & theirs.keys():
                    place = like.node, theirs[name]
                    self.take(entry.node, own[name], cells[name], earlier, place)
            except Untranslatable as error:
                raise InputError(f"{like.place} cannot be merged. {error}") from None
        return self.read_back(self.content())

    def _widen(self, earlier: Self, merge: Merge) -> dict[str, int]:
        """Appends the columns that only the earlier output has. Gives all columns by name."""
        columns, theirs, spelling = self.columns, earlier.indices, earlier.columns.spelling
        own = {name: i for name, i in self.indices.items() if i not in columns.new_names}
        filled = {name for entry in earlier.entries for name in entry.notes}
        wanted = {name for work in merge.work.values() for name in work.notes}
        wanted |= {name for name, i in theirs.items() if name not in filled and spelling(i)}
        wanted = wanted - {earlier.column} if self.column in own else wanted | {earlier.column}
        added = sorted(wanted & theirs.keys() - own.keys(), key=theirs.__getitem__)
        start = min(columns.new_names, default=max(own.values()) + 1)
        own |= {name: i for i, name in enumerate(added, start)}
        own[earlier.column] = own.get(self.column, own.get(earlier.column, columns.target))
        names = {own[name]: spelling(theirs[name]) for name in added if columns.header}
        self.columns = columns._replace(target=own[earlier.column], new_names=names)
        return own


def _chosen_columns(table: Table, job: Job) -> Columns:
    if not (sample := filled_rows(table.cells(), SAMPLE_ROWS)):
        return Columns(0, 0, 1, 1)
    number, names = _header(table, sample, job.reading)
    widths = Counter(len(cells) for n, cells in sample if n > number)
    width = len(names) or max(widths, key=lambda width: (widths[width], width))
    rows = (cells for n, cells in table.cells() if n >= number and not isinstance(cells, str))
    if table.delimiter not in (None, "\t"):  # a further comma is more likely part of a text
        rows = (cells[: width if names else max(width, 2)] for cells in rows)
    filled = sorted({i for cells in rows for i, cell in enumerate(cells) if cell.strip()})

    source, target, by_order = _source_and_target(table.name, names, filled, sample, job)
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
    if not names:
        width = max(width, 2, target + 1 if target in filled else 0)
    language = language_tag(name or new_name) if named_language(name or new_name) else ""
    new_names = {target: new_name} if new_name else {}
    return Columns(number, source, target, width, names, new_names, language)


def _source_and_target(
    file: str, names: Sequence[str], filled: list[int], sample: Sequence[Cells], job: Job
) -> tuple[int, int, bool]:
    """Also whether nothing but their order tells them."""
    source = source_to_translate(file, names, job.reading, (job.source_language, job.language()))
    target = target_to_fill(file, names, source, job.reading, job.language())
    if source is None:
        others = [i for i in filled if i != target]
        if not others or len(others) > 1 + (target is None):
            raise unclear_columns(file, names or _below_title(sample)[1], job.reading)
        source = others[0]
        by_order = not job.reading.targets
    else:
        by_order = not (names or job.reading.targets) and filled == [source, source + 1]
    if source not in filled:
        raise InputError(f"{file} has no text in column {source + 1}. See --source.")
    if target is None:
        target = source + 1 if by_order else filled[-1] + 1
        if job.overwrite and target in filled:
            raise InputError(
                f"{file}: nothing says that column {target + 1} holds translations of column "
                f"{source + 1}, and --overwrite would replace it. Give --source and --target."
            )
    if source == target or target >= MAX_COLUMNS:
        raise InputError(
            f"{file}: column {target + 1} cannot take the translations of column "
            f"{source + 1}. Give another --source or --target."
        )
    return source, target, by_order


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
