"""Which JSON files are catalogues of the same messages, and which of them holds the sources."""

from collections.abc import Collection, Sequence

from keras_seq2seq.corpus.alignment import Named, directed, direction_as_listed
from keras_seq2seq.corpus.columns import named_columns
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.bilingual import chosen_languages
from keras_seq2seq.corpus.formats.messages import holds_messages
from keras_seq2seq.corpus.languages import split_locale
from keras_seq2seq.corpus.reading import Reading

CATALOGUE_SUFFIXES = (".json", ".arb")


def catalogue_groups(
    files: Sequence[DataFile], in_folders: Collection[DataFile], reading: Reading
) -> tuple[list[list[DataFile]], list[DataFile]]:
    """Each group's sources, then its targets; and the catalogues that are not needed.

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
