"""What the metrics count as a word, since many scripts put no space between words."""

from collections.abc import Sequence

from keras_seq2seq.text.characters import compiled

_HAN = r"\p{Script=Han}"
# Line-breaking class SA holds Thai, Lao, Khmer, Burmese and the Tai scripts.
_UNSPACED = (
    rf"[{_HAN}\p{{Script=Hiragana}}\p{{Script=Katakana}}\p{{Script=Yi}}\p{{Line_Break=SA}}"
    r"\p{Script=Javanese}\p{Script=Balinese}]"
)
_TSHEG = "[\u0f0b\u0f0c]"  # the dot between Tibetan syllables
# Korean has spaces, but its words carry their particles, so four in a row seldom match.
_BY_CHARACTER = rf"[{_UNSPACED}\p{{Script=Tibetan}}\p{{Script=Hangul}}]"

MIXED = "13a+char"  # not one of sacreBLEU's: 13a, after `spaced_characters`
SPACES, CHARACTERS = "space", "space+char"

_FEW = 0.2  # a smaller share of the tokens is a few names or quotations
_LONGEST_MEAN_WORD = 5  # in characters with their marks


def bleu_tokenizer(references: Sequence[str]) -> str:
    """The name of the one that suits the references' scripts."""
    text = "\n".join(references)
    characters = _count(rf"[{_BY_CHARACTER}&&[\p{{L}}\p{{M}}]]", text)
    other_letter = rf"[[\p{{L}}\p{{M}}]--{_BY_CHARACTER}]"
    if characters <= _FEW * (characters + _count(f"{other_letter}+", text)):
        return "13a"
    if _count(_HAN, text) > (1 - _FEW) * characters:
        return "zh"
    return "char" if characters > 2 * _count(other_letter, text) else MIXED


def spaced_characters(text: str) -> str:
    """Sets apart each character of the scripts for which BLEU counts characters."""
    return compiled(_BY_CHARACTER).sub(r" \g<0> ", text)


def word_tokenizer(references: Sequence[str]) -> str:
    """SPACES if they part the references' words, as in a corpus that was segmented."""
    text = "\n".join(references)
    characters = _count(rf"[{_UNSPACED}&&\p{{L}}]|{_TSHEG}", text)
    gaps = _count(rf"(?<={_UNSPACED}|{_TSHEG}) +(?={_UNSPACED}|\p{{Script=Tibetan}})", text)
    return CHARACTERS if characters > _LONGEST_MEAN_WORD * gaps else SPACES


def words(text: str, tokenizer: str) -> list[str]:
    """With CHARACTERS, each character of an unspaced script is one, together with its marks."""
    if tokenizer == CHARACTERS:
        text = compiled(rf"{_UNSPACED}\p{{M}}*").sub(r" \g<0> ", text)
        text = compiled(f"{_TSHEG}|\u200b").sub(" ", text)
    return text.split()


def joined(words: Sequence[str]) -> str:
    """With no space beside a character of an unspaced script."""
    return compiled(rf"(?<={_UNSPACED}\p{{M}}*) | (?={_UNSPACED})").sub("", " ".join(words))


def _count(pattern: str, text: str) -> int:
    return sum(1 for _ in compiled(pattern).finditer(text))
