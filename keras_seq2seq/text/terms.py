"""What must appear in an output: a glossary's terms, and spans that are kept verbatim.

Like the rules for sentences, these patterns mean the same in Python, RE2 and JavaScript.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from keras_seq2seq.errors import InputError
from keras_seq2seq.text.sentences import WHITE, Rules, apply_rules
from keras_seq2seq.text.tokenizer import Tokenizer

_EMOJI = "\u231a-\u23ff\u25aa-\u27bf\u2b05-\u2b55\U0001f000-\U0001faff"
_URL = "A-Za-z0-9À-ÖØ-ӿ/#=&%_~+@$*\\-"
_BRACKETED = f"\\([{_URL}.:;,?!]*\\)"
PROTECTED = "|".join(
    [
        "\\{\\{[^{}\n]{0,60}\\}\\}",
        "\\$?\\{[^{}\n]{0,60}\\}",
        "%(?:[0-9]+\\$|\\(\\w+\\))?[-+#]?[0-9]*(?:\\.[0-9]+)?[lz]{0,2}(?:[cdefgisuxX]\\b|@)",
        "%[1-9]\\b",
        f"https?://(?:[.:;,?!]*(?:[{_URL}]|{_BRACKETED}))+",
        "[0-9#*]\ufe0f\u20e3",
        f"[{_EMOJI}][{_EMOJI}\u200d\ufe0f]*",
    ]
)
_PROTECTED = re.compile(PROTECTED, re.ASCII)  # as \w and \b are elsewhere

# Punctuation, and each character of a script without spaces, is a word of its own.
_ALONE = (
    "!-/:-@\\[-`{-~¡-¿\u0e00-\u0eff\u2010-\u2bff\u3001-\u9fff\uf900-\ufaff\uff00-\uffef"
    "\U0001f000-\U0003ffff"
)
WORD_RULES: Rules = ((f"([{_ALONE}])", " \\1 "), (f"{WHITE}+", " "), ("^ | $", ""))


def words_of(text: str) -> list[str]:
    return apply_rules(WORD_RULES, text.lower()).split(" ")


def term_ids(term: str, tokenizer: Tokenizer) -> tuple[int, ...]:
    """The target ids of a term that starts a word."""
    side = tokenizer._target
    vocabulary, term = side.vocabulary, term.strip()
    ids = side.encode_bare(vocabulary.word_start + term) if term else []
    if re.match("[\u0e00-\u0eff\u3001-\u9fff]", term):  # no space belongs before it
        before, both = side.encode_bare("0"), side.encode_bare("0" + term)
        ids = both[len(before) :] if both[: len(before)] == before and both != before else ids
    if not ids or vocabulary.unknown_id in ids:
        raise InputError(
            f"The target vocabulary cannot spell {term!r:.80}, so it cannot be forced."
        )
    return tuple(ids)


@dataclass(frozen=True)
class Glossary:
    """From a source term's words, joined by spaces, to the ids of its target term."""

    terms: Mapping[str, tuple[int, ...]]

    @classmethod
    def of(cls, entries: Iterable[tuple[str, str, object]], tokenizer: Tokenizer) -> Self:
        """An entry is a source term, a target term, and where they stand."""
        terms: dict[str, tuple[int, ...]] = {}
        for source, target, place in entries:
            try:
                if not (isinstance(source, str) and isinstance(target, str) and source.strip()):
                    raise InputError("A glossary pairs two texts that are not empty.")
                ids = term_ids(target, tokenizer)
                if terms.setdefault(" ".join(words_of(source)), ids) != ids:
                    raise InputError(f"{source!r} has another target term already. Keep one.")
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
        return cls(terms)

    @cached_property
    def most_words(self) -> int:
        return max((term.count(" ") + 1 for term in self.terms), default=0)

    def find(self, text: str) -> list[tuple[int, ...]]:
        """The ids for each term in `text`, unless it lies inside a longer term."""
        words, found, covered = words_of(text), [], 0
        for start in range(len(words)):
            for end in range(min(start + self.most_words, len(words)), max(start, covered), -1):
                if ids := self.terms.get(" ".join(words[start:end])):
                    found.append(ids)
                    covered = end
                    break
        return found


def required_ids(
    text: str, tokenizer: Tokenizer, glossary: Glossary | None, protect: bool
) -> list[tuple[int, ...]]:
    """A glossary never looks inside a placeholder or a URL."""
    found = glossary.find(_PROTECTED.sub(" ", text)) if glossary else []
    if protect:
        found += [term_ids(span, tokenizer) for span in _PROTECTED.findall(text)]
    return found
