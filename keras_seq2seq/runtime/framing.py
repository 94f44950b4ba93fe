"""The options that frame a source, in Python: the languages and the prefix.

A tokenizer frames every text with its own. The search then swaps in those that a call asks for, in
`search/framing.py`, so they work alike on texts and on ids, in every runtime.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.options import SearchOptions
from keras_seq2seq.runtime.tasks import task_of_prefix
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.source_prefix import (
    encode_prefix,
    prefix_of,
    prefix_start,
    with_prefix,
)
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import LANGUAGE_TAG

LANGUAGES = ("source_language", "target_language")
FRAMING = (*LANGUAGES, "prefix")
# A graph that takes text takes the prefix as text too. There, a space asks for none.
TEXT_INPUTS = {"source_prefix": np.zeros([0], np.uint8)}


def checked(
    tokenizer: Tokenizer | None, given: Mapping[str, Any], tokenized: bool = True
) -> dict[str, Any]:
    """Those three among `given`, with the model's own code for each language.

    A prefix that asks T5 for another task than its own sets that too, unless `given` has one.
    Unless the sources are `tokenized`, only a language that starts the output can be asked for.
    """
    own = {name: given[name] for name in FRAMING if isinstance(given.get(name), str)}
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


def with_framing(tokenizer: Tokenizer, given: Mapping[str, Any]) -> Tokenizer:
    """A copy of the tokenizer that has the options in `given` for its own."""
    own = checked(tokenizer, given)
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
        if name not in FRAMING
        or frames(with_framing(tokenizer, {name: value})) != frames(tokenizer)
    }


def graph_inputs(
    tokenizer: Tokenizer, options: SearchOptions, tokenized: bool
) -> dict[str, np.ndarray]:
    """An empty input asks for the tokenizer's own. The end token alone asks for no prefix."""
    ids = np.zeros([0, 0], np.int64)
    if options.prefix is not None:
        ids = np.array([encode_prefix(tokenizer, options.prefix) or [tokenizer.eos_id]], np.int64)
    languages = {x: _utf8(getattr(options, x) or "") for x in _languages(tokenizer, tokenized)}
    return {"source_prefix_ids": ids} | languages if tokenized else languages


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


def described(tokenizer: Tokenizer | None) -> dict[str, Any]:
    """The tokenizer's own prefix and languages as JSON values, for `inspect` and the pages."""
    languages = None
    if tokenizer and (known := Languages.of(tokenizer)):
        languages = {"source": known.source, "target": known.target, "codes": known.codes}
    return {"prefix": tokenizer and prefix_of(tokenizer), "languages": languages}
