"""Measuring a model: its size, and the memory that its search takes."""

import math
from numbers import Integral
from typing import Any

import keras

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.layers.attention import MultiHeadAttention
from keras_seq2seq.layers.recurrent import AdditiveAttention
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.models.decoders.parallel import ParallelDecoder
from keras_seq2seq.models.members import EnsembleDecoder
from keras_seq2seq.models.network import Network
from keras_seq2seq.models.wrapped import WholeModel
from keras_seq2seq.runtime.manifest import Footprint
from keras_seq2seq.runtime.options import MAX_LENGTH, MAX_MEMORY, OPTIONS

# Bytes for each number: four for each copy of it that a runtime holds at once.
# `benchmarks/memory.py` compares the result with what ONNX Runtime and TensorFlow take.
_ACTIVATION = 4 * 4
_SCORE = 4 * 4
_CACHED = 4 * 4
_LOGIT = 4 * 8
_MIXED = 4 * 2  # more for each member of an ensemble
_SAMPLED_LOGIT = 4 * 16  # the noise is a hash in 64 bits

_WIDE_BEAM = 8


def footprint_of(network: Network) -> Footprint:
    encoder, decoder, vocab_size = network.encoder, network.decoder, network.space.vocab_size
    if isinstance(decoder, WholeModel):
        position = _ACTIVATION * _widest(decoder, but=vocab_size)
        return Footprint(
            source_position=0,
            source_pair=0,
            hypothesis=_LOGIT * vocab_size,
            sample=_SAMPLED_LOGIT * vocab_size,
            output_token=position + _CACHED * vocab_size,
            attended_position=position,
            rerun_pair=_SCORE * _heads(decoder),
        )
    encoding = _ACTIVATION * _widest(encoder) + network.space.sources.position_bytes
    pair = _SCORE * _heads(encoder)
    if isinstance(decoder, ParallelDecoder):
        frame = _ACTIVATION * (_widest(decoder) + vocab_size)
        return Footprint(
            source_position=encoding + decoder.upsampling * frame,
            source_pair=max(pair, decoder.upsampling**2 * _SCORE * _heads(decoder)),
        )
    additive = any(isinstance(each, AdditiveAttention) for each in all_layers(decoder))
    members = sum(len(x.members) for x in all_layers(decoder) if isinstance(x, EnsembleDecoder))
    return Footprint(
        source_position=encoding + _CACHED * _cache_width(decoder, cross=True),
        source_pair=pair,
        hypothesis=_ACTIVATION * _widest(decoder) + (_LOGIT + _MIXED * members) * vocab_size,
        sample=_SAMPLED_LOGIT * vocab_size,
        output_token=_CACHED * _cache_width(decoder, cross=False),
        attended_position=_SCORE * (decoder.hidden_dim if additive else _heads(decoder)),
    )


def memory_for_windows(network: Network, footprint: Footprint) -> float:
    """A speech model's default `max_memory`. A user cannot split a window, so one must fit."""
    sources: Any = network.space.sources
    longest = min(network.decoder.max_length or MAX_LENGTH, sources.most_tokens(sources.positions))
    needed = math.ceil(footprint.gib(sources.positions, _WIDE_BEAM, longest, False))
    return min(max(needed, OPTIONS["max_memory"].default), MAX_MEMORY)


def _widest(stack: Encoder | Decoder, but: int = 0) -> int:
    """The most features that any of its layers gives for a position."""
    widths = {weight.shape[-1] for weight in stack.weights if weight.shape}
    return int(max(widths - {but} | {stack.hidden_dim}))


def _heads(stack: keras.layers.Layer) -> int:
    """At least 1, since a layer of a user's own may attend under any name."""
    heads = (getattr(layer, "num_heads", 1) for layer in all_layers(stack))
    return max(each if isinstance(each, int) else 1 for each in heads)


def _cache_width(decoder: Decoder, cross: bool) -> int:
    """The keys and values of one position, in all layers."""
    layers = [each for each in all_layers(decoder) if isinstance(each, MultiHeadAttention)]
    inner = sum(each.inner_dim for each in layers if each.cross == cross and each.built)
    return 2 * (inner or decoder.hidden_dim)


def sizes_of(network: Network) -> dict[str, Any]:
    """An encoder or a decoder of a user's own may not say how many layers it has."""

    def described(stack: Any) -> dict[str, Any]:
        layers = getattr(stack, "num_layers", None)
        layers = int(layers) if isinstance(layers, Integral) else None
        return {"kind": type(stack).__name__, "layers": layers, "width": int(stack.hidden_dim)}

    return {
        "parameters": sum(math.prod(weight.shape) for weight in network.weights),
        "encoder": described(network.encoder),
        "decoder": described(network.decoder),
    }
