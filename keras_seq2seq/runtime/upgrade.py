"""What an older export or model did not record, filled in as it is opened."""

from collections.abc import Mapping
from typing import Any

from keras_seq2seq.runtime.options import MAX_MEMORY
from keras_seq2seq.runtime.tasks import Task, task_of_prefix
from keras_seq2seq.text.languages import Languages, lacks_language
from keras_seq2seq.text.source_prefix import prefix_of
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import Tokenizer

# What a file did before each of these was an input of its graph.
_FORMER_DEFAULTS = {"max_memory": MAX_MEMORY, "allow_unknown": True}


def upgraded_metadata(stored: Mapping[str, Any], tokenizer: Tokenizer | None) -> dict[str, Any]:
    """That of an export of version 1 or 2. It goes on searching as its own graph does."""
    defaults = stored["defaults"] | stored.get("newer_defaults", {})
    if "glossary" in stored:
        defaults["glossary"] = stored["glossary"]
    values = {
        **dict.fromkeys(["footprint", "sizes", "provenance", "window"]),
        **{"term_style": TermStyle.FORCED, "folds_capitals": False},
        **stored,
    }
    takes_text = stored["sources"]["kind"] == "tokens"
    task = unrecorded_task(tokenizer, takes_text, values["term_style"], defaults["split_sentences"])
    return values | {
        "defaults": _FORMER_DEFAULTS | defaults | {"task": task, "repair": False},
        "stored_inputs": [*defaults, *stored.get("steering_inputs", ())],
        "needs_language": takes_text and lacks_language(tokenizer),
    }


def unrecorded_task(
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
