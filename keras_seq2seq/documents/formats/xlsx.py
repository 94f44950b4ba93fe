"""Excel workbooks. Cells are written into one sheet's XML, and the other parts are copied.

Saving with openpyxl would drop charts, pictures, slicers and the saved values of formulas.
"""

import io
import posixpath
import re
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Self

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.markup import elements
from keras_seq2seq.corpus.formats.sheet import Failed, Reworded
from keras_seq2seq.corpus.formats.xlsx import chosen_sheet
from keras_seq2seq.corpus.places import Place
from keras_seq2seq.documents.document import Entry, Job
from keras_seq2seq.documents.formats.table import TableDocument
from keras_seq2seq.documents.formats.worksheet import Worksheet
from keras_seq2seq.documents.original import Edit, check_size, spliced
from keras_seq2seq.documents.xml_tree import Xml
from keras_seq2seq.errors import InputError, notify


class Xlsx(TableDocument):
    is_text = False

    def __init__(self, file: DataFile, job: Job) -> None:
        super().__init__(file, job)
        self._title, table = chosen_sheet(file, job.reading)
        self.settle_columns(table)
        self.part += f"\0{self._title}"
        self._book = _Workbook(file, self._title)
        self.sheet, self._numbers = Worksheet(self._book.sheet), set[Entry]()
        sheet, source, target = self.sheet, self.columns.source, self.columns.target
        texts = {number: cells for number, cells in table.cells() if cells}
        # Formatting, comments and other sheets cannot be merged, but must not be lost unnoticed.
        self.entries.append(Entry(Place(file.name, "row", 1), 0, "", notes={"": self._book.others}))
        for number in sheet.row_numbers:
            cells, is_below = list(texts.get(number, ())), number > self.columns.header
            for column, formula in sheet.formulas(number).items():
                if column != source or not is_below:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = formula
            entry = self.add_row(Place(file.name, "row", number), cells)
            if is_below and target in sheet.formulas(number):
                entry.sources = ()
            elif is_below and (
                isinstance(entry.source, Failed) or sheet.is_uncalculated(number, source)
            ):
                entry.fault = "Its source is a formula without a saved text."
                self.entries += [entry] * (entry is not self.entries[-1])
            elif entry.source and sheet.is_covered(number, target):
                entry.fault = "Its target cell is merged into another."
            elif entry.source and sheet.number(number, source) is not None:
                self._numbers.add(entry)
                if job.copies_numbers or isinstance(entry.source, Reworded):
                    entry.sources = [""]

    def job_for_output(self) -> Job:
        job = super().job_for_output()
        return replace(job, reading=replace(job.reading, sheet=self._title))

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        source, target = self.columns.source, self.columns.target
        if entry in self._numbers and outputs[0] in ("", entry.source):
            self.sheet.put_number(entry.node, target, self.sheet.number(entry.node, source), source)
        else:
            super().fill(entry, outputs)

    def put(self, row: int, column: int, text: str) -> None:
        self.sheet.put_text(row, column, text, like=self.columns.source)

    def take(self, row: int, column: int, text: str, earlier: Self, place: tuple[int, int]) -> None:
        if place[1] in earlier.sheet.formulas(place[0]):
            return  # its references would be wrong in another row
        is_formatted = isinstance(text, Reworded) and column != self.columns.target
        if (number := earlier.sheet.number(*place)) is not None and not is_formatted:
            self.sheet.put_number(row, column, number, like=self.columns.source)
        else:
            self.put(row, column, text)

    def content(self) -> bytes:
        for column, name in self.columns.new_names.items():
            self.put(self.columns.header, column, name)
        return self._book.edited(self.sheet.edits())


class _Workbook:
    def __init__(self, file: DataFile, title: str) -> None:
        self._file = file
        with file.open_seekable() as stream, zipfile.ZipFile(stream) as archive:
            (self._book_part,) = (
                path for kind, path in self._links(archive, "").values() if kind == "officeDocument"
            )
            self._book = self._xml(archive, self._book_part, "workbook")
            sheet = next(x for x in self._book.root.iter("sheet") if x.get("name") == title)
            link = next(value for name, value in sheet.items() if name.endswith(":id"))
            _, self._sheet_part = self._links(archive, self._book_part)[link]
            self.sheet = self._xml(archive, self._sheet_part, "worksheet")
            sheets = (x for x in archive.namelist() if re.search(r"worksheets/[^/]*\.xml$", x))
            self._has_formulas = any(re.search(rb"[<:]f[ >]", archive.read(x)) for x in sheets)
            own = self._book_part, self._sheet_part
            self.others = str([x.CRC for x in archive.infolist() if x.filename not in own])
            if any(name.startswith("_xmlsignatures/") for name in archive.namelist()):
                notify(f"{file.name} is signed. The signature does not hold for its translation.")

    def edited(self, edits: Iterable[Edit]) -> bytes:
        parts = {self._sheet_part: spliced(self.sheet.text, edits)}
        settings = self._book.root.child("calcPr")
        if (
            settings is not None
            and self._has_formulas
            and parts[self._sheet_part] != self.sheet.text
        ):
            # A formula may read the new cells, and Excel would go on showing its saved value.
            again = self._book.with_attributes(settings, {"fullCalcOnLoad": "1"})
            parts[self._book_part] = spliced(self._book.text, [again])
        return self._with_parts(parts)

    def _with_parts(self, parts: Mapping[str, str]) -> bytes:
        written = io.BytesIO()
        with (
            self._file.open_seekable() as stream,
            zipfile.ZipFile(stream) as old,
            zipfile.ZipFile(written, "w") as new,
        ):
            new.comment = old.comment
            for member in old.infolist():
                with old.open(member) as content, new.open(copy(member), "w") as out:
                    if member.filename in parts:
                        out.write(parts[member.filename].encode())
                    else:
                        shutil.copyfileobj(content, out)
        return written.getvalue()

    def _links(self, archive: zipfile.ZipFile, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that it refers to, by the id of the link."""
        folder, name = posixpath.split(part)
        links = archive.read(posixpath.join(folder, "_rels", f"{name}.rels"))
        return {
            link["Id"]: (
                posixpath.basename(link["Type"]),
                posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/"),
            )
            for _, _, link in elements(self._file.name, [links], {"Relationship"})
        }

    def _xml(self, archive: zipfile.ZipFile, part: str, root: str) -> Xml:
        name = f"{self._file.name} ({part})"
        check_size(name, archive.getinfo(part).file_size)
        try:
            text = archive.read(part).decode()
        except UnicodeDecodeError:
            raise InputError(f"{name} is not UTF-8. Save the workbook again in Excel.") from None
        return Xml(name, text, root)
