"""The content of an XLIFF source as a model sees it, with a mark for each inline code."""

import re
from collections.abc import Iterator, Mapping
from xml.sax.saxutils import escape

from keras_seq2seq.corpus.formats.markup import Node
from keras_seq2seq.documents.codes import ALONE, CLOSING, OPENING, Code, Masked
from keras_seq2seq.documents.document import Untranslatable
from keras_seq2seq.documents.original import Original
from keras_seq2seq.documents.xml_tree import Xml

_ENCLOSING = ("g", "mrk", "pc")  # their content is text
_OPENING_TAGS, _CLOSING_TAGS = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_INDENTED_BREAK = re.compile(r"(?<=\S)[ \t]*+\n[ \t]++(?=\S)")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Contents:
    """Of one unit. Give it the sources in order, since a mark can span several."""

    def __init__(self, xml: Xml, original: Original, inherited: Mapping[str, str]) -> None:
        self._xml, self._original, self._inherited = xml, original, inherited
        self._open: dict[object, str] = {}  # what each open mark says to `translate`, in order

    def masked(self, source: Node) -> Masked:
        keeps_space = source.get("xml:space", self._inherited.get("xml:space")) == "preserve"
        return Masked(self._parts(source, keeps_space), self._escaped)

    def _parts(self, node: Node, keeps_space: bool) -> Iterator[str | Code]:
        raw = self._xml.text
        yield self._text(node.text, keeps_space)
        for child in node.children():
            translate = "no" if child.get("mtype") == "protected" else child.get("translate")
            is_whole = translate == "no" and not asks_to_translate(child)
            if translate:
                self._open[child.get("id") if child.tag == "sm" else child] = translate
            if child.tag in _ENCLOSING and child.content_start < child.end and not is_whole:
                yield Code(raw[child.start : child.content_start], OPENING)
                yield from self._parts(child, keeps_space)
                yield Code(raw[child.content_end : child.end], CLOSING)
            else:
                yield Code(raw[child.start : child.end], _mark(child))
            self._open.pop(child.get("startRef") if child.tag == "em" else child, None)
            yield self._text(child.tail, keeps_space)

    def _text(self, text: str | None, keeps_space: bool) -> str | Code:
        if text and next(reversed(self._open.values()), self._inherited.get("translate")) == "no":
            return Code(self._escaped(text))
        return text if text and keeps_space else _INDENTED_BREAK.sub(" ", text or "")

    def _escaped(self, text: str) -> str:
        if found := _NOT_XML.search(text):
            raise Untranslatable(f"Its output has {found[0]!r}, which XML cannot hold.")
        text = escape(text, {"\r": "&#13;"}).replace("\n", self._original.newline)
        encoding = self._original.encoding
        return text.encode(encoding, "xmlcharrefreplace").decode(encoding)


def _mark(code: Node) -> str:
    """Angular writes an element's tags as two codes that stand alone."""
    name = code.get("id", "") if code.tag == "x" else ""
    if code.tag in _OPENING_TAGS or name.startswith("START_"):
        return OPENING
    return CLOSING if code.tag in _CLOSING_TAGS or name.startswith("CLOSE_") else ALONE


def asks_to_translate(node: Node) -> bool:
    """A mark in it may, whatever holds round that."""
    return any(each.get("translate") == "yes" for each in node.iter())


def has_content(node: Node) -> bool:
    codes = (each for each in node.iter() if each is not node and each.tag not in _ENCLOSING)
    return bool("".join(node.itertext()).strip()) or next(codes, None) is not None
