"""Whisper, in its multilingual, English, turbo and distilled layouts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.pretrained import bart, family
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.family import Family, Link
from keras_seq2seq.pretrained.tokenizer_files import added_tokens, byte_pair_files, filled
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND, AudioSources
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.tokenizer import Tokenizer

_TABLE, _HEAD = "decoder.embed_tokens.weight", "proj_out.weight"
# Whisper pads with its end token, which a loss could not tell from the end. This one is never used.
_PAD = "<|startoflm|>"
_ENGLISH_VOCABULARY = 51_864  # the multilingual ones are larger
_BEAM = 5
# The search for speech has rules of its own for these.
_SUPERSEDED = ("begin_suppress_tokens", "forced_decoder_ids", "max_length", "max_new_tokens")


def _tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    config, settings = checkpoint.config, checkpoint.generation_config
    described = checkpoint.json("tokenizer.json", optional=True)
    ids, merges = byte_pair_files(checkpoint, described)
    ids = ids | {token: i for i, token in added_tokens(checkpoint, described).items()}
    ids.pop("", None)
    plain = ids["<|notimestamps|>"]
    # Older files list no timestamps.
    times = range(config["vocab_size"] - plain - 1)[: config["max_source_positions"] + 1]
    tokens = {plain + 1 + i: f"<|{i / POSITIONS_A_SECOND:.2f}|>" for i in times}
    tokens |= {i: token for token, i in ids.items()}

    translates = settings.get("task") == "translate"
    if config["decoder_layers"] < config["encoder_layers"] and not translates:
        del tokens[ids["<|translate|>"]]  # turbo and the distilled models learnt without that task
    prefix: tuple[int, ...] = (plain,)
    if settings.get("is_multilingual", config["vocab_size"] != _ENGLISH_VOCABULARY):
        prefix = (ids["<|translate|>" if translates else "<|transcribe|>"], plain)
    vocabulary = piece_models.byte_pairs(filled(tokens, config["vocab_size"])[0], merges, _PAD)
    start, end = ids["<|startoftranscript|>"], ids["<|endoftext|>"]
    sides = Sides(Side(vocabulary), Side(vocabulary, prefix_ids=prefix, suffix_ids=(end,)))
    tokenizer = _with_own_language(checkpoint, Tokenizer(sides, ids[_PAD], start, end))

    kept = {name: value for name, value in settings.items() if name not in _SUPERSEDED}
    checkpoint.generation_config = kept | {"num_beams": max(kept.get("num_beams", 1), _BEAM)}
    return tokenizer


def _with_own_language(checkpoint: Checkpoint, tokenizer: Tokenizer) -> Tokenizer:
    """A fine-tuned checkpoint names one. Its config.json forces English whatever it has learnt."""
    speech, settings = SpeechTokens.of(tokenizer), checkpoint.generation_config
    forced = () if settings is checkpoint.config else settings.get("forced_decoder_ids", ())
    codes = (code for code, i in speech.languages.items() if [1, i] in forced)
    name = settings.get("language") or next(codes, None)
    if not (isinstance(name, str) and speech.languages):
        return tokenizer
    try:
        code = speech.checked({"source_language": name.strip("<|>")})["source_language"]
    except InputError:
        notify(f"{checkpoint.name}'s language, {name!r:.40}, is unknown. Give a --source-language.")
        return tokenizer
    return speech.with_defaults(code, None)


def _model(checkpoint: Checkpoint, tokenizer: Tokenizer) -> Seq2Seq:
    config = checkpoint.config
    window = config["max_source_positions"]
    variant = dict(positions="learned", normalize_first=True, dropout=config.get("dropout", 0.0))
    own_head = _HEAD in checkpoint.tensors and _TABLE in checkpoint.tensors
    own_head = own_head and not np.array_equal(checkpoint.tensor(_HEAD), checkpoint.tensor(_TABLE))
    return Seq2Seq(
        TransformerEncoder(**bart.sizes(config, "encoder") | variant, max_length=window),
        TransformerDecoder(
            **bart.sizes(config, "decoder") | variant, max_length=config["max_target_positions"]
        ),
        tokenizer,
        sources=AudioSources(window, config["num_mel_bins"], timestamps=True, masked=False),
        tie_embeddings=not own_head,
        scale_embeddings=False,  # Transformers passes over the setting too
        logit_bias=False,
    )


def _links(checkpoint: Checkpoint, model: Any) -> Iterator[Link]:
    stored = [name for name in (_TABLE, _HEAD) if name in checkpoint.tensors] or [_TABLE]
    if hasattr(model.projection, "kernel"):
        yield Link(stored.pop(), model.projection.kernel, np.transpose)
    yield from (Link(name, model.target_embedding.table) for name in stored)
    for i, layer in enumerate([model.source_embedding.first, model.source_embedding.second], 1):
        yield Link(f"encoder.conv{i}.weight", layer.kernel, np.transpose)
        yield Link(f"encoder.conv{i}.bias", layer.bias)
    for half in ("encoder", "decoder"):
        stack = getattr(model, half)
        yield Link(f"{half}.embed_positions.weight", stack.positions.table)
        yield from family.norm(f"{half}.layer_norm", stack.norm)
        for link in bart.block_links(half, stack):
            if link.name.endswith("k_proj.bias"):  # there is none, since a softmax would cancel it
                link = Link(link.name.replace("k_proj", "q_proj"), link.variable, np.zeros_like)
            yield link


def _fine_tuning_rate(checkpoint: Checkpoint) -> float:
    """From 1e-4 for tiny to 9e-6 for large."""
    return 1e-4 * min(384 / checkpoint.config["d_model"], 1) ** 2


WHISPER = Family(_tokenizer, _model, _links, _fine_tuning_rate, task=Task.TRANSCRIBE)
