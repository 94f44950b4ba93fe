"""What an older `.keras` file did not record, filled in as it is opened."""

import json
from typing import Any

from keras_seq2seq.runtime.upgrade import unrecorded_task
from keras_seq2seq.text.languages import lacks_language
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import Tokenizer

_T5_WINDOW = 512


def upgraded_config(stored: dict[str, Any], tokenizer: Tokenizer | None) -> dict[str, Any]:
    """That of a model of version 1, 2 or 3."""
    imported = bool(stored["fine_tuning_rate"])
    # Version 1 has no style. Of its models, only the imported ones copy.
    style = TermStyle(stored.get("term_style", "replaced" if imported else "forced"))
    defaults = json.loads(stored["search_defaults"])
    takes_text = not stored["source_features"]
    splits, protects = (defaults.get(name, False) for name in ("split_sentences", "protect"))
    task = unrecorded_task(tokenizer, takes_text, style, splits)
    defaults |= {"task": task, "protect": protects or task.defaults["protect"]}

    # The gated successors of the first T5 differ in their windows, and no file says which it is.
    encoder = stored["encoder"]["config"]
    first_t5 = encoder.get("positions") == "relative" and not encoder.get("gated")
    window = _T5_WINDOW if first_t5 else encoder.get("max_length")
    return {
        **{"folds_capitals": False, "quantized_layers": {}, "provenance": "null"},
        **stored,
        "term_style": style,
        "search_defaults": json.dumps(defaults),
        "set_by_user": ["protect"] if protects else [],  # nothing else turned it on
        "window": window if imported else None,
        "needs_language": takes_text and lacks_language(tokenizer),
    }
