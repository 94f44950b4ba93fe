"""What `inspect MODEL` and a model card say of a model."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from keras_seq2seq.errors import printable
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.prompts import PROMPT, described_prompt
from keras_seq2seq.runtime.provenance import Provenance
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.text.speech import SpeechTokens

_LABEL_WIDTH, _TEXT_WIDTH = 19, 81
_NO_SIZES = {"parameters": None, "encoder": None, "decoder": None}


def summary_of(manifest: Manifest) -> dict[str, Any]:
    """As JSON values, with None for what an older file does not say."""
    tokenizer, sources = manifest.tokenizer, manifest.sources
    left_out = (*manifest.fixed_options, "task", *PROMPT)  # the tokenizer has the last
    return {
        "task": manifest.defaults.task,
        "provenance": manifest.provenance.describe(),
        **(manifest.sizes or _NO_SIZES),
        "source_vocab_size": getattr(sources, "vocab_size", None),
        "target_vocab_size": manifest.vocab_size,
        "max_source_length": manifest.max_source_length,
        "max_target_length": manifest.max_target_length,
        "window": manifest.window,
        **described_prompt(tokenizer),
        **(_of_speech(manifest) if manifest.transcribes else {}),
        "defaults": {k: v for k, v in manifest.defaults.describe().items() if k not in left_out},
    }


def _of_speech(manifest: Manifest) -> dict[str, Any]:
    """Its limit is on a window, and not on a source."""
    found = {
        "max_source_length": None,
        "window": None,
        "window_seconds": manifest.audio.positions / POSITIONS_A_SECOND,
    }
    if not (manifest.tokenizer and (speech := SpeechTokens.of(manifest.tokenizer))):
        return found
    languages = {"source": speech.language, "target": "en" if speech.translates else None}
    return found | {"languages": languages | {"codes": sorted(speech.languages)}}


def summary_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """Each starts with a label or an indent, and has no control character."""
    for label, paragraphs in _rows(summary).items():
        for paragraph in paragraphs:
            for line in textwrap.wrap(printable(paragraph), _TEXT_WIDTH, break_on_hyphens=False):
                yield f"{label:{_LABEL_WIDTH}}{line}"
                label = ""


def _rows(summary: Mapping[str, Any]) -> dict[str, list[str]]:
    def both(source: str, target: str) -> str:
        sides = {"source": summary[source], "target": summary[target]}
        return ", ".join(f"{side} {size:,}" for side, size in sides.items() if size) + " tokens"

    parameters, languages = summary["parameters"], summary["languages"] or {}
    defaults = (f"{name}={_short(value)}" for name, value in summary["defaults"].items())
    window = f"{summary['window']:,} source tokens" if summary["window"] else ""
    unnamed = ""
    if seconds := summary.get("window_seconds"):
        window = f"{seconds:g} seconds. A longer recording is cut at pauses."
        unnamed = "detected" if languages else ""
    return {
        "format": [f"{summary['format']}, {_size(summary['bytes'])}"] if "bytes" in summary else [],
        "task": [summary["task"]],
        "provenance": Provenance.from_description(summary["provenance"], "The model").lines(),
        "parameters": [f"{parameters:,}" if parameters else "unknown"],
        "encoder": [_stack(summary["encoder"])],
        "decoder": [_stack(summary["decoder"])],
        "vocabularies": [both("source_vocab_size", "target_vocab_size")],
        "length limits": [both("max_source_length", "max_target_length")],
        "window": [window],
        "prefix": [summary["prefix"] or ""],
        "source language": [languages.get("source") or unnamed],
        "target language": [languages.get("target") or ""],
        "language tokens": [" ".join(languages.get("codes") or ["none"])],
        "default options": [" ".join(defaults)],
    }


def _stack(stack: Mapping[str, Any] | None) -> str:
    if not stack:
        return "unknown"
    sizes = (f"{name} {stack[name]:,}" for name in ("layers", "width") if stack[name])
    return ", ".join([stack["kind"], *sizes])


def _short(value: object) -> str:
    """A glossary or a list of tokens may be long, so it is only counted."""
    if isinstance(value, dict | list | tuple):
        return f"({len(value):,})" if value else "None"
    return repr(value)


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count:,} bytes"
