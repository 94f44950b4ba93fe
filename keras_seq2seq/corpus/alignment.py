"""Which plain text files belong together, and which of them holds the sources."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from keras_seq2seq.corpus.columns import USUAL_NAMES, chosen_columns, named_columns, usual_columns
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import named_language

_SIDES = {name for names in USUAL_NAMES for name in names}


class Named(NamedTuple):
    file: DataFile
    stem: str  # what it shares with its partners
    tag: str  # what sets it apart, such as its language


def aligned_groups(
    files: Sequence[DataFile],
    in_folders: Collection[DataFile],
    tables: Sequence[str],
    reading: Reading,
) -> list[list[DataFile]]:
    """Each group's sources, then its targets. Its names differ in one part, as train.en/.de do.

    Files that the user listed, and whose names show no such groups, are all one group.
    """
    groups, lone = _grouped(files, _by_known_part)
    if lone:
        groups, lone = _grouped(files, _by_last_part)
    if files and not in_folders and not tables:
        source_tags = {group[0].tag for group in groups}
        if len(groups) < 2 and lone and not any(each.tag in source_tags for each in lone):
            groups, lone = [[_by_last_part(file) for file in files]], []
    for each in lone:
        _refuse_lone(each.file, () if each.file in in_folders else tables, reading)
    if groups and not reading.columns and groups[0][0].file not in in_folders:
        reading = direction_as_listed(groups, reading)
    return [directed(group, group[0].file not in in_folders, reading) for group in groups]


def _grouped(
    files: Sequence[DataFile], split: Callable[[DataFile], Named]
) -> tuple[list[list[Named]], list[Named]]:
    by_stem: dict[str, list[Named]] = {}
    for each in map(split, files):
        by_stem.setdefault(each.stem, []).append(each)
    groups = list(by_stem.values())
    return [each for each in groups if len(each) > 1], [g[0] for g in groups if len(g) == 1]


def _by_known_part(file: DataFile) -> Named:
    """For src-train.txt and en/train.txt too."""
    path = file.unpacked_name
    name = f"{path.parent.name}/{path.name}"
    for part in reversed(list(re.finditer(r"[^./_-]+(?:[_-][A-Z]{2}\b)?", name))):
        if named_language(part[0]) or part[0].casefold() in _SIDES:
            stem = f"{path.parent.parent}/{name[: part.start()]}*{name[part.end() :]}"
            return Named(file, stem, part[0])
    return _by_last_part(file)


def _by_last_part(file: DataFile) -> Named:
    path = file.unpacked_name
    name = re.sub(r"(?i)\.(txt|tsv)$", "", path.name)
    split = re.fullmatch(r"(.*)\.(.+)", name) or re.fullmatch(r"(.*)[_-](.+)", name)
    stem, tag = split.groups() if split else ("", name)
    return Named(file, f"{path.parent}/{stem}", tag)


def _refuse_lone(file: DataFile, tables: Sequence[str], reading: Reading) -> None:
    delimiter = reading.delimiter or "\t"
    if not file.start(4096).strip():
        notify(f"{file.name} is empty.")
    elif tables:
        raise InputError(
            f"{tables[0]} holds pairs, as in a table, but the lines of {file.name} do not hold "
            f"{delimiter!r}. Give its --delimiter, or --format text for aligned files."
        )
    else:
        raise InputError(
            f"{file.name} is plain text, and has no partner as train.en has train.de. Name the "
            "files to read, sources first, or give its --delimiter."
        )


def direction_as_listed(groups: Sequence[Sequence[Named]], reading: Reading) -> Reading:
    """The first group gives the direction of all, if they have the same languages."""
    tags = [each.tag for each in groups[0]]
    same = all(sorted(each.tag for each in group) == sorted(tags) for group in groups)
    if len(groups) > 1 and same and len(set(tags)) == len(tags):
        return replace(reading, source=tags[0], targets=tuple(tags[1:]))
    return reading


def directed(group: Sequence[Named], listed: bool, reading: Reading) -> list[DataFile]:
    files, tags = [each.file for each in group], [each.tag for each in group]
    if listed and not reading.columns:
        return files
    name = " and ".join(file.name for file in files)
    usual = usual_columns(tags) or ((0, 1) if len(group) == 2 and reading.columns else None)
    known = all(
        named_columns(column, tags) if isinstance(column, str) else column <= len(group)
        for column in reading.columns
    )
    if not known or (usual is None and not (reading.source and reading.targets)):
        raise InputError(
            f"{name} are aligned files of {', '.join(tags)}. Give the direction with these names, "
            f"as in --source {tags[0]} --target {tags[1]}, or list the files alone, sources first."
        )
    return [files[i] for i in chosen_columns(name, tags, reading, usual)]
