"""Which plain text files belong together, and which of them holds the sources."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from keras_seq2seq.data.columns import chosen_columns, named_columns
from keras_seq2seq.data.files import DataFile
from keras_seq2seq.data.reading import Reading
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.text.pairs import usual_columns

Group = list[DataFile]  # the sources, then the targets


def aligned_groups(
    files: Sequence[DataFile],
    in_folders: Collection[DataFile],
    tables: Sequence[str],
    reading: Reading,
) -> list[Group]:
    """Files go together if their names differ only in a last part, as train.en and train.de do.

    Files that the user listed, and whose names show no such sets, are all one group.
    """
    by_stem: dict[str, Group] = {}
    for file in files:
        by_stem.setdefault(_stem_and_tag(file)[0], []).append(file)
    groups = [group for group in by_stem.values() if len(group) > 1]
    lone = [group[0] for group in by_stem.values() if len(group) == 1]
    tag_sets = {frozenset(map(_tag, group)) for group in groups}
    if files and not in_folders and not tables:
        lacks_partner = any(_tag(file) in tags for file in lone for tags in tag_sets)
        if len(groups) < 2 and not lacks_partner:
            groups, lone = [list(files)], []
        elif len(groups) > 1 and all(_tag(file).isdecimal() for g in groups for file in g):
            groups = _by_tag(files)  # shards, as in en.0 en.1 de.0 de.1
    for file in lone:
        _refuse_lone(file, None if file in in_folders else tables, reading)

    if groups and not reading.columns and groups[0][0] not in in_folders:
        reading = _direction_as_listed(groups, reading)
    return [_directed(group, group[0] not in in_folders, reading) for group in groups]


def _stem_and_tag(file: DataFile) -> tuple[str, str]:
    path = file.unpacked_name
    name = re.sub(r"(?i)\.(txt|tsv)$", "", path.name)
    split = re.fullmatch(r"(.*)\.(.+)", name) or re.fullmatch(r"(.*)[_-](.+)", name)
    stem, tag = split.groups() if split else ("", name)
    return f"{path.parent}/{stem}", tag


def _tag(file: DataFile) -> str:
    return _stem_and_tag(file)[1]


def _by_tag(files: Sequence[DataFile]) -> list[Group]:
    groups: dict[str, Group] = {}
    for file in files:
        groups.setdefault(_tag(file), []).append(file)
    return list(groups.values())


def _refuse_lone(file: DataFile, tables: Sequence[str] | None, reading: Reading) -> None:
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


def _direction_as_listed(groups: Sequence[Group], reading: Reading) -> Reading:
    """The first set gives the direction of all, if they have the same languages."""
    tags = [_tag(file) for file in groups[0]]
    same = all(sorted(map(_tag, group)) == sorted(tags) for group in groups)
    if len(groups) > 1 and same and len(set(tags)) == len(tags):
        return replace(reading, source=tags[0], targets=tuple(tags[1:]))
    return reading


def _directed(group: Group, listed: bool, reading: Reading) -> Group:
    if listed and not reading.columns:
        return group
    tags = [_tag(file) for file in group]
    name = " and ".join(file.name for file in group)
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
    return [group[i] for i in chosen_columns(name, tags, reading, usual)]
