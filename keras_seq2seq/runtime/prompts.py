"""The prompt: the languages, and the prefix that goes before every source, such as T5's task.

A tokenizer has its own in its sides' `prefix_ids`: a start token or a language, and then the
prefix. `search/prompts.py` swaps in what a call asks for, so that works on texts and on ids alike.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.options import SearchOptions, task_of_prefix
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.listed import WordVocabulary
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of, with_sides
from keras_seq2seq.text.vocabulary import BOS_ID, LANGUAGE_TAG, SPECIAL_TOKENS

MAX_PREFIX_TOKENS = 1024

LANGUAGES = ("source_language", "target_language")
PROMPT = (*LANGUAGES, "prefix")
# A graph that takes text takes the prefix as text too. There, a space asks for none.
TEXT_INPUTS = {"source_prefix": np.zeros([0], np.uint8)}


def prefix_start(tokenizer: Tokenizer) -> int:
    """How many of the source's `prefix_ids` come before the prefix."""
    side = sides_of(tokenizer).source
    languages = Languages.of(tokenizer).ids if side.prefix_ids else ()
    ends = (
        place + 1
        for place, i in enumerate(side.prefix_ids)
        # `tokenizer.bos_id` starts the output, and may be another token.
        if i in languages or side.vocabulary.token(i) == SPECIAL_TOKENS[BOS_ID]
    )
    return max(ends, default=0)


def spaces_every_text(side: Side) -> bool:
    """Then a space at the end of a prefix would be doubled."""
    return side.vocabulary.kind in (SubwordVocabulary.kind, WordVocabulary.kind)


def encode_prefix(tokenizer: Tokenizer, prefix: str) -> list[int]:
    side = sides_of(tokenizer).source
    text = prefix.rstrip() if spaces_every_text(side) or prefix.isspace() else prefix
    ids = side.encode_bare(text)
    if side.vocabulary.unknown_id in ids:
        raise InputError(f"The vocabulary cannot spell the prefix {prefix!r:.80}.")
    if len(ids) > MAX_PREFIX_TOKENS:
        raise InputError(f"The prefix has {len(ids):,} tokens; {MAX_PREFIX_TOKENS:,} are allowed.")
    return ids


def with_prefix(tokenizer: Tokenizer, prefix: str) -> Tokenizer:
    """A copy with that prefix in the place of its own."""
    source, target = sides_of(tokenizer).both
    ids = (*source.prefix_ids[: prefix_start(tokenizer)], *encode_prefix(tokenizer, prefix))
    return with_sides(tokenizer, replace(source, prefix_ids=ids), target)


def prefix_of(tokenizer: Tokenizer) -> str:
    ids = sides_of(tokenizer).source.prefix_ids
    return tokenizer.decode(ids[prefix_start(tokenizer) :], "source")


def checked_prompt(
    tokenizer: Tokenizer | None, given: Mapping[str, Any], tokenized: bool = True
) -> dict[str, Any]:
    """Those three among `given`, with the model's own code for each language.

    A prefix that asks T5 for another task than its own sets that too, unless `given` has one.
    Unless the sources are `tokenized`, only a language that starts the output can be asked for.
    """
    own = {name: given[name] for name in PROMPT if isinstance(given.get(name), str)}
    if own and tokenizer and (speech := SpeechTokens.of(tokenizer)):
        return speech.checked(own)
    unfit = [x for x in own if not (tokenizer and (tokenized or x in _languages(tokenizer, False)))]
    if unfit:
        raise InputError(f"{unfit[0]} needs a model with a tokenizer for its sources.")
    if tokenizer is None:
        return {}
    if "prefix" in own:
        own = _tag_apart(own, Languages.of(tokenizer))
        encode_prefix(tokenizer, own["prefix"])
        task = task_of_prefix(own["prefix"])
        if "task" not in given and task != task_of_prefix(prefix_of(tokenizer)):
            own["task"] = task
    if (
        own.get("source_language")
        and Languages.of(tokenizer)
        and not Languages.of(tokenizer).forced
    ):
        raise InputError("This model tells the source language by itself. Leave that out.")
    return own | {x: Languages.of(tokenizer).resolve(own[x]) for x in LANGUAGES if own.get(x)}


def _tag_apart(own: dict[str, Any], languages: Languages) -> dict[str, Any]:
    """A prefix that starts with a language's tag asks for that language."""
    tag = re.match(rf"\s*({LANGUAGE_TAG})\s*", own["prefix"])
    if not (tag and languages) or languages.forced:
        return own
    language = own.get("target_language") or tag[1]
    return own | {"target_language": language, "prefix": own["prefix"][tag.end() :]}


def with_prompt(tokenizer: Tokenizer, given: Mapping[str, Any]) -> Tokenizer:
    """A copy of the tokenizer that has the options in `given` for its own."""
    own = checked_prompt(tokenizer, given)
    if speech := SpeechTokens.of(tokenizer):
        return speech.with_defaults(*map(own.get, LANGUAGES))
    if "prefix" in own:
        tokenizer = with_prefix(tokenizer, own["prefix"])
    if any(own.get(name) for name in LANGUAGES):
        tokenizer = Languages.of(tokenizer).with_defaults(*map(own.get, LANGUAGES))
    return tokenizer


def without_own(tokenizer: Tokenizer, given: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out the languages and the prefix that the tokenizer frames texts with anyway."""

    def frames(own: Tokenizer) -> list[Any]:
        return [(side.prefix_ids, side.suffix_ids) for side in sides_of(own).both]

    return {
        name: value
        for name, value in given.items()
        if name not in PROMPT or frames(with_prompt(tokenizer, {name: value})) != frames(tokenizer)
    }


def prompt_inputs(
    tokenizer: Tokenizer, options: SearchOptions, tokenized: bool
) -> dict[str, np.ndarray]:
    """An empty input asks for the tokenizer's own. The end token alone asks for no prefix."""
    ids = np.zeros([0, 0], np.int64)
    if options.prefix is not None:
        ids = np.array([encode_prefix(tokenizer, options.prefix) or [tokenizer.eos_id]], np.int64)
    languages = {x: _utf8(getattr(options, x) or "") for x in _languages(tokenizer, tokenized)}
    return {"source_prefix_ids": ids} | languages if tokenized else languages


def speech_inputs(tokenizer: Tokenizer, options: SearchOptions) -> dict[str, np.ndarray]:
    """A hint is the token of the language in which a recording goes on from an earlier call."""
    if not SpeechTokens.of(tokenizer).languages:
        return {}
    languages = {name: _utf8(getattr(options, name) or "") for name in LANGUAGES}
    return languages | {"language_hints": np.zeros([0], np.int64)}


def _languages(tokenizer: Tokenizer, tokenized: bool) -> tuple[str, ...]:
    """Those that the model can be told."""
    if Languages.of(tokenizer).forced:
        return LANGUAGES if tokenized else ("target_language",)
    return ("target_language",) if tokenized and Languages.of(tokenizer) else ()


def added_length(tokenizer: Tokenizer, options: SearchOptions) -> int:
    """The most tokens by which the options lengthen a source."""
    added = 0
    if options.target_language and Languages.of(tokenizer).target is None:
        added += len(Languages.of(tokenizer).before_tag) + 1
    if options.prefix is not None:
        own = len(sides_of(tokenizer).source.prefix_ids) - prefix_start(tokenizer)
        added += max(len(encode_prefix(tokenizer, options.prefix)) - own, 0)
    return added


def _utf8(text: str) -> np.ndarray:
    return np.array(list(text.encode()), np.uint8)


def described_prompt(tokenizer: Tokenizer | None) -> dict[str, Any]:
    """The tokenizer's own prefix and languages as JSON values, for `inspect` and the pages."""
    languages = None
    if tokenizer and (known := Languages.of(tokenizer)):
        languages = {"source": known.source, "target": known.target, "codes": known.codes}
    return {"prefix": tokenizer and prefix_of(tokenizer), "languages": languages}
