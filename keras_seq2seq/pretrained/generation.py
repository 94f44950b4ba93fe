"""A checkpoint's generation settings, as our search options."""

from typing import Any

from keras_seq2seq.errors import notify
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.runtime.options import MAX_LENGTH

_SAME = ("length_penalty", "repetition_penalty", "no_repeat_ngram_size")
_EARLY_STOPPING = {"never": 0, True: 1, False: 2}
_UNSUPPORTED = (
    *("begin_suppress_tokens", "diversity_penalty", "encoder_no_repeat_ngram_size"),
    *("exponential_decay_length_penalty", "force_words_ids", "penalty_alpha", "sequence_bias"),
)


def generation_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """Older checkpoints keep these settings among the model's."""
    given = checkpoint.json("generation_config.json", optional=True) or checkpoint.config
    return {name: value for name, value in given.items() if value is not None}


def search_defaults(checkpoint: Checkpoint, lead: int) -> dict[str, Any]:
    """`lead` counts the forced tokens that start an output, which our lengths leave out."""
    config = generation_config(checkpoint)
    options = {name: config[name] for name in _SAME if name in config}
    options["beam_size"] = config.get("num_beams", 1)
    options["early_stopping"] = _EARLY_STOPPING[config.get("early_stopping", False)]
    if config.get("do_sample"):
        usual = {"temperature": 1.0, "top_k": 50, "top_p": 1.0}
        options |= {name: config.get(name, value) for name, value in usual.items()}

    # Transformers counts the start token too, and may force an end where we flag the limit.
    fewest = config.get("min_new_tokens", config.get("min_length", 0) - 1)
    options["min_length"] = max(fewest - lead, 0)
    # Older versions wrote 20, their default, into every file.
    if "max_new_tokens" in config or config.get("max_length", 20) != 20:
        most = config.get("max_new_tokens") or config["max_length"] - 1
        options["max_length"] = min(most - lead - ("forced_eos_token_id" in config), MAX_LENGTH)

    words = config.get("bad_words_ids", [])
    single = [ids[0] for ids in words if len(ids) == 1]
    options["suppress_tokens"] = [*config.get("suppress_tokens", []), *single]
    left_out = [name for name in _UNSUPPORTED if config.get(name)]
    left_out += ["bad words of several tokens"] * (len(single) < len(words))
    if left_out:
        notify(f"The search cannot follow {checkpoint.name}'s settings for {', '.join(left_out)}.")
    return options
