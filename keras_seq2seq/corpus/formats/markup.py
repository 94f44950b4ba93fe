"""XML, an element at a time, and a TMX or XLIFF segment's text without its formatting codes.

No entity is expanded, and nothing is fetched. This drives expat itself: the `iterparse` of
ElementTree and defusedxml gives no line numbers, and lxml's gives wrong ones past line 65,535.
All three refuse a prefix that is not declared.
"""

import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.reading import MAX_LINE, MAX_NESTING, Reading, too_deep, too_long
from keras_seq2seq.errors import InputError

# A declaration that can be read as ASCII is not in UTF-16, whatever it says.
_DECLARATION = re.compile(rb"""(?i)\A\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf-?16)([\w.:-]+)""")
_CODES = {"bpt", "ept", "it", "ph", "ut", "sub", "x", "bx", "ex", "sc", "ec"}
# These mark where a code stood. XML cannot hold either character.
_GAP = "\0"
_UNKNOWN = "\ufffe"  # a code that does not say what it stands for
_AROUND_GAPS = re.compile(f" ?[{_GAP}{_UNKNOWN}][ {_GAP}{_UNKNOWN}]*")

_BLOCKS = "br|hr|p|div|li|[oud]l|d[td]|t[rdh]|table|h[1-6]|blockquote|tab|cr|line-?break"
_BREAK_TYPE = re.compile(rf"(?i)(xlf:|x-(html-)?)?([lpc]b|newline|{_BLOCKS})")
_BREAK_CODE = re.compile(
    rf"(?i)</?(\w+:)?({_BLOCKS})[\s/>]|\\(line|par|tab|cell|page)\b"  # HTML, Office, RTF
    r"|\A(\s|\\[nrt]|&nbsp;|&#(9|10|13|160|x0*[9ad]|xa0);)++\Z"
)
_TYPES = ("type", "ctype", "subType")
_ORIGINALS = ("equiv-text", "equiv", "disp", "dispStart")
_REFERENCES = ("dataRef", "dataRefStart")


class Node(Element):
    """Its tag has no prefix. The parser sets `line`, and `start` and `content_end` in bytes."""

    __slots__ = ("line", "start", "content_start", "content_end", "end")
    line: int
    start: int
    content_start: int
    content_end: int
    end: int

    def children(self, *tags: str) -> list["Node"]:
        return [cast(Node, each) for each in self if not tags or each.tag in tags]

    def child(self, tag: str) -> "Node | None":
        return cast(Node | None, self.find(tag))


class Found(NamedTuple):
    line: int
    element: Node
    inherited: Mapping[str, str]  # its attributes over those of its ancestors


def xml_text(file: DataFile, reading: Reading) -> TextFile:
    return TextFile(file, reading.encoding, _DECLARATION)


def elements(
    name: str, blocks: Iterable[str | bytes], tags: Collection[str] = (), root: str | None = None
) -> Iterator[Found]:
    """Yields the elements with these tags, whole. Namespace prefixes are left out."""
    collector = _Collector(name, tags, root)
    for block in blocks:
        collector.feed(block)
        yield from collector.found
        collector.found.clear()
    collector.feed("", final=True)
    yield from collector.found


class _Collector:
    def __init__(self, name: str, tags: Collection[str], root: str | None) -> None:
        self.found: list[Found] = []
        self._name, self._tags, self._root = name, tags, root
        self._open: list[dict[str, str]] = []  # the attributes of each open element
        self._builder: TreeBuilder | None = None
        self._depth = 0  # of the element that is being built
        self._held = 0  # characters since the last tag outside such an element
        self._blank_lines: int | None = None  # before the declaration, where expat allows none
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._entity

    def feed(self, block: str | bytes, final: bool = False) -> None:
        if self._held > MAX_LINE:
            raise too_long(self._where(), "an element")
        self._held += len(block)
        if self._blank_lines is None and isinstance(block, str):
            self._blank_lines = block.count("\n", 0, len(block) - len(block.lstrip()))
            block = block.lstrip()
        try:
            self._parser.Parse(block, final)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise InputError(f"{self._where()}: the XML is not valid: {cause}.") from None

    def _line_number(self) -> int:
        return self._parser.CurrentLineNumber + (self._blank_lines or 0)

    def _where(self) -> str:
        return f"{self._name}, line {self._line_number()}"

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self._open and self._root not in (None, tag):
            raise InputError(f"{self._name} holds <{tag}>, not <{self._root}>. Give its --format.")
        self._open.append(attributes)
        if len(self._open) > MAX_NESTING:
            raise too_deep(self._where())
        if self._builder is None:
            self._held = 0
            if tag not in self._tags:
                return
            self._builder = TreeBuilder(element_factory=Node)
            self._depth = len(self._open)
        node = cast(Node, self._builder.start(tag, attributes))
        node.line, node.start = self._line_number(), self._parser.CurrentByteIndex

    def _end(self, tag: str) -> None:
        if self._builder is not None:
            element = cast(Node, self._builder.end(tag.rpartition(":")[2]))
            element.content_end = self._parser.CurrentByteIndex
            if len(self._open) == self._depth:
                inherited = ChainMap(*filter(None, reversed(self._open)))
                self.found.append(Found(element.line, element, inherited))
                self._builder, self._held = None, 0
        self._open.pop()

    def _text(self, text: str) -> None:
        if self._builder is not None:
            self._builder.data(text)

    def _entity(self, entity: str, *details: Any) -> None:
        raise InputError(
            f"{self._where()}: the entity &{entity}; is not one of XML's own, and no other is "
            "expanded. Write its text in its place, and remove its definition."
        )


def inline_text(segment: Element | None, break_ids: Collection[str] = ()) -> str:
    """A code leaves one space if it stood for a break or beside a space, and else nothing.

    `break_ids` are those of XLIFF 2's original data that are breaks.
    """
    text = "" if segment is None else "".join(_pieces(segment, break_ids))

    def close(gap: re.Match[str]) -> str:
        if gap.start() == 0 or gap.end() == len(text):
            return ""
        before, after = text[gap.start() - 1], text[gap.end()]
        new_word = (before.islower() or before in ".!?:") and after.isupper()
        return " " if " " in gap[0] or (_UNKNOWN in gap[0] and new_word) else ""

    return _AROUND_GAPS.sub(close, text) if _GAP in text or _UNKNOWN in text else text


def is_break(original: str | None) -> bool:
    """Whether a code of the original document keeps words apart, as <br/> and a tab do."""
    return bool(original and _BREAK_CODE.search(original))


def _pieces(element: Element, break_ids: Collection[str]) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        space = f"{_GAP} " if _stands_for_break(child, break_ids) else ""
        if child.tag in _CODES:
            yield space or (_UNKNOWN if _is_unknown(child) else _GAP)
        elif child.tag == "cp":
            yield _code_point(child.get("hex", ""))
        else:
            yield space
            yield from _pieces(child, break_ids)
            yield space
        yield child.tail or ""


def _stands_for_break(code: Element, break_ids: Collection[str]) -> bool:
    return (
        any(_BREAK_TYPE.fullmatch(code.get(name, "")) for name in _TYPES)
        or any(is_break(code.get(name)) for name in _ORIGINALS)
        or any(code.get(name) in break_ids for name in _REFERENCES)
        or (code.tag in _CODES and is_break(code.text))
    )


def _is_unknown(code: Element) -> bool:
    described = any(code.get(name) for name in (*_TYPES, *_ORIGINALS, *_REFERENCES))
    return code.tag in ("ph", "x") and not code.text and not described


def _code_point(digits: str) -> str:
    try:
        return chr(int(digits, 16)).encode().decode()
    except (ValueError, OverflowError):
        return _GAP
