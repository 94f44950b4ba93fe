"""--source and --target for formats that have one source and one target: XLIFF and PO."""

from collections.abc import Sequence

from keras_seq2seq.data.languages import matching_tags
from keras_seq2seq.data.reading import Column, Reading


def directed(
    texts: Sequence[str], languages: tuple[str, str], reading: Reading, flaw: str | None = None
) -> Sequence[str] | str:
    """The texts in the direction asked for, or the cause for skipping them.

    Args:
        texts: The file's source and its translation.
        languages: Their tags, or "" where the file gives none.
        reading: The user's choices.
        flaw: What makes the translation unfit to learn from.
    """
    for order in ((0, 1), (1, 0)):
        asked = [(reading.source, order[0]), *((target, order[1]) for target in reading.targets)]
        if all(_fits(column, side, languages) for column, side in asked):
            if reading.sources_only:
                return [texts[order[0]]]
            return flaw or [texts[side] for side in order]
    found = " to ".join(language or "an unnamed language" for language in languages)
    return f"languages other than --source and --target name: {found}"


def _fits(column: Column | None, side: int, languages: tuple[str, str]) -> bool:
    if column is None:
        return True
    if isinstance(column, int):
        return column == side + 1
    for names in (("source", "target"), ("msgid", "msgstr")):
        if column.casefold() in names:
            return column.casefold() == names[side]
    if languages[side]:
        return bool(matching_tags(column, [languages[side]]))
    return not matching_tags(column, [languages[1 - side]])
