"""Transcripts in the form in which speech recognition is scored.

The normalisers are those of Whisper's paper (Radford et al., 2022, appendix C). Both drop case,
punctuation and asides in brackets. The English one also spells numbers, titles, contractions and
British words in one way, and drops hesitations.
"""

import re
from collections.abc import Callable, Sequence

from keras_seq2seq.errors import explaining_missing
from keras_seq2seq.evaluation import tokenization
from keras_seq2seq.languages import same_language

ENGLISH, BASIC = "english", "basic"

# Frequent in English, and in few other languages.
_ENGLISH_WORD = re.compile(
    r"the|and|of|to|that|it|you|with|for|this|they|we|he|she|his|are|were|have|had|not|but|from|by"
    r"|which|what|there|their|would|be|been|at|or|my|your|can|its|yes|please|is|was|on|off|one|two"
    r"|three|four|five|seven|eight|nine|[a-z]{3,5}teen|(twen|thir|for|fif|six|seven|eigh|nine)ty"
)
_ENGLISH_SHARE = 0.2


def normalizer_name(references: Sequence[str], language: str | None = None) -> str:
    """Only the references decide, so that every system is scored alike."""
    if language:
        return ENGLISH if same_language(language, "en") else BASIC
    words = re.findall(r"[^\W\d]{2,}", " ".join(references).lower())
    english = sum(bool(_ENGLISH_WORD.fullmatch(word)) for word in words)
    return ENGLISH if english > _ENGLISH_SHARE * len(words) else BASIC


def normalizer(name: str) -> Callable[[str], list[str]]:
    """From a text to its words. In a script without spaces, each character is one."""
    with explaining_missing("Scoring transcripts"):
        from whisper_normalizer.basic import BasicTextNormalizer
        from whisper_normalizer.english import EnglishTextNormalizer

    # The paper's own drops marks, and with them the vowels of Indic scripts.
    plain = EnglishTextNormalizer() if name == ENGLISH else BasicTextNormalizer(preserve_marks=True)
    return lambda text: tokenization.words(plain(text.replace("’", "'")), tokenization.CHARACTERS)
