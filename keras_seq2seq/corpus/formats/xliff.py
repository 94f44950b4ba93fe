"""XLIFF 1.x, where a unit is a pair, and 2.x, where each of a unit's segments is."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.bilingual import Unit, directed_rows, locale_in_name, with_locale
from keras_seq2seq.corpus.formats.markup import Node, elements, inline_text, is_break, xml_text
from keras_seq2seq.corpus.reading import Reading, Rows

UNITS = ("trans-unit", "unit")
_UNFINISHED = re.compile(r"^(new|initial)$|^needs-|rejected|fuzzy")
_FINISHED = ("translated", "reviewed", "signed-off", "final")


class Segment(NamedTuple):
    node: Node  # in 1.x, the unit itself
    source: Node | None
    target: Node | None
    state: str
    detail: str  # of the state


def segments(unit: Node) -> Iterator[Segment]:
    if unit.get("restype") == "x-gettext-domain-header":
        return
    for node in unit.children("segment") if unit.tag == "unit" else [unit]:
        target = node.child("target")
        own = {} if target is None else target.attrib
        state = own.get("state") or node.get("state", "")
        detail = own.get("state-qualifier") or node.get("subState", "")
        yield Segment(node, node.child("source"), target, state, detail)


def languages(attributes: Mapping[str, str]) -> tuple[str, str]:
    """The source and the target, as an element declares or inherits them."""
    source = attributes.get("source-language") or attributes.get("srcLang", "")
    return source, attributes.get("target-language") or attributes.get("trgLang", "")


def rows(file: DataFile, reading: Reading) -> Rows:
    text = xml_text(file, reading)
    locale = locale_in_name(file, reading)

    def read() -> Iterator[Unit]:
        for _, unit, inherited in elements(file.name, text.blocks(), UNITS, "xliff"):
            originals = unit.iterfind("originalData/*")  # what the codes stand for
            breaks = {data.get("id", "") for data in originals if is_break(data.text)}
            direction = with_locale(*languages(inherited), locale)
            for each in segments(unit):
                texts = inline_text(each.source, breaks), inline_text(each.target, breaks)
                flaw = 'translate="no"' if inherited.get("translate") == "no" else _flaw(each)
                yield Unit(each.node.line, texts, direction, flaw)

    return directed_rows(read, reading)


def _flaw(segment: Segment) -> str | None:
    _, _, target, state, detail = segment
    if target is None or (state in _FINISHED and "rejected" not in detail):
        return None  # a fuzzy match that someone has since finished
    return next((f"the state {x:.40}" for x in (state, detail) if _UNFINISHED.search(x)), None)
