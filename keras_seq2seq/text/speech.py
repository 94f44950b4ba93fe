"""Whisper's special tokens: the languages, the tasks and the timestamps.

The target's `prefix_ids` frame a plain transcript: a language if the model is fixed to one, the
task, and the token that asks for no timestamps. A model for English alone has only the last.
"""

import difflib
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from keras_seq2seq.errors import InputError, first_few
from keras_seq2seq.languages import same_language, subtags
from keras_seq2seq.text.languages import codes_by_name, find_language
from keras_seq2seq.text.subwords import BytePairVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of, with_sides

_SPECIAL = re.compile(r"<\|(.+)\|>")
_LANGUAGE = re.compile("[a-z]{2,3}")


class SpeechTokens:
    """False unless the tokenizer is Whisper's. An id is None where the model has no such token.

    Attributes:
        languages: Each one's id by its code. It is empty unless the model can be told one.
        language: The code that the model is fixed to. With None it is detected.
        translates: Whether the model is fixed to translating into English.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, side = tokenizer, sides_of(tokenizer).target
        framed = side.prefix_ids and isinstance(side.vocabulary, BytePairVocabulary)
        tokens = map(side.vocabulary.token, range(len(side.vocabulary) if framed else 0))
        ids = {found[1]: i for i, x in enumerate(tokens) if (found := _SPECIAL.fullmatch(x))}
        self.no_timestamps = ids.get("notimestamps")
        self.first_timestamp = ids.get("0.00")
        self.no_speech = ids.get("nospeech", ids.get("nocaptions"))
        if len(side.prefix_ids) < 2:  # it has the other tokens too, but never learnt them
            ids = {}
        self.transcribe, self.translate = ids.get("transcribe"), ids.get("translate")
        self.translates = self.translate in side.prefix_ids
        self.languages = {code: i for code, i in ids.items() if _LANGUAGE.fullmatch(code)}
        fixed = (code for code, i in self.languages.items() if i in side.prefix_ids)
        self.language = next(fixed, "en" if self and not self.languages else None)

    @staticmethod
    @lru_cache(8)
    def of(tokenizer: Tokenizer) -> "SpeechTokens":
        return SpeechTokens(tokenizer)

    def __bool__(self) -> bool:
        return self.no_timestamps is not None

    @cached_property
    def codes_by_name(self) -> dict[str, str]:
        return codes_by_name(self.languages or ["en"])

    def checked(self, given: Mapping[str, Any]) -> dict[str, str | None]:
        """The languages in `given` as the model's own codes, or None where they ask for nothing."""
        if (given.get("prefix") or "").strip():
            raise InputError("A speech model takes no prefix. Leave it out.")
        source, target = given.get("source_language"), given.get("target_language")
        code = self._resolve(source) if source else None
        if target and not same_language(target, "en"):
            raise InputError(
                f"Whisper translates only into English, not into {target!r:.40}. For a transcript "
                "in the language that is spoken, leave the target language out."
            )
        if target and self.translate is None and (code or self.language) != "en":
            raise InputError(
                "This model cannot translate: turbo and distilled models have only learnt to "
                "transcribe. Leave the target language out, or use one such as whisper-large-v3."
            )
        return {
            "source_language": code if self.languages else None,
            "target_language": "en" if target and self.translate is not None else None,
            "prefix": None,
        }

    def with_defaults(self, source: str | None, target: str | None) -> Tokenizer:
        """A copy of the tokenizer that is fixed to those, as `checked` gave them."""
        if not (source or target):
            return self._tokenizer
        language = self.languages.get(source or self.language or "")
        task = self.translate if target or self.translates else self.transcribe
        ids = tuple(i for i in (language, task, self.no_timestamps) if i is not None)
        sides = sides_of(self._tokenizer)
        return with_sides(self._tokenizer, sides.source, replace(sides.target, prefix_ids=ids))

    def _resolve(self, name: str) -> str:
        names = self.codes_by_name
        if code := find_language(name, names) or names.get(subtags(name).language):  # any script
            return code
        if not self.languages:
            raise InputError(
                f"This model knows only English, not {name!r:.40}. Use a multilingual one, whose "
                "name does not end in .en."
            )
        close = difflib.get_close_matches(name.lower()[:40], names, len(names), cutoff=0)
        nearest = list(dict.fromkeys(names[each] for each in close if names[each]))
        raise InputError(f"This model has no language {name!r:.40}. It has {first_few(nearest)}.")
