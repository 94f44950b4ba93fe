"""Which columns hold the source and the targets, by the names in a header or a record's keys."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from keras_seq2seq.corpus.reading import Column, Reading
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import matching_tags, named_language, same_language

USUAL_NAMES = (
    ("source", "target"),
    ("src", "tgt"),
    ("src", "trg"),
    ("input", "output"),
    ("input", "target"),
    ("source", "translation"),
    ("original", "translation"),
    ("term", "translation"),
    ("text", "translation"),
    ("text", "summary"),
    ("question", "answer"),
    ("prompt", "completion"),
    ("prompt", "response"),
    *product(
        ("word", "spelling", "orthography"), ("pronunciation", "phonemes", "ipa", "transcription")
    ),
)
_NAME_ENDING = re.compile(r"(?<=\w)([ _-]?(text|sentence|segment|string|term)| ?\([^()]*\))$")
_NUMBER = re.compile(r"(?i)[-+−]?(\d++([.,]\d*+)?|\.\d++)(e[-+]?\d++)? ?%?")


def flattened(row: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Turns {"translation": {"en": x}} into {"translation.en": x}."""
    fields = {}
    for key, value in row.items():
        if isinstance(value, dict):
            fields.update(flattened(value, f"{prefix}{key}."))
        else:
            fields[f"{prefix}{key}"] = value
    return fields


def plain_name(name: str) -> str:
    """Turns "Source Text", "source_text" and "Source (en)" into "source"."""
    return _NAME_ENDING.sub("", name.strip().casefold())


def usual_columns(names: Sequence[str]) -> tuple[int, int] | None:
    """Where the source and the target are, if their names say so."""
    exact = [name.strip().casefold() for name in names]
    for forms in (exact, [plain_name(name) for name in names]):
        for source, target in USUAL_NAMES:
            if forms.count(source) == forms.count(target) == 1:
                return forms.index(source), forms.index(target)
    return None


def usual_keys(keys: Sequence[str]) -> tuple[int, int] | None:
    """Likewise for the keys of a flattened row."""
    return usual_columns(keys) or usual_columns([key.rpartition(".")[2] for key in keys])


def are_two_columns(keys: Sequence[str]) -> bool:
    """Nested languages are often stored alphabetically, so their order is no direction."""
    return len(keys) == 2 and not any("." in key for key in keys)


def language_columns(names: Sequence[str]) -> list[int]:
    languages = {i: code for i, name in enumerate(names) if (code := named_language(name))}
    return list(languages) if len(set(languages.values())) > 1 else []


def source_column(names: Sequence[str]) -> list[int]:
    return [i for i, name in enumerate(names) if plain_name(name) in dict(USUAL_NAMES)][:1]


def named_columns(wanted: str, names: Sequence[str]) -> list[int]:
    """The columns that match `wanted` most closely. "en" finds "translation.en" and "English"."""
    lasts = [name.rpartition(".")[2] for name in names]
    folded, tags = wanted.strip().casefold(), set(matching_tags(wanted, lasts))
    language = named_language(wanted) if folded.isalpha() else None
    for matches in (
        [name == wanted for name in names],
        [name.strip().casefold() == folded for name in names],
        [last.strip().casefold() == folded for last in lasts],
        [plain_name(name) == folded for name in names],
        [last in tags and bool(named_language(last)) for last in lasts],
        [bool(language) and named_language(last) == language for last in lasts],
    ):
        if any(matches):
            return [i for i, match in enumerate(matches) if match]
    return []


def chosen_columns(
    name: str, names: Sequence[str], reading: Reading, usual: Sequence[int] | None
) -> list[int]:
    """The indices of the source and the targets. `usual` stands in for those not chosen."""
    source = [] if reading.source is None else [column_index(name, reading.source, names)]
    targets = [column_index(name, column, names) for column in reading.targets]
    if not source or not (targets or reading.sources_only):
        rest = [i for i in usual or () if i not in source + targets]
        if usual is None or not rest:
            raise unclear_columns(name, names, reading)
        if any(isinstance(column, str) for column in reading.columns) and len(rest) == 1:
            usual = rest * 2  # of two known columns, the one that was not named
        source, targets = source or [usual[0]], targets or [usual[-1]]
    if reading.sources_only:
        return source
    if source[0] in targets:
        raise InputError(
            f"{name}: column {source[0] + 1} would be both the source and the target. "
            "Give both --source and --target."
        )
    return source + targets


def source_to_translate(
    name: str, names: Sequence[str], reading: Reading, direction: tuple[str, str]
) -> int | None:
    """`direction` has the languages from and into which it is translated, where they are known."""
    if reading.source is not None:
        return column_index(name, reading.source, names)
    if found := usual_columns(names) or source_column(names):
        return found[0]
    wanted = [each for each in reading.targets if isinstance(each, str)] or [direction[1]]
    languages = {i: code for i, each in enumerate(names) if (code := named_language(each))}
    others = [i for i, code in languages.items() if not same_language(code, wanted[0])]
    if len(others) > (1 if wanted[0] or direction[0] else 2):
        others = [i for i in others if same_language(languages[i], direction[0] or "en")]
        if len(others) != 1:
            raise unclear_columns(name, names, reading)
    return others[0] if others else None


def target_to_fill(
    name: str, names: Sequence[str], source: int | None, reading: Reading, language: str
) -> int | None:
    """None asks for a new column, if the source is known."""
    for wanted in reading.targets:
        exists = isinstance(wanted, int) or named_columns(wanted, names)
        return column_index(name, wanted, names) if exists else None
    others = {i: each for i, each in enumerate(names) if i != source}
    if (usual := usual_columns(names)) and usual[1] != source:
        return usual[1]
    found = [i for i, each in others.items() if plain_name(each) in ("target", "translation")]
    if language:
        found = (
            named_columns(language, names) or named_columns(language.split("-")[0], names) or found
        )
    else:
        found = found or [i for i, each in others.items() if named_language(each)]
    if len(found) > 1:
        raise unclear_columns(name, names, reading)
    return found[0] if found else None


def check_not_numbers(
    name: str, rows: Sequence[Sequence[str]], columns: Sequence[int], reading: Reading
) -> None:
    """Among three or more unnamed columns, one of row numbers or scores is no source by default."""
    wide = [cells for cells in rows if sum(map(bool, cells)) > 2 and len(cells) > max(columns)]
    chosen = reading.source is not None, bool(reading.targets)
    for side, column in enumerate(columns[:2]):
        texts = [cells[column].strip() for cells in wide]
        numbers = [text for text in texts if _NUMBER.fullmatch(text)]
        if chosen[side] or len(numbers) < max(2, 0.9 * (len(rows) - 1)):  # one may be a header
            continue
        whole = all(map(str.isdecimal, numbers))
        if side == 0:
            found = "numbers its rows" if whole else f"has scores in column {column + 1}"
            raise unclear_columns(f"{name} {found}, and", rows[0], reading)
        if not whole:  # a number may well be a target
            notify(f"{name}: took the numbers in column {column + 1} as the targets. See --target.")


def unclear_columns(name: str, names: Sequence[str], reading: Reading) -> InputError:
    flags = "--source" if reading.sources_only else "--source and --target"
    return InputError(f"{name} has {_listed(names)}. Say which to read with {flags}.")


def column_index(name: str, column: Column, names: Sequence[str]) -> int:
    if isinstance(column, int):
        return column - 1
    found = named_columns(column, names)
    if not found:
        raise InputError(
            f"{name} has no column named {column!r}. It has {_listed(names)}. "
            "--source and --target pick columns; give files as DATA."
        )
    if len(found) > 1:
        numbers = " and ".join(f"{i + 1} ({names[i]})" for i in found)
        raise InputError(
            f"{name}: {column!r} could be columns {numbers}. Give --source and --target as numbers."
        )
    return found[0]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:30]) or "no named columns"
