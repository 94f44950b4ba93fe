"""BART, and Marian (OPUS-MT) and Pegasus, which Transformers stores as variants of it."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from keras_seq2seq.errors import notify
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.pretrained import family
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.family import Family, Link, dense, norm
from keras_seq2seq.pretrained.tokenizer_files import (
    added_tokens,
    byte_pair_files,
    filled,
    notify_plain_text,
    read_pieces,
    sentencepiece_model,
    vocabulary_of,
)
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.tokenizer import Tokenizer

_BIAS = "final_logits_bias"
_HEAD = "lm_head.weight"
_SINUSOIDS = r".*\.embed_positions\.weight"  # a stored copy
_POSITION_OFFSET = 2  # BART never reads the first two rows of its table
_MARIAN_LANGUAGE = ">>.+?<<"


def make_model(
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    defaults: dict[str, Any] | None = None,
    **variant: Any,
) -> Seq2Seq:
    """`defaults` are for the configuration, where they differ from BART's."""
    config = (defaults or {}) | checkpoint.config
    if config.get("tie_word_embeddings") is not False:
        _drop_stale_output_layer(checkpoint)

    def stack(half: str) -> dict[str, Any]:
        return sizes(config, half) | variant | {"max_length": config["max_position_embeddings"]}

    return Seq2Seq(
        TransformerEncoder(**stack("encoder")),
        TransformerDecoder(**stack("decoder")),
        tokenizer,
        share_bos_eos=checkpoint.start_id(tokenizer.eos_id) == tokenizer.eos_id,
        tie_embeddings="inputs" if family.has_own_output_layer(checkpoint) else True,
        scale_embeddings=config.get("scale_embedding", False),
        logit_bias=_BIAS in checkpoint.tensors,
    )


def sizes(config: dict[str, Any], half: str) -> dict[str, Any]:
    """The arguments of the "encoder" or the "decoder"."""
    return dict(
        num_layers=config[f"{half}_layers"],
        hidden_dim=config["d_model"],
        num_heads=config[f"{half}_attention_heads"],
        intermediate_dim=config[f"{half}_ffn_dim"],
        dropout=config.get("dropout", 0.1),
        activation=family.activation(config.get("activation_function", "gelu")),
    )


def _drop_stale_output_layer(checkpoint: Checkpoint) -> None:
    """Some OPUS-MT files hold a matrix from their conversion that the tied model never used."""
    embedding = family.embedding_name(checkpoint, "decoder.embed_tokens")
    if embedding != _HEAD and _HEAD in checkpoint.tensors:
        if not np.array_equal(checkpoint.tensor(embedding), checkpoint.tensor(_HEAD)):
            notify(
                f"{checkpoint.name}'s {_HEAD} is left out: it differs from the embedding, to which "
                "config.json ties it. To use it, set tie_word_embeddings to false there."
            )
        del checkpoint.tensors[_HEAD]


def links(checkpoint: Checkpoint, model: Any) -> Iterator[Link]:
    yield from family.outer_links(checkpoint, model)
    if _BIAS in checkpoint.tensors:
        yield Link(_BIAS, model.projection.bias, np.ravel)
    for half in ("encoder", "decoder"):
        stack = getattr(model, half)
        if stack.norm:
            yield from norm(f"{half}.layer_norm", stack.norm)
        if stack.input_norm:
            yield from norm(f"{half}.layernorm_embedding", stack.input_norm)
            name = f"{half}.embed_positions.weight"
            yield Link(name, stack.positions.table, lambda table: table[_POSITION_OFFSET:])
        yield from block_links(half, stack)


def block_links(half: str, stack: Any) -> Iterator[Link]:
    for i, block in enumerate(stack.blocks):
        layer = f"{half}.layers.{i}"
        yield from _attention(f"{layer}.self_attn", block, "self_attention")
        if half == "decoder":
            yield from _attention(f"{layer}.encoder_attn", block, "cross_attention")
        yield from dense(f"{layer}.fc1", block.feed_forward.expand)
        yield from dense(f"{layer}.fc2", block.feed_forward.contract)
        yield from norm(f"{layer}.final_layer_norm", block.feed_forward_residual.norm)


def _attention(theirs: str, block: Any, ours: str) -> Iterator[Link]:
    for short, full in {"q": "query", "k": "key", "v": "value", "out": "output"}.items():
        yield from dense(f"{theirs}.{short}_proj", getattr(getattr(block, ours), f"{full}_dense"))
    yield from norm(f"{theirs}_layer_norm", getattr(block, f"{ours}_residual").norm)


def _bart_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    config = checkpoint.config
    described = checkpoint.json("tokenizer.json", optional=True)
    ids, merges = byte_pair_files(checkpoint, described)
    added = set(added_tokens(checkpoint, described).values())
    notify_plain_text(checkpoint, sorted(added - {"<s>", "<pad>", "</s>", "<unk>", "<mask>"}))
    tokens, _ = filled({i: token for token, i in ids.items()}, config["vocab_size"])
    vocabulary = piece_models.byte_pairs(tokens, merges, "<unk>")

    bos_id, eos_id = config.get("bos_token_id", 0), checkpoint.end_id(2)
    start = checkpoint.start_id(eos_id)
    source = Side(vocabulary, prefix_ids=(bos_id,), suffix_ids=(eos_id,))
    target = Side(vocabulary, suffix_ids=(eos_id,))
    pad_id = config.get("pad_token_id", 1)
    return Tokenizer(Sides(source, target), pad_id, bos_id if start == eos_id else start, eos_id)


def _marian_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    config = checkpoint.config
    pad_id, eos_id = config["pad_token_id"], checkpoint.end_id(0)
    separate = checkpoint.tokenizer_config.get("separate_vocabs")
    joint = config.get("share_encoder_decoder_embeddings", True)

    def side(pieces: str, numbering: str, size: int) -> Side:
        tokens, spare = filled({i: token for token, i in checkpoint.json(numbering).items()}, size)
        languages = [token for token in tokens if re.fullmatch(_MARIAN_LANGUAGE, token)]
        control = [tokens[pad_id], tokens[eos_id], *spare]
        model = sentencepiece_model(checkpoint, pieces)
        vocabulary = piece_models.renumbered(model, tokens, control, languages)
        return Side(vocabulary, suffix_ids=(eos_id,))

    size = config["vocab_size"]
    source = side("source.spm", "vocab.json", size)
    target_size = size if joint else config.get("decoder_vocab_size") or size
    target = side("target.spm", "target_vocab.json" if separate else "vocab.json", target_size)
    start = checkpoint.start_id(config["decoder_start_token_id"])
    return Tokenizer(Sides(source, target, joint), pad_id, start, eos_id)


def _pegasus_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """Tokens for pretraining stand between SentencePiece's first two and its others."""
    offset = checkpoint.tokenizer_config.get("offset", 103)
    reserved = ["<mask_1>", "<mask_2>", *(f"<unk_{i}>" for i in range(2, offset))][:offset]
    pieces = read_pieces(
        checkpoint, "spiece.model", lambda own: dict(enumerate([*own[:2], *reserved, *own[2:]]))
    )
    pad_id, eos_id = checkpoint.config.get("pad_token_id", 0), checkpoint.end_id(1)
    control = [pieces.tokens[pad_id], pieces.tokens[eos_id], *reserved]
    side = Side(vocabulary_of(checkpoint, pieces, control), suffix_ids=(eos_id,))
    return Tokenizer(Sides(side, side), pad_id, checkpoint.start_id(pad_id), eos_id)


BART = Family(
    _bart_tokenizer,
    partial(make_model, positions="learned", normalize_first=False, normalize_inputs=True),
    links,
    5e-5,
)
MARIAN = Family(
    _marian_tokenizer,
    partial(make_model, positions="sinusoidal_split", normalize_first=False),
    links,
    1e-4,
    unused=_SINUSOIDS,
    task=Task.TRANSLATE,
)
PEGASUS = Family(
    _pegasus_tokenizer,
    partial(make_model, positions="sinusoidal_split", normalize_first=True),
    links,
    1e-4,
    unused=_SINUSOIDS,
    task=Task.SUMMARIZE,
)
