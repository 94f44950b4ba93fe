"""--source and --target for formats that have one source and one target: XLIFF and PO."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.reading import Column, Reading, Row, Rows, TranslatedRows
from keras_seq2seq.languages import base_language, matching_tags, normal_tag, split_locale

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
            source = source_side(languages, reading)
            if source is None:
                found = " to ".join(language or "unnamed" for language in languages)
                yield line, f"languages other than those of --source and --target: {found}"
            elif reading.sources_only:
                yield line, [texts[source]]
            else:
                directions.add((languages[source], languages[1 - source]))
                yield line, flaw or [texts[source], texts[1 - source]]

    return TranslatedRows(read, directions)


def locale_in_name(file: DataFile, reading: Reading) -> str:
    """Only a guess, as hr.po may be a department's, so it never overrules the flags."""
    wanted = chosen_languages(reading.columns)
    locale = split_locale(file.unpacked_name)[1].replace("_", "-")
    return locale if not wanted or any(matching_tags(each, [locale]) for each in wanted) else ""


def with_locale(source: str, target: str, locale: str) -> tuple[str, str]:
    """The declared languages. The locale in the file's name stands in for a missing target."""
    is_source = base_language(locale) == base_language(source or "en")
    target = "" if target == "LANGUAGE" else target  # as a template may have it
    return source[:40], target[:40] or ("" if is_source else locale)


def chosen_languages(columns: Iterable[Column | None]) -> list[str]:
    return [each for each in columns if isinstance(each, str) and each.casefold() not in _SIDES]


@lru_cache(maxsize=256)
def source_side(languages: tuple[str, str], reading: Reading) -> int | None:
    """0 to read a unit as it stands, 1 to turn it round, and None if neither was asked for."""
    for side in (0, 1):
        targets = (_fits(each, 1 - side, languages, reading) for each in reading.targets or [None])
        if _fits(reading.source, side, languages, reading) and any(targets):
            return side
    return None


def _fits(column: Column | None, side: int, languages: tuple[str, str], reading: Reading) -> bool:
    if column is None:
        return True
    if isinstance(column, int):
        return column == side + 1
    if column.casefold() in _SIDES:
        return _SIDES[column.casefold()] == side
    own, other = languages[side], languages[1 - side]
    if normal_tag(column) == normal_tag(other) != normal_tag(own):
        return False  # an exact tag wins, as between en and en-GB
    if own:
        return bool(matching_tags(column, [own]))
    if reading.source is not None and reading.targets:
        return True  # the other column settles the direction
    if side == 0 and other:
        return base_language(column) == "en"  # as gettext has it; else fr would fit de.po too
    return not matching_tags(column, [other])
