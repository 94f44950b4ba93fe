"""XLIFF 1.x, where a unit is a pair, and 2.x, where each of a unit's segments is."""

import re
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.bilingual import Unit, directed_rows, locale_in_name, with_locale
from keras_seq2seq.corpus.formats.inline_codes import inline_text, is_break
from keras_seq2seq.corpus.formats.markup import elements, xml_text
from keras_seq2seq.corpus.reading import Reading, Rows

_UNFINISHED = re.compile(r"^(new|initial)$|^needs-|rejected|fuzzy")
_TAGS = {"trans-unit", "segment", "originalData"}
_FINISHED = ("translated", "reviewed", "signed-off", "final")


def rows(file: DataFile, reading: Reading) -> Rows:
    text = xml_text(file, reading)
    locale = locale_in_name(file, reading)

    def read() -> Iterator[Unit]:
        break_ids = set()
        for line, unit, inherited in elements(file.name, text.blocks(), _TAGS, "xliff"):
            if unit.tag == "originalData":  # what the codes in the next segments stand for
                break_ids = {data.get("id", "") for data in unit if is_break(data.text)}
                continue
            if inherited.get("restype") == "x-gettext-domain-header":
                continue
            source, target = unit.find("source"), unit.find("target")
            languages = with_locale(
                inherited.get("source-language") or inherited.get("srcLang", ""),
                inherited.get("target-language") or inherited.get("trgLang", ""),
                locale,
            )
            texts = inline_text(source, break_ids), inline_text(target, break_ids)
            yield Unit(line, texts, languages, _flaw(unit, target, inherited))

    return directed_rows(read, reading)


def _flaw(unit: Element, target: Element | None, inherited: Mapping[str, str]) -> str | None:
    if inherited.get("translate") == "no":
        return 'translate="no"'
    if target is None:
        return None
    state = target.get("state") or unit.get("state", "")
    detail = target.get("state-qualifier") or unit.get("subState", "")
    if state in _FINISHED and "rejected" not in detail:
        return None  # a fuzzy match that someone has since finished
    for value in (state, detail):
        if _UNFINISHED.search(value):
            return f"the state {value:.40}"
    return None
