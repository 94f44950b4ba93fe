"""Writing cells into a worksheet's XML."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from xml.sax.saxutils import escape

from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries

from keras_seq2seq.corpus.formats.markup import Node
from keras_seq2seq.documents.document import Untranslatable
from keras_seq2seq.documents.original import Edit
from keras_seq2seq.documents.xml_tree import Xml, attributes

_MAX_TEXT = 32_767  # Excel's limit for a cell, in UTF-16 units
# Excel spells these as _x000D_, and so must escape text that looks like that.
_ESCAPED = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Worksheet:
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
        is_number = (
            cell is not None and cell.get("t", "n") in ("n", "b", "d") and cell.findtext("v")
        )
        return cell if is_number else None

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
        p, own = (
            self._xml.prefix(self._rows[row]),
            {"s": self._style(row, like), "t": cell.get("t")},
        )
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
                place = max(
                    (x.end for i, x in cells.items() if i < column), default=node.content_start
                )
                own = {"r": f"{get_column_letter(column + 1)}{row}"} | own
                yield Edit(place, place, f"<{p}c{attributes(own)}>{content}</{p}c>")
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
        number = (
            int(float(reference)) if reference[0].isdigit() else coordinate_to_tuple(reference)[1]
        )
        found[number - 1 + first] = node
    return found
