"""Making a sentence readable for a model, and finding the ends of it that a model need not see."""

import html.entities

from keras_seq2seq.text.characters import LETTER, WHITE, compiled, is_in
from keras_seq2seq.text.spans import SpanKind

INVISIBLE = "[\u00ad\u2060\ufeff]"  # a soft hyphen, or a mark against a line break
ZERO_WIDTH_SPACE = "[\u200b]"
# It goes only after one of these. In Thai, Tibetan, Burmese and Khmer, it parts the words.
SPACED_LETTER = f"[{LETTER}--[\u0f00-\u109f\u1780-\u17ff]]"
FOR_AN_APOSTROPHE = "[`´]"  # as people type one inside a word
SPELT_OUT = rf"[\p{{L}}'‘’{INVISIBLE}]"  # an entity for any other character stays a span
LONGEST_NUMBER = 7  # digits in an entity
WINDOWS_APOSTROPHE = 146  # browsers read &#146; as in Windows-1252
STOPS = "[.!?…。！？]"

NAMED_ENTITIES = {
    f"&{name}": character
    for name, character in html.entities.html5.items()
    if name.endswith(";") and is_in(SPELT_OUT, character)
}


def readable(text: str, kinds: bytes) -> tuple[str, bytes]:
    """Leaves the inside of other spans alone. `kinds` has the `SpanKind` of each character."""
    if not compiled(f"[&{INVISIBLE}{ZERO_WIDTH_SPACE}{FOR_AN_APOSTROPHE}]").search(text):
        return text, kinds
    characters, own = list(text), bytearray(kinds)
    for entity in reversed(list(compiled("&[^&;]*;").finditer(text))):
        if own[entity.start()] == SpanKind.ENTITY and (character := _character_of(entity[0])):
            characters[slice(*entity.span())], own[slice(*entity.span())] = character, b"\0"
    unseen = compiled(f"{INVISIBLE}|(?<={SPACED_LETTER}){ZERO_WIDTH_SPACE}")
    gone = {each.start() for each in unseen.finditer("".join(characters))}
    kept = [i for i, kind in enumerate(own) if kind or i not in gone]
    text, kinds = "".join(characters[i] for i in kept), bytes(own[i] for i in kept)
    inside_a_word = compiled(f"(?<={LETTER}){FOR_AN_APOSTROPHE}(?={LETTER})")
    return inside_a_word.sub(lambda x: x[0] if kinds[x.start()] else "'", text), kinds


def _character_of(entity: str) -> str | None:
    if entity[1] != "#":
        return NAMED_ENTITIES.get(entity)
    digits, base = (entity[3:-1], 16) if entity[2] in "xX" else (entity[2:-1], 10)
    code = int(digits, base) if len(digits) <= LONGEST_NUMBER else 0
    character = chr(code) if code < 0x110000 else ""
    character = "’" if code == WINDOWS_APOSTROPHE else character
    return character if is_in(SPELT_OUT, character) else None


def core_of(text: str, kinds: bytes) -> tuple[int, int]:
    """The range that is left without the tags round the sentence, and the emoji at its ends.

    A tag whose partner stands inside the sentence stays, so that the model moves both.
    """

    def is_outer(place: int, *tags: SpanKind) -> bool:
        return kinds[place] in (SpanKind.EMOJI, *tags) or is_in(WHITE, text[place])

    start, end = 0, len(text)
    while start < end and is_outer(start, SpanKind.OPENING_TAG):
        start += 1
    while start < end and is_outer(end - 1, SpanKind.OPENING_TAG, SpanKind.CLOSING_TAG):
        end -= 1
    if not any(kinds):
        return start, end
    tags = [i for i, x in enumerate(kinds) if x in (SpanKind.OPENING_TAG, SpanKind.CLOSING_TAG)]
    inner = [kinds[i] for i in tags if start <= i < end]
    if inner and inner[-1] == SpanKind.OPENING_TAG and not is_in(STOPS, text[end - 1]):
        end = max(end, tags[-1] + 1)
    return min(start, tags[0]) if inner and inner[0] == SpanKind.CLOSING_TAG else start, end
