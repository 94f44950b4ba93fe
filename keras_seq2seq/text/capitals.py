"""Sentences in capitals, which a model can read in small letters and then answer in capitals.

A vocabulary of ordinary text spells capitals letter by letter. To a model they are another
language, which takes several times the tokens.
"""

from keras_seq2seq.text.characters import compiled

CAPITAL = r"\p{Lu}"
OTHER_LETTER = r"[\p{L}--[\p{Lu}\p{Lm}ßºª]]"  # those that people keep among capitals do not count
FEWEST_CAPITALS = 2
MORE_FOR_EACH_OTHER = 4  # headlines keep some small letters, as in 5 km and McDONALD


def in_capitals(text: str) -> bool:
    capitals, others = (len(compiled(each).findall(text)) for each in (CAPITAL, OTHER_LETTER))
    return capitals >= FEWEST_CAPITALS + MORE_FOR_EACH_OTHER * others


def in_small_letters(text: str, spared: bytes | bytearray = b"") -> str:
    """One character for one, so that positions stay. One whose mark is not 0 is `spared`."""
    small = text.replace("İ", "i").lower()
    if not any(spared):
        return small
    return "".join(own if mark else new for own, new, mark in zip(text, small, spared, strict=True))


def into_capitals(text: str, spared: bytes | bytearray) -> str:
    return "".join(own if mark else own.upper() for own, mark in zip(text, spared, strict=True))
