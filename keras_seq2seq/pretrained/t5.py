"""T5 and the models built like it: T5 1.1, Flan-T5, mT5, ByT5 and MADLAD-400."""

import re
from collections.abc import Iterator
from typing import Any

from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.pretrained import family
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.family import Family, Link, dense, norm
from keras_seq2seq.pretrained.tokenizer_files import (
    added_tokens,
    filled,
    notify_plain_text,
    read_pieces,
    vocabulary_of,
)
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.subwords import BYTE_CHARACTERS
from keras_seq2seq.text.tokenizer import Tokenizer
from keras_seq2seq.text.vocabulary import Vocabulary

_SENTINEL = re.compile(r"<extra_id_\d+>")


def _tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    pad_id, eos_id = checkpoint.config.get("pad_token_id", 0), checkpoint.end_id(1)
    in_bytes = checkpoint.tokenizer_class("T5Tokenizer") == "ByT5Tokenizer"
    vocabulary = _bytes(checkpoint) if in_bytes else _subwords(checkpoint, pad_id, eos_id)
    side = Side(vocabulary, suffix_ids=(eos_id,))
    return Tokenizer(Sides(side, side), pad_id, checkpoint.start_id(pad_id), eos_id)


def _subwords(checkpoint: Checkpoint, pad_id: int, eos_id: int) -> Vocabulary:
    count = checkpoint.tokenizer_config.get("extra_ids", 100)

    def numbering(own: list[str]) -> dict[int, str]:
        has_them = "▁<extra_id_0>" in own or "<extra_id_0>" in own  # as mT5 does
        sentinels = [] if has_them else [f"<extra_id_{i}>" for i in reversed(range(count))]
        return dict(enumerate(own + sentinels))

    pieces = read_pieces(checkpoint, "spiece.model", numbering)
    control = pieces.tokens[pad_id], pieces.tokens[eos_id]
    whole = filter(_SENTINEL.fullmatch, pieces.tokens.values())
    return vocabulary_of(checkpoint, pieces, control, whole)


def _bytes(checkpoint: Checkpoint) -> Vocabulary:
    """ByT5's tokens are those of byte-level BPE before any merge."""
    own = dict(enumerate(["<pad>", "</s>", "<unk>", *BYTE_CHARACTERS]))
    added = [token for i, token in added_tokens(checkpoint, {}).items() if i not in own]
    notify_plain_text(checkpoint, [token for token in added if not _SENTINEL.fullmatch(token)])
    return piece_models.byte_pairs(filled(own, checkpoint.config["vocab_size"])[0], [], "<unk>")


def _model(checkpoint: Checkpoint, tokenizer: Tokenizer) -> Seq2Seq:
    config = checkpoint.config
    if config["model_type"] == "mt5":  # whatever it says of tying, its logits are not scaled
        config = {"feed_forward_proj": "gated-gelu"} | config | {"scale_decoder_outputs": False}
    kind = config.get("feed_forward_proj", "relu")
    activation = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    stack: dict[str, Any] = dict(
        hidden_dim=config["d_model"],
        num_heads=config["num_heads"],
        head_dim=config["d_kv"],
        intermediate_dim=config["d_ff"],
        dropout=config.get("dropout_rate", 0.1),
        activation=family.activation(activation),
        gated=kind.startswith("gated-"),
        use_bias=False,
        norm="rms",
        layer_norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
        positions="relative",
        relative_buckets=config.get("relative_attention_num_buckets", 32),
        relative_max_distance=config.get("relative_attention_max_distance", 128),
    )
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings") is not False)
    untied = family.has_own_output_layer(checkpoint)
    return Seq2Seq(
        TransformerEncoder(config["num_layers"], **stack),
        TransformerDecoder(config.get("num_decoder_layers") or config["num_layers"], **stack),
        tokenizer,
        tie_embeddings="inputs" if untied else True,
        scale_embeddings=False,
        logit_scale=config["d_model"] ** -0.5 if scaled else 1.0,
        logit_bias=False,
    )


def _links(checkpoint: Checkpoint, model: Any) -> Iterator[Link]:
    yield from family.outer_links(checkpoint, model)
    for half in ("encoder", "decoder"):
        stack = getattr(model, half)
        table = f"{half}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        yield Link(table, stack.positions.table)
        yield from norm(f"{half}.final_layer_norm", stack.norm)
        for i, block in enumerate(stack.blocks):
            layers = (f"{half}.block.{i}.layer.{n}" for n in range(3))
            yield from _attention(next(layers), "SelfAttention", block, "self_attention")
            if half == "decoder":
                yield from _attention(next(layers), "EncDecAttention", block, "cross_attention")
            yield from _feed_forward(next(layers), block)


def _attention(layer: str, theirs: str, block: Any, ours: str) -> Iterator[Link]:
    attention = getattr(block, ours)
    yield from norm(f"{layer}.layer_norm", getattr(block, f"{ours}_residual").norm)
    # T5 does not divide its scores by the root of the head's width. This undoes our division.
    yield from dense(f"{layer}.{theirs}.q", attention.query_dense, attention.head_dim**0.5)
    yield from dense(f"{layer}.{theirs}.k", attention.key_dense)
    yield from dense(f"{layer}.{theirs}.v", attention.value_dense)
    yield from dense(f"{layer}.{theirs}.o", attention.output_dense)


def _feed_forward(layer: str, block: Any) -> Iterator[Link]:
    network = block.feed_forward
    yield from norm(f"{layer}.layer_norm", block.feed_forward_residual.norm)
    inner = (
        {"wi_0": network.expand, "wi_1": network.gate} if network.gate else {"wi": network.expand}
    )
    for name, ours in (inner | {"wo": network.contract}).items():
        yield from dense(f"{layer}.DenseReluDense.{name}", ours)


T5 = Family(
    _tokenizer, _model, _links, 5e-4, unused=r".*EncDecAttention\.relative_attention_bias.*"
)
