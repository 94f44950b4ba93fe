"""The options that `train` chooses for short strings. Imports no TensorFlow."""

import os
from typing import Any

from keras_seq2seq.data.short_strings import ShortStrings

_FEW, _MANY = 3_000, 30_000  # pairs
_RECURRENT = ("rnn", "lstm", "gru")
_ARCHITECTURE = ("preset", "encoder", "decoder", "encoder_layers", "decoder_layers")
_MOST_MEMBERS, _MINUTES_FOR_ALL, _FEWEST_MINUTES = 4, 15, 2
_TOKENS_A_MINUTE = 15_000  # the size of a corpus that a member learns in a minute on a CPU


def options_for(strings: ShortStrings, given: dict[str, Any]) -> dict[str, Any]:
    """Those that are not `given`, and do not go against one that is."""
    options: dict[str, Any] = {}
    few = strings.pairs <= _FEW
    if "vocab_size" not in given:  # or else the user has subwords in mind
        options |= {"source_tokens": strings.source_tokens, "target_tokens": strings.target_tokens}
    if not given.keys() & {"encoder", "decoder"}:
        options |= {"encoder": "lstm", "decoder": "lstm"}
    own_model = not given.keys().isdisjoint(_ARCHITECTURE)
    if not own_model and strings.pairs <= _MANY:
        options["preset"] = "micro"
        if few:
            options["decoder_layers"] = 1
    if (options | given).get("decoder") in _RECURRENT:
        options["attention"] = "dot" if strings.reordered else "forward"
        if strings.pairs <= _MANY:
            options["dropout"] = 0.4 if few else 0.3
            if not strings.reordered:  # there, only the last token tells it where it is
                options["token_dropout"] = 0.2 if few else 0.1
    options |= {"batch_tokens": strings.batch_tokens, "monitor": "exact_match"}
    if few and not given.keys() & {"valid", "monitor", "patience"}:
        options["hold_out"] = 0  # by so few words, the best epoch is a worse choice than the last
    minutes = max(strings.pairs * strings.length / _TOKENS_A_MINUTE, _FEWEST_MINUTES)
    members = int(min(given.get("max_minutes", _MINUTES_FOR_ALL) / minutes, _MOST_MEMBERS))
    has_length = "epochs" in given or "steps" in given
    if members > 1 and not (own_model or has_length or os.environ.get("TF_CONFIG")):
        options["members"] = members
    return {name: value for name, value in options.items() if name not in given}
