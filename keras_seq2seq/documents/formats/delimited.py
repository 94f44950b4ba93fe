"""CSV and TSV. The `csv` module would quote every row anew, and mend or refuse malformed ones."""

from collections.abc import Iterator, Mapping
from typing import Self

from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.formats.delimited import (
    QUOTED,
    Dialect,
    dialect_of,
    quoted_records,
    table_of,
)
from keras_seq2seq.documents.document import Entry, Job, Untranslatable, encodable, hushed
from keras_seq2seq.documents.formats.table import TableDocument
from keras_seq2seq.documents.original import Edit, Original, Snapshot
from keras_seq2seq.errors import notify

_TOO_WIDE = "It has more columns than usual. See --delimiter."
_STRAY_QUOTE = "It has a stray quote. See --quotes."


class Delimited(TableDocument):
    def __init__(self, file: DataFile, job: Job, dialect: Dialect | None = None) -> None:
        super().__init__(file, job)
        decoded = TextFile(file, job.reading.encoding)
        self._original = Original(file, decoded)
        self._dialect = dialect = dialect or dialect_of(file, decoded, job.reading)
        self.settle_columns(table_of(decoded, dialect))
        self._rows: dict[int, _Row] = {}
        for number, record, cells in self._records():
            row = _Row(self._original, dialect, number, record.count("\n"))
            if number <= dialect.hinted or cells == [""]:
                continue
            surplus = "".join(row.cells[self.columns.width :]).strip()
            if cells and (dialect.delimiter == "\t" or not surplus):
                self._rows[number] = row
                self.add_row(self._original.place(number), row.cells)
                continue
            entry = Entry(self._original.place(number), number, record, notes={"row": record})
            if number > self.columns.header:
                entry.fault = _TOO_WIDE if cells else _STRAY_QUOTE
            self.entries.append(entry)

    def read_back(self, content: bytes) -> Self:
        """What it wrote itself needs no guessing."""
        with hushed():
            return type(self)(Snapshot(self.job.out, content), self.job_for_output(), self._dialect)

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        text = outputs[0] or ""
        sign = text.lstrip()[:1]
        if sign == "=" or (sign in ("+", "-", "@") and sign != entry.source.lstrip()[:1]):
            notify(f"{entry.place}: put an apostrophe before {sign}, which would start a formula.")
            text = f"'{text}"
        super().fill(entry, {0: text})

    def put(self, row: int, column: int, text: str) -> None:
        if row in self._rows:
            spelt = self._rows[row].spelt(text, like=self.columns.source)
            self._rows[row].new[column] = encodable(spelt, self._original)

    def content(self) -> bytes:
        self.put_names()
        last = max([self.columns.target, *(i for row in self._rows.values() for i in row.new)])
        edits: list[Edit] = []
        for number, row in self._rows.items():
            edits += row.edits(max(row.new, default=0) if number < self.columns.header else last)
        return self._original.edited(edits)

    def _records(self) -> Iterator[tuple[int, str, list[str]]]:
        """One whose quotes make no sense has no cells."""
        lines = (line for _, line in self._original.numbered_lines())
        if self._dialect.quoted:
            return quoted_records(lines, self._dialect.delimiter)
        return ((number, line, [line]) for number, line in enumerate(lines, start=1))


class _Row:
    def __init__(self, original: Original, dialect: Dialect, line: int, breaks: int) -> None:
        start, end = original.lines(line, line + breaks)
        self._original, self._dialect, self._end = original, dialect, end
        self.cells: list[str] = []
        self.new: dict[int, str] = {}  # cells, as they are spelt
        self._bounds: list[tuple[int, int]] = []
        text, delimiter = original.text, dialect.delimiter
        while start <= end:
            start += bool(dialect.spaced and self.cells and text.startswith(" ", start, end))
            quoted = QUOTED.match(text, start, end) if dialect.quoted else None
            stop = text.find(delimiter, quoted.end() if quoted else start, end)
            stop = end if stop < 0 else stop
            self.cells.append(quoted[1].replace('""', '"') if quoted else text[start:stop])
            self._bounds.append((start, stop))
            start = stop + len(delimiter)

    def edits(self, last: int) -> Iterator[Edit]:
        """Sets the new cells, and widens the row to the column `last`."""
        delimiter, width = self._dialect.delimiter + " " * self._dialect.spaced, len(self.cells)
        yield from (Edit(*self._bounds[i], text) for i, text in self.new.items() if i < width)
        added = "".join(delimiter + self.new.get(i, "") for i in range(width, last + 1))
        yield Edit.at(self._end, added)

    def spelt(self, text: str, like: int) -> str:
        """It is quoted where it must be, or where the cell `like` is without need."""
        if not self._dialect.quoted:
            if self._dialect.delimiter in text or "\n" in text:
                raise Untranslatable("It has the delimiter, and no cell is quoted. See --quotes.")
            return text
        start, end = self._bounds[like] if like < len(self.cells) else (0, 0)
        is_quoted = '"' in self._original.text[start:end]
        if self._needs_quotes(text) or (is_quoted and not self._needs_quotes(self.cells[like])):
            return '"{}"'.format(text.replace('"', '""'))
        return text

    def _needs_quotes(self, text: str) -> bool:
        return any(each in text for each in (self._dialect.delimiter, '"', "\n", "\r"))
