"""The options that `train` chooses for short strings. Imports no TensorFlow."""

import os
from collections.abc import Iterable
from typing import Any

from keras_seq2seq.data.short_strings import ARCHITECTURE, FEW, ShortStrings

_MOST_MEMBERS, _MINUTES_FOR_ALL, _FEWEST_MINUTES = 4, 15, 2
_TOKENS_A_MINUTE = 15_000  # the size of a corpus that a member learns in a minute on a CPU


def options_for(
    strings: ShortStrings, pairs: Iterable[Any], given: dict[str, Any]
) -> dict[str, Any]:
    """Those that are not `given`, and do not go against one that is."""
    # With a size for the vocabulary, the user has subwords in mind.
    options = {} if "vocab_size" in given else strings.tokenizer_options(pairs)
    options |= strings.model_options(given)
    options |= {"batch_tokens": strings.batch_tokens, "monitor": "exact_match"}
    if strings.pairs <= FEW and not given.keys() & {"valid", "monitor", "patience"}:
        options["hold_out"] = 0  # by so few words, the best epoch is a worse choice than the last
    minutes = max(strings.pairs * strings.length / _TOKENS_A_MINUTE, _FEWEST_MINUTES)
    members = int(min(given.get("max_minutes", _MINUTES_FOR_ALL) / minutes, _MOST_MEMBERS))
    is_open = given.keys().isdisjoint((*ARCHITECTURE, "epochs", "steps"))
    if members > 1 and is_open and not os.environ.get("TF_CONFIG"):
        options["members"] = members
    return {name: value for name, value in options.items() if name not in given}
