"""Which of a project's catalogues, one for each locale, serve the chosen languages."""

from collections.abc import Collection, Sequence

from keras_seq2seq.corpus.alignment import Named, directed, direction_as_listed
from keras_seq2seq.corpus.columns import named_columns
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import format_of
from keras_seq2seq.corpus.formats.bilingual import chosen_languages, locale_in_name, source_side
from keras_seq2seq.corpus.formats.messages import holds_messages
from keras_seq2seq.corpus.formats.po import declared_languages
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import base_language, split_locale

CATALOGUE_SUFFIXES = (".json", ".arb")


def catalogue_groups(
    files: Sequence[DataFile], in_folders: Collection[DataFile], reading: Reading
) -> tuple[list[list[DataFile]], list[DataFile]]:
    """Of JSON files: each group's sources, then its targets; and those that are not needed.

    The files of a group have the same name but for its locale. The rest hold records.
    """
    wanted = chosen_languages(reading.columns)
    by_stem: dict[str, list[Named]] = {}
    for file in files:
        stem, locale = split_locale(file.unpacked_name, wanted)
        by_stem.setdefault(stem, []).append(Named(file, stem, locale))

    def has_wanted(group: Sequence[Named]) -> bool:
        return all(named_columns(each, [named.tag for named in group]) for each in wanted)

    def are_catalogues(group: Sequence[Named]) -> bool:
        asked = bool(wanted) and has_wanted(group)
        return any(holds_messages(each.file, reading, asked) for each in group)

    groups = [g for g in by_stem.values() if len(g) > 1 and g[0].tag and are_catalogues(g)]
    if not groups:
        return [], []

    grouped = {each.file for group in groups for each in group}
    lone = {file for file in files if file not in grouped and holds_messages(file, reading)}
    if not reading.columns and groups[0][0].file not in in_folders:
        reading = direction_as_listed(groups, reading)
    whole = list(filter(has_wanted, groups))
    chosen = [directed(g, g[0].file not in in_folders, reading) for g in whole or groups]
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
