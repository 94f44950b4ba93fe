"""Which of a project's PO files, one for each locale, serve the languages that were asked for."""

from collections.abc import Sequence

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.bilingual import chosen_languages, source_side
from keras_seq2seq.corpus.formats.po import declared_languages
from keras_seq2seq.corpus.languages import base_language, matching_tags
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.errors import InputError, notify


def other_locales(files: Sequence[DataFile], reading: Reading) -> list[DataFile]:
    """The files to pass over. Only their headers are read, so their faults block nothing."""
    wanted = chosen_languages(reading.columns)
    if not wanted:
        return []
    languages = {file: declared_languages(file) for file in files}
    named = [file for file in files if languages[file][1]]
    sides = {file: source_side(languages[file], reading) for file in named}
    needed = [file for file in named if sides[file] is not None]

    guessed = {sides[file]: file for file in needed if not languages[file][0]}
    if guessed:
        side = _msgid_side(guessed, reading)
        needed = [file for file in needed if languages[file][0] or sides[file] == side]

    tags = {languages[file][1] for file in needed}
    matches = {tag for each in wanted for tag in _loosely_matching(each, tags)}
    closest = {tag for each in wanted for tag in matching_tags(each, tags)}
    kept = {file for file in needed if languages[file][1] not in matches - closest}
    return [file for file in named if file not in kept] if kept else []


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


def _loosely_matching(wanted: str, tags: set[str]) -> list[str]:
    return [tag for tag in tags if matching_tags(wanted, [tag])]
