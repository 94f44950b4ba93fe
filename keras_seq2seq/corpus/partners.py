"""Which files belong together, and which holds the sources: aligned text, and a project's
catalogues, of which there is one for each locale.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from keras_seq2seq.corpus.columns import USUAL_NAMES, chosen_columns, named_columns, usual_columns
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import format_of
from keras_seq2seq.corpus.formats.bilingual import chosen_languages, locale_in_name, source_side
from keras_seq2seq.corpus.formats.jsonl import holds_messages
from keras_seq2seq.corpus.formats.po import declared_languages
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import base_language, named_language, split_locale

_SIDES = {name for names in USUAL_NAMES for name in names}
CATALOGUE_SUFFIXES = (".json", ".arb")


class _Named(NamedTuple):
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
    reading = _direction_as_listed(groups, in_folders, reading)
    return [_directed(group, group[0].file not in in_folders, reading) for group in groups]


def named_partners(files: Sequence[DataFile]) -> list[list[DataFile]]:
    """The groups whose names differ in a language or a side, and so cannot be mere parts."""
    groups, _ = _grouped(files, _by_known_part)
    return [
        [each.file for each in group]
        for group in groups
        if len({each.tag for each in group}) > 1 and all(_is_known(each.tag) for each in group)
    ]


def _is_known(tag: str) -> bool:
    return bool(named_language(tag)) or tag.casefold() in _SIDES


def _grouped(
    files: Sequence[DataFile], split: Callable[[DataFile], _Named]
) -> tuple[list[list[_Named]], list[_Named]]:
    by_stem: dict[str, list[_Named]] = {}
    for each in map(split, files):
        by_stem.setdefault(each.stem, []).append(each)
    groups = list(by_stem.values())
    return [each for each in groups if len(each) > 1], [g[0] for g in groups if len(g) == 1]


def _by_known_part(file: DataFile) -> _Named:
    """For src-train.txt and en/train.txt too."""
    path = file.unpacked_name
    name = f"{path.parent.name}/{path.name}"
    for part in reversed(list(re.finditer(r"[^./_-]+(?:[_-][A-Z]{2}\b)?", name))):
        if _is_known(part[0]):
            stem = f"{path.parent.parent}/{name[: part.start()]}*{name[part.end() :]}"
            return _Named(file, stem, part[0])
    return _by_last_part(file)


def _by_last_part(file: DataFile) -> _Named:
    path = file.unpacked_name
    name = re.sub(r"(?i)\.(txt|tsv)$", "", path.name)
    split = re.fullmatch(r"(.*)\.(.+)", name) or re.fullmatch(r"(.*)[_-](.+)", name)
    stem, tag = split.groups() if split else ("", name)
    return _Named(file, f"{path.parent}/{stem}", tag)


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


def _direction_as_listed(
    groups: Sequence[Sequence[_Named]], in_folders: Collection[DataFile], reading: Reading
) -> Reading:
    """The first group gives the direction of all, if they have the same languages."""
    if len(groups) < 2 or reading.columns or groups[0][0].file in in_folders:
        return reading
    tags = [each.tag for each in groups[0]]
    same = all(sorted(each.tag for each in group) == sorted(tags) for group in groups)
    if same and len(set(tags)) == len(tags):
        return replace(reading, source=tags[0], targets=tuple(tags[1:]))
    return reading


def _directed(group: Sequence[_Named], listed: bool, reading: Reading) -> list[DataFile]:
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


def catalogue_groups(
    files: Sequence[DataFile], in_folders: Collection[DataFile], reading: Reading
) -> tuple[list[list[DataFile]], list[DataFile]]:
    """Of JSON files: each group's sources, then its targets; and those that are not needed.

    The files of a group have the same name but for its locale. The rest hold records.
    """
    wanted = chosen_languages(reading.columns)
    groups, _ = _grouped(
        files, lambda file: _Named(file, *split_locale(file.unpacked_name, wanted))
    )

    def has_wanted(group: Sequence[_Named]) -> bool:
        return all(named_columns(each, [named.tag for named in group]) for each in wanted)

    def are_catalogues(group: Sequence[_Named]) -> bool:
        asked = bool(wanted) and has_wanted(group)
        return any(holds_messages(each.file, reading, asked) for each in group)

    groups = [g for g in groups if g[0].tag and are_catalogues(g)]
    if not groups:
        return [], []

    grouped = {each.file for group in groups for each in group}
    lone = {file for file in files if file not in grouped and holds_messages(file, reading)}
    reading = _direction_as_listed(groups, in_folders, reading)
    whole = list(filter(has_wanted, groups))
    chosen = [_directed(g, g[0].file not in in_folders, reading) for g in whole or groups]
    unneeded = (grouped | lone).difference(*chosen)
    return chosen, [file for file in files if file in unneeded]


def other_locales(files: Sequence[DataFile], reading: Reading) -> list[DataFile]:
    """The PO and XLIFF files to pass over. Only headers are read, so faults block nothing."""
    if not chosen_languages(reading.columns):
        return []
    formats = {file: format_of(file, reading) for file in files}
    languages = {file: declared_languages(file, reading) for file in files if formats[file] == "po"}
    named = [file for file in languages if languages[file][1]]
    unsure = {file for file in files if formats[file] in ("po", "xliff")}.difference(named)
    by_name = [file for file in _beside_a_wanted_one(files, reading) if file in unsure]
    sides = {file: source_side(languages[file], reading) for file in named}
    needed = [file for file in named if sides[file] is not None]

    guessed = {sides[file]: file for file in needed if not languages[file][0]}
    if guessed:
        side = _msgid_side(guessed, reading)
        needed = [file for file in needed if languages[file][0] or sides[file] == side]

    return by_name + (sorted(set(named) - set(needed), key=lambda f: f.name) if needed else [])


def _beside_a_wanted_one(files: Sequence[DataFile], reading: Reading) -> list[DataFile]:
    """Such as fr.po beside de.po, if German is wanted. An en.po says nothing about the others."""
    names = {file: split_locale(file.unpacked_name) for file in files}
    fits = {file for file in files if locale_in_name(file, reading)}
    stems = {names[file][0] for file in fits if base_language(names[file][1]) != "en"}
    return [file for file in files if names[file][0] in stems and file not in fits]


def _msgid_side(files: dict[int | None, DataFile], reading: Reading) -> int | None:
    """0 if the msgids are the sources, and 1 if the targets. `files` holds one that fits each.

    They are in the same language in all of a project's files, and gettext expects English.
    """
    chosen = chosen_languages([reading.source]), chosen_languages(reading.targets)
    english = [side for side in (0, 1) if set(map(base_language, chosen[side])) == {"en"}]
    if len(files) > 1 and not english:
        raise InputError(
            f"{files[1].name} and {files[0].name} both translate from the language of their "
            "msgids, and two PO files are not joined. Give that language, usually en, as "
            "--source or --target."
        )
    side = english[0] if len(files) > 1 else next(iter(files))
    if side is not None and chosen[side] and side not in english:
        notify(
            f"{files[side].name} does not name the language of its msgids, which is usually "
            f"English. Took it for {chosen[side][0]}; `inspect` shows whether that is right."
        )
    return side
