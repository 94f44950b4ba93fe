"""Which named columns hold the source and the targets."""

import re
from collections.abc import Sequence

from keras_seq2seq.corpus.column_names import plain_name
from keras_seq2seq.corpus.reading import Column, Reading
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import matching_tags, named_language

_NUMBER = re.compile(r"(?i)[-+−]?(\d++([.,]\d*+)?|\.\d++)(e[-+]?\d++)? ?%?")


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
