"""Excel workbooks. Cells are written into one sheet's XML, and the other parts are copied.

Saving with openpyxl would drop charts, pictures, slicers and the saved values of formulas.
"""

import io
import posixpath
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Self
from xml.sax.saxutils import escape

from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.markup import Node, elements
from keras_seq2seq.corpus.formats.xlsx import Failed, Reworded, chosen_sheet
from keras_seq2seq.corpus.reading import Place
from keras_seq2seq.documents.document import Entry, Job, Untranslatable
from keras_seq2seq.documents.formats.table import TableDocument
from keras_seq2seq.documents.original import Edit, check_size, spliced
from keras_seq2seq.documents.xml_tree import Xml, attributes
from keras_seq2seq.errors import InputError, notify

_MAX_TEXT = 32_767  # Excel's limit for a cell, in UTF-16 units
# Excel spells these as _x000D_, and so must escape text that looks like that.
_ESCAPED = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Xlsx(TableDocument):
    is_text = False

    def __init__(self, file: DataFile, job: Job) -> None:
        title, table = chosen_sheet(file, job.reading)
        super().__init__(file, replace(job, reading=replace(job.reading, sheet=title)))
        self.settle_columns(table)
        self.part += f"\0{title}"
        self._book = _Workbook(file, title)
        self.sheet, self._numbers = _Worksheet(self._book.sheet), set[Entry]()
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
            has_failed = isinstance(entry.source, Failed) or sheet.is_uncalculated(number, source)
            if is_below and target in sheet.formulas(number):
                entry.sources = ()
            elif is_below and has_failed:
                entry.fault = "Its source is a formula without a saved text."
                if entry is not self.entries[-1]:
                    self.entries.append(entry)
            elif entry.source and sheet.is_covered(number, target):
                entry.fault = "Its target cell is merged into another."
            elif entry.source and sheet.number(number, source) is not None:
                self._numbers.add(entry)
                if job.copies_numbers or isinstance(entry.source, Reworded):
                    entry.sources = [""]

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
        self.put_names()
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
        is_changed = parts[self._sheet_part] != self.sheet.text
        if settings is not None and self._has_formulas and is_changed:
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


class _Worksheet:
    """Rows count from 1, as in the file, and columns from 0."""

    def __init__(self, xml: Xml) -> None:
        self._xml = xml
        self._rows = _numbered(row for x in xml.root.children("sheetData") for row in x.children())
        self.row_numbers = list(self._rows)
        self._cells = cache(lambda row: _numbered(self._rows[row].children("c"), first=0))
        self._covered, self._column_style = cache(self._covered_rows), cache(self._style_of)
        # The attributes and the content of each cell that is set.
        self._new: dict[int, dict[int, tuple[dict[str, str | None], str]]] = defaultdict(dict)

    def is_covered(self, row: int, column: int) -> bool:
        """Whether a merged cell hides it."""
        return row in self._covered(column)

    def formulas(self, row: int) -> dict[int, str]:
        cells = self._cells(row).items()
        return {i: f"={cell.findtext('f')}" for i, cell in cells if cell.find("f") is not None}

    def is_uncalculated(self, row: int, column: int) -> bool:
        cell = self._cells(row)[column] if column in self.formulas(row) else None
        return cell is not None and not cell.findtext("v") and cell.get("t") != "str"

    def number(self, row: int, column: int) -> Node | None:
        """The cell, if it holds a number, a date or a truth value."""
        cell = self._cells(row).get(column)
        if cell is None or cell.get("t", "n") not in ("n", "b", "d"):
            return None
        return cell if cell.findtext("v") else None

    def put_text(self, row: int, column: int, text: str, like: int) -> None:
        """An inline string is never a formula. A new cell has its column's style, or that one's."""
        if len(text.encode("utf-16-le")) > 2 * _MAX_TEXT:
            raise Untranslatable(f"Its output has more than a cell's {_MAX_TEXT:,} characters.")
        text = escape(_ESCAPED.sub(lambda x: f"_x{ord(x[0]):04X}_", text))
        p, own = self._xml.prefix(self._rows[row]), dict[str, str | None](t="inlineStr")
        if column not in self._cells(row):
            own = {"s": self._column_style(column) or self._style(row, like)} | own
        self._new[row][column] = own, f'<{p}is><{p}t xml:space="preserve">{text}</{p}t></{p}is>'

    def put_number(self, row: int, column: int, cell: Node | None, like: int) -> None:
        """It takes the style of the cell `like`, which has the format of a date or an amount."""
        assert cell is not None
        p = self._xml.prefix(self._rows[row])
        own = {"s": self._style(row, like), "t": cell.get("t")}
        self._new[row][column] = own, f"<{p}v>{escape(cell.findtext('v', ''))}</{p}v>"

    def edits(self) -> Iterator[Edit]:
        xml = self._xml
        for row, new in self._new.items():
            node, cells, p = self._rows[row], self._cells(row), xml.prefix(self._rows[row])
            if new.keys() - cells.keys():
                yield xml.with_attributes(node, {"spans": None})  # an optional hint at its columns
            for column, (own, content) in sorted(new.items()):
                if column in cells:
                    yield xml.with_attributes(cells[column], own | {"cm": None, "vm": None})
                    yield xml.with_content(cells[column], content)
                    continue
                ends = (cell.end for i, cell in cells.items() if i < column)
                place = max(ends, default=node.content_start)
                own = {"r": f"{get_column_letter(column + 1)}{row}"} | own
                yield Edit.at(place, f"<{p}c{attributes(own)}>{content}</{p}c>")
        # Some readers look no further than the sheet's declared range.
        if (declared := xml.root.child("dimension")) is not None:
            left, top, right, bottom = range_boundaries(declared.get("ref", "A1"))
            columns = {left, right, *(column + 1 for new in self._new.values() for column in new)}
            if left and top and (min(columns), max(columns)) != (left, right):
                first, last = get_column_letter(min(columns)), get_column_letter(max(columns))
                yield xml.with_attributes(declared, {"ref": f"{first}{top}:{last}{bottom}"})

    def _style(self, row: int, column: int) -> str | None:
        return self._cells(row)[column].get("s") if column in self._cells(row) else None

    def _style_of(self, column: int) -> str | None:
        styled = self._xml.root.iterfind("cols/col")
        own = (x for x in styled if int(x.get("min", 0)) <= column + 1 <= int(x.get("max", 0)))
        return next((x.get("style") for x in own), None)

    def _covered_rows(self, column: int) -> set[int]:
        rows: set[int] = set()
        for merged in self._xml.root.iterfind("mergeCells/mergeCell"):
            left, top, right, bottom = range_boundaries(merged.get("ref", ""))
            if left and top and left <= column + 1 <= right:
                rows.update(range(top + (left == column + 1), bottom + 1))
        return rows


def _numbered(nodes: Iterable[Node], first: int = 1) -> dict[int, Node]:
    """Rows or cells. One without a reference follows the one before."""
    found, number = {}, 0
    for node in nodes:
        reference = node.get("r") or str(number + 1)
        is_row = reference[0].isdigit()
        number = int(float(reference)) if is_row else coordinate_to_tuple(reference)[1]
        found[number - 1 + first] = node
    return found
