"""What is the same for every table: its rows as entries, and merging them column by column."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Self

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.places import Place
from keras_seq2seq.corpus.table import Table
from keras_seq2seq.documents.columns import Columns, chosen_columns
from keras_seq2seq.documents.document import Document, Entry, Job, Merge, Untranslatable
from keras_seq2seq.errors import InputError


class TableDocument(Document):
    """An entry's node is its row's number, and its notes are its other cells, by column name."""

    columns: Columns

    @abstractmethod
    def put(self, row: int, column: int, text: str) -> None:
        """Sets a cell, or raises `Untranslatable`."""

    def take(self, row: int, column: int, text: str, earlier: Self, place: tuple[int, int]) -> None:
        """Sets a cell to the one in that row and column of the earlier output."""
        self.put(row, column, text)

    def settle_columns(self, table: Table) -> None:
        self.columns = columns = chosen_columns(table, self.job)
        self.languages, self.entries = ("", columns.language), []
        self.column, self._name = columns.name(columns.target), cache(columns.name)

    def add_row(self, place: Place, cells: Sequence[str]) -> Entry:
        columns, entry = self.columns, Entry(place, place.number, "")
        own = {i: cell for i, cell in enumerate(cells) if cell.strip()}
        if place.number > columns.header:
            entry.source, entry.targets = own.pop(columns.source, ""), [own.pop(columns.target, "")]
            entry.sources = [entry.source] * bool(entry.source)
            entry.label = own.get(0, "") if columns.source else ""  # where an id would stand
        entry.notes = {self._name(i): cell for i, cell in own.items()}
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
        """Columns that only the earlier output has come last, in their order."""
        cells: list[tuple[Entry, Entry, Iterable[tuple[str, str]]]] = []
        for entry, work in merge.work.items():
            target = [(earlier.column, work.entry.targets[0])] * work.has_targets
            cells.append((entry, work.entry, [*work.notes.items(), *target]))
        theirs = earlier.columns.indices(
            {x for _, _, each in cells for x, _ in each} | {self.column}
        )
        self.columns = self.columns.with_further(sorted(theirs, key=theirs.__getitem__))
        mine = self.columns.indices(theirs)
        for entry, like, texts in cells:
            for name, text in (each for each in texts if each[0] in mine):
                try:
                    self.take(entry.node, mine[name], text, earlier, (like.node, theirs[name]))
                except Untranslatable as error:
                    raise InputError(f"{like.place} cannot be merged. {error}") from None
        merged = self.read_back(self.content())
        by_row = {entry.node: entry for entry in merged.entries}
        merged.entries = [by_row[entry.node] for entry in self.entries]
        merged.homeless = merge.orphans
        return merged
