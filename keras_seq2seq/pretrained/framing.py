"""The languages and the prefix that a checkpoint is imported with."""

import dataclasses
import difflib
import re

from keras_seq2seq.errors import InputError, first_few, notify
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.tokenizer_files import tokenizer_settings
from keras_seq2seq.runtime import framing
from keras_seq2seq.text.languages import Languages, codes_by_name, find_language
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of, with_sides
from keras_seq2seq.text.vocabulary import LANGUAGE_TAG


def as_imported(
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    prefix: str,
    source: str | None,
    target: str | None,
) -> Tokenizer:
    """The family's tokenizer, with those and with any token that the checkpoint forces."""
    sides = sides_of(tokenizer)
    if (forced := checkpoint.generation_config.get("forced_bos_token_id")) is not None:
        lead = dataclasses.replace(sides.target, prefix_ids=(forced,))
        tokenizer = with_sides(tokenizer, sides.source, lead)
    languages = Languages.of(tokenizer)
    _check_tags(checkpoint.name, languages, prefix)
    given = {
        "prefix": prefix,
        "source_language": source if languages.forced else _unless_built_in(checkpoint, source),
        "target_language": target if languages else _unless_built_in(checkpoint, target, "target"),
    }
    if source and given["source_language"] and languages and not languages.forced:
        notify(f"{checkpoint.name} tells the source language by itself, and is not told of it.")
        given["source_language"] = None
    tokenizer = framing.with_framing(tokenizer, given)

    chosen = Languages.of(tokenizer)
    if chosen.forced and not source:
        notify(
            f"{checkpoint.name} translates from {chosen.source} unless you give a "
            "--source-language, here or when you generate."
        )
    if needs_language(checkpoint, tokenizer, target):
        notify(
            f"{checkpoint.name} has {len(chosen.codes)} target languages, and needs a "
            "--target-language, here or when you generate."
        )
    elif chosen.forced and not target:
        notify(
            f"{checkpoint.name} translates into {chosen.target} unless you give a "
            "--target-language, here or when you generate."
        )
    return tokenizer


def needs_language(checkpoint: Checkpoint, tokenizer: Tokenizer, target: str | None) -> bool:
    """Whether it has several target languages, and neither the user nor its files chose one."""
    languages = Languages.of(tokenizer)
    if target or len(languages.codes) < 2:
        return False
    if not languages.forced:
        return not languages.target
    # Such a tokenizer always has a target language, which may be only the one it falls back on.
    named = tokenizer_settings(checkpoint).get("tgt_lang") == languages.target
    return not (named or "forced_bos_token_id" in checkpoint.generation_config)


def _unless_built_in(checkpoint: Checkpoint, name: str | None, side: str = "source") -> str | None:
    """An OPUS-MT model for one pair has no tokens for them, but its files name its languages."""
    own = name and checkpoint.json("tokenizer_config.json", optional=True).get(f"{side}_lang")
    if not (name and isinstance(own, str)):
        return name
    if find_language(name, codes_by_name(own.split("+"))):
        return None
    if side == "target":
        raise InputError(f"{checkpoint.name} translates only into {own}, not into {name}.")
    return name


def _check_tags(name: str, languages: Languages, prefix: str) -> None:
    """An unknown one would be spelt out, and the model would choose a language itself."""
    known = sorted(languages.tokens.values())
    for tag in re.findall(LANGUAGE_TAG, prefix):
        if tag not in known:
            nearest = difflib.get_close_matches(tag, known, max(len(known), 1), cutoff=0)
            advice = f"It has {first_few(nearest)}." if known else "It has none, so leave it out."
            raise InputError(f"{name} has no language token {tag}. {advice}")
