"""A checkpoint's defaults: its search options, its languages and prefix, and its task."""

import dataclasses
import difflib
import re
from typing import Any

from keras_seq2seq.errors import InputError, check_choice, first_few, notify
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.family import Family
from keras_seq2seq.runtime.options import MAX_LENGTH, Task, task_of_prefix
from keras_seq2seq.runtime.prompts import with_prompt
from keras_seq2seq.text.languages import Languages, codes_by_name, find_language
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of, with_sides
from keras_seq2seq.text.vocabulary import LANGUAGE_TAG

_SAME = ("length_penalty", "repetition_penalty", "no_repeat_ngram_size")
_EARLY_STOPPING = {"never": 0, True: 1, False: 2}

# Settings that change the output and have no counterpart here, with the value that does nothing.
_OFF_AT_ZERO = """
    begin_suppress_tokens constraints diversity_penalty dola_layers encoder_no_repeat_ngram_size
    force_words_ids exponential_decay_length_penalty forced_decoder_ids max_time penalty_alpha
    sequence_bias stop_strings token_healing watermarking_config
"""
_OFF_AT_ONE = "encoder_repetition_penalty guidance_scale num_beam_groups num_return_sequences"
_UNSUPPORTED = dict.fromkeys(_OFF_AT_ZERO.split(), 0) | dict.fromkeys(_OFF_AT_ONE.split(), 1)
_UNSUPPORTED_IN_SAMPLING = {
    **dict.fromkeys(("epsilon_cutoff", "eta_cutoff", "min_p", "top_h"), 0),
    **dict.fromkeys(("num_beams", "typical_p"), 1),
}
_NO_CHANCE = -100.0  # added to a logit; finite, so that label smoothing still gives a loss

# The word itself, or a corpus of summaries.
_SUMMARISER = re.compile(
    r"summar|(?<![a-z])(cnn(dm)?|(x|xl-?|ml|sam|dialog|bill|book)?sum|gigaword)(?![a-z])", re.I
)
_SHORTEST_SUMMARY = 10  # tokens; only a summariser's settings rule out a shorter output
_USUAL_WINDOW = 512
_UNSET = 10**6  # Transformers writes a huge number for a tokenizer without a limit


def follow_settings(checkpoint: Checkpoint, model: Seq2Seq) -> None:
    """Makes them the model's defaults, and names in a notice those that it cannot follow."""
    config, tokenizer = checkpoint.generation_config, model.tokenizer
    assert tokenizer
    options = _search_options(config, len(sides_of(tokenizer).target.prefix_ids), tokenizer.eos_id)
    model.set_search_defaults(**options)
    if forced := tokenizer.decode(sides_of(tokenizer).target.prefix_ids):
        notify(f"{checkpoint.name} forces {forced!r} to start every output. It is left out here.")
    left_out = _unsupported(config, tokenizer.eos_id)
    if config.get("renormalize_logits") and not _renormalize(model, options, tokenizer.pad_id):
        left_out.append("renormalize_logits")
    if left_out:
        notify(
            f"The search cannot follow {checkpoint.name}'s settings for {', '.join(left_out)}. "
            "Its outputs may differ from those of Transformers."
        )


def _search_options(config: dict[str, Any], forced: int, eos_id: int) -> dict[str, Any]:
    """`forced` counts the tokens that must start an output, which our lengths leave out."""
    options = {name: config[name] for name in _SAME if name in config}
    options["beam_size"] = config.get("num_beams", 1)
    stopping = config.get("early_stopping", False)
    check_choice("early_stopping", stopping, list(_EARLY_STOPPING))
    options["early_stopping"] = _EARLY_STOPPING[stopping]
    if config.get("do_sample"):
        usual = {"temperature": 1.0, "top_k": 50, "top_p": 1.0}
        options |= {name: config.get(name, value) for name, value in usual.items()}

    # Transformers counts the start token too, and may force an end where we flag the limit.
    fewest = config.get("min_new_tokens", config.get("min_length", 0) - 1)
    options["min_length"] = max(fewest - forced, 0)
    # Older versions wrote 20, their default, into every file.
    if "max_new_tokens" in config or config.get("max_length", 20) != 20:
        most = config.get("max_new_tokens", config.get("max_length", 0) - 1)
        options["max_length"] = min(most - forced - ("forced_eos_token_id" in config), MAX_LENGTH)

    words = config.get("bad_words_ids", [])
    single = [ids[0] for ids in words if len(ids) == 1 and ids != [eos_id]]  # as in Transformers
    options["suppress_tokens"] = [*config.get("suppress_tokens", []), *single]
    return options


def _unsupported(config: dict[str, Any], eos_id: int) -> list[str]:
    neutral = _UNSUPPORTED | (_UNSUPPORTED_IN_SAMPLING if config.get("do_sample") else {})
    names = [name for name, value in neutral.items() if (config.get(name) or value) != value]
    ends = ("eos_token_id", "forced_eos_token_id")
    names += [name for name in ends if config.get(name, eos_id) not in (eos_id, [eos_id])]
    if any(len(ids) > 1 for ids in config.get("bad_words_ids", [])):
        names.append("bad words of several tokens")
    return names


def _renormalize(model: Seq2Seq, options: dict[str, Any], pad_id: int) -> bool:
    """Shares the banned padding token's probability among the others, by lowering its bias.

    The search bans tokens after the softmax, and Marian gives this one much of the mass. Returns
    whether that is all that Transformers would renormalise for.
    """
    banned = set(options["suppress_tokens"])
    if pad_id in banned and (bias := model.projection.bias) is not None:
        values = bias.numpy()
        values[pad_id] += _NO_CHANCE
        bias.assign(values)
        banned.remove(pad_id)
    rules = options["min_length"] or options.get("no_repeat_ngram_size")
    return not (banned or rules or options.get("repetition_penalty", 1) != 1)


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
        target_side = dataclasses.replace(sides.target, prefix_ids=(forced,))
        tokenizer = with_sides(tokenizer, sides.source, target_side)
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
    tokenizer = with_prompt(tokenizer, given)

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
    named = checkpoint.tokenizer_config.get("tgt_lang") == languages.target
    return not (named or "forced_bos_token_id" in checkpoint.generation_config)


def _unless_built_in(checkpoint: Checkpoint, name: str | None, side: str = "source") -> str | None:
    """An OPUS-MT model for one pair has no tokens for them, but its files name its languages."""
    own = name and checkpoint.tokenizer_config.get(f"{side}_lang")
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


def task_of(
    checkpoint: Checkpoint, family: Family, tokenizer: Tokenizer, prefix: str, name: str
) -> Task:
    """`task_specific_params` say nothing: T5 and BART list summaries there before any tuning."""
    if family.task == Task.TRANSCRIBE:
        return family.task
    if (asked := task_of_prefix(prefix)) != Task.MAP:
        return asked
    tag = checkpoint.card.get("pipeline_tag")
    # Before the languages, since mBART is tuned to summarise too.
    if tag == "summarization" or _SUMMARISER.search(name.rpartition("/")[2]):
        return Task.SUMMARIZE
    if family.task == Task.TRANSLATE or Languages.of(tokenizer):
        return Task.TRANSLATE
    if "paraphras" in name.lower():  # the commonest other use of Pegasus
        return Task.MAP
    long_outputs = checkpoint.generation_config.get("min_length", 0) >= _SHORTEST_SUMMARY
    return Task.SUMMARIZE if long_outputs else family.task


def beam_for(checkpoint: Checkpoint, prefix: str) -> int | None:
    """That which T5's config gives for the prefix. Greedily, t5-small makes some sentences up."""
    if "num_beams" in checkpoint.generation_config:
        return None
    tasks = (checkpoint.config.get("task_specific_params") or {}).values()
    own = (x for x in tasks if prefix.strip() and x.get("prefix", "").strip() == prefix.strip())
    return next((each.get("num_beams") for each in own), None)


def window_of(checkpoint: Checkpoint) -> int:
    stated = (
        checkpoint.config.get("n_positions"),
        checkpoint.config.get("max_position_embeddings"),
        checkpoint.tokenizer_config.get("model_max_length"),
    )
    return min((n for n in stated if isinstance(n, int) and 0 < n < _UNSET), default=_USUAL_WINDOW)
