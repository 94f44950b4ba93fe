"""Every rule for an older export or `.keras` file. They run once, as it is opened."""

import importlib.util
import json
from collections.abc import Mapping
from typing import Any

from keras_seq2seq.runtime.options import MAX_MEMORY, Task, task_of_prefix
from keras_seq2seq.runtime.prompts import prefix_of
from keras_seq2seq.text.languages import Languages, lacks_language
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import Tokenizer

# What a file did before each of these was an input of its graph.
_FORMER_DEFAULTS = {"max_memory": MAX_MEMORY, "allow_unknown": True}
_UNKNOWN_ORIGIN = [{"event": "unknown"}]
_T5_WINDOW = 512


def upgraded_metadata(stored: Mapping[str, Any], tokenizer: Tokenizer | None) -> dict[str, Any]:
    """That of an export of version 1 or 2. It goes on searching as its own graph does."""
    defaults = stored["defaults"] | stored.get("newer_defaults", {})
    if "glossary" in stored:
        defaults["glossary"] = stored["glossary"]
    defaults = _with_terms_as_texts(defaults, tokenizer)
    values = {
        "footprint": {"source_position": 0, "source_pair": 0},
        "provenance": _UNKNOWN_ORIGIN,
        "term_style": TermStyle.FORCED,
        "folds_capitals": False,
        **dict.fromkeys(["sizes", "window"]),
        **stored,
    }
    takes_text = stored["sources"]["kind"] == "tokens"
    task = _task(tokenizer, takes_text, values["term_style"], defaults["split_sentences"])
    return values | {
        "defaults": _FORMER_DEFAULTS | defaults | {"task": task, "repair": False},
        "known_options": [*defaults, *stored.get("steering_inputs", ())],
        # A search without kinds would not take the token "1." for the end of X1.
        "spaces_stand_ins": "constraint_kinds" not in stored.get("steering_inputs", ()),
        "needs_language": takes_text and lacks_language(tokenizer),
    }


def import_older_ops(metadata: Mapping[str, str]) -> None:
    """A SavedModel from before the text graph may need those of tensorflow-text."""
    is_older = int(metadata["format_version"]) < 3
    is_older &= "constraint_kinds" not in metadata.get("steering_inputs", "")
    if is_older and importlib.util.find_spec("tensorflow_text"):
        importlib.import_module("tensorflow_text")


def upgraded_config(stored: dict[str, Any], tokenizer: Tokenizer | None) -> dict[str, Any]:
    """That of a model of version 1, 2 or 3."""
    imported = bool(stored["fine_tuning_rate"])
    # Version 1 has no style. Of its models, only the imported ones copy.
    style = TermStyle(stored.get("term_style", "replaced" if imported else "forced"))
    defaults = _with_terms_as_texts(json.loads(stored["search_defaults"]), tokenizer)
    takes_text = not stored["source_features"]
    splits, protects = (defaults.get(name, False) for name in ("split_sentences", "protect"))
    task = _task(tokenizer, takes_text, style, splits)
    defaults |= {"task": task, "protect": protects or task.defaults["protect"]}

    # The gated successors of the first T5 differ in their windows, and no file says which it is.
    encoder = stored["encoder"]["config"]
    first_t5 = encoder.get("positions") == "relative" and not encoder.get("gated")
    window = _T5_WINDOW if first_t5 else encoder.get("max_length")
    return {
        **{
            "folds_capitals": False,
            "quantized_layers": {},
            "provenance": json.dumps(_UNKNOWN_ORIGIN),
        },
        **stored,
        "term_style": style,
        "search_defaults": json.dumps(defaults),
        "set_by_user": ["protect"] if protects else [],  # nothing else turned it on
        "window": window if imported else None,
        "needs_language": takes_text and lacks_language(tokenizer),
    }


def _with_terms_as_texts(defaults: dict[str, Any], tokenizer: Tokenizer | None) -> dict[str, Any]:
    """Version 1 stores a target term's ids."""
    if not (tokenizer and defaults.get("glossary")):
        return defaults
    terms = defaults["glossary"].items()
    spelt = {k: x if isinstance(x, str) else tokenizer.decode(x).strip() for k, x in terms}
    return defaults | {"glossary": spelt}


def _task(
    tokenizer: Tokenizer | None, takes_text: bool, style: TermStyle, splits_sentences: bool
) -> Task:
    """In doubt it is `MAP`, under which the model is left alone."""
    if tokenizer is None:
        return Task.MAP
    if not takes_text:
        return Task.TRANSCRIBE
    # Only translations teach annotations, and an imported model splits only if it translates.
    learnt = style == TermStyle.ANNOTATED or style == TermStyle.REPLACED and splits_sentences
    if learnt or Languages.of(tokenizer):
        return Task.TRANSLATE
    return task_of_prefix(prefix_of(tokenizer))
