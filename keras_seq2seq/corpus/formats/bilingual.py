"""--source and --target for formats that have one source and one target: XLIFF and PO."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from keras_seq2seq.corpus.languages import base_language, matching_tags
from keras_seq2seq.corpus.reading import Column, Reading, Row, Rows, TranslatedRows

_SIDES = {"source": 0, "msgid": 0, "target": 1, "msgstr": 1}


class Unit(NamedTuple):
    line: int
    texts: tuple[str, str]  # the file's source and its translation
    languages: tuple[str, str]  # "" where the file names none
    flaw: str | None  # what makes the translation unfit to learn from


def directed_rows(units: Callable[[], Iterator[Unit]], reading: Reading) -> Rows:
    directions = set()

    def read() -> Iterator[Row]:
        for line, texts, languages, flaw in units():
            source = _source_side(languages, reading)
            if source is None:
                found = " to ".join(language or "unnamed" for language in languages)
                yield line, f"languages other than those of --source and --target: {found}"
            elif reading.sources_only:
                yield line, [texts[source]]
            else:
                directions.add((languages[source], languages[1 - source]))
                yield line, flaw or [texts[source], texts[1 - source]]

    return TranslatedRows(read, directions)


@lru_cache(maxsize=256)
def _source_side(languages: tuple[str, str], reading: Reading) -> int | None:
    for side in (0, 1):
        asked = [(reading.source, side), *((target, 1 - side) for target in reading.targets)]
        if all(_fits(column, its_side, languages, reading) for column, its_side in asked):
            return side
    return None


def _fits(column: Column | None, side: int, languages: tuple[str, str], reading: Reading) -> bool:
    if column is None:
        return True
    if isinstance(column, int):
        return column == side + 1
    if column.casefold() in _SIDES:
        return _SIDES[column.casefold()] == side
    if languages[side]:
        return bool(matching_tags(column, [languages[side]]))
    if side == 0 and languages[1] and len(reading.columns) == 1:
        return base_language(column) == "en"  # as gettext has it; else fr would fit de.po too
    return not matching_tags(column, [languages[1 - side]])
