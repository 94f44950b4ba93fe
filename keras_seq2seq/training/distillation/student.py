"""The model that learns from a teacher: a deep encoder, a shallow decoder and greedy search.

`given` holds the options of `distill`.
"""

import inspect
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_seq2seq.data.short_strings import ShortStrings
from keras_seq2seq.documents.direction import own_languages
from keras_seq2seq.layers.positions import POSITIONS
from keras_seq2seq.models.copying import merged, quantized_layers
from keras_seq2seq.models.decoders.parallel import ParallelDecoder
from keras_seq2seq.models.decoders.ssru import SSRUDecoder
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder, is_stock
from keras_seq2seq.models.interface import network_of, settings_of
from keras_seq2seq.models.members import EnsembleDecoder
from keras_seq2seq.models.presets import DECODERS, DROPOUT, TRANSFORMER_SIZES, preset_stacks
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.models.transformer_stack import TransformerStack
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.prompts import prefix_of
from keras_seq2seq.runtime.provenance import Distilled
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import LANGUAGE_TAG
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.model_choice import Given, upsampling_for

_ENCODER_LAYERS, _DECODER_LAYERS = 6, 2
_SHALLOWER = 3  # times than a donor's decoder, or it would be little faster
# A run goes on with these, whatever the defaults are by then. By their names in its record.
_KEPT = {"decoder_layers": "decoder.num_layers", "dropout": "decoder.dropout"}
_MANY_PAIRS = 200_000  # from here on, `small` is worth its cost
_TYING = ("tie_embeddings", "scale_embeddings", "logit_scale", "logit_bias", "share_bos_eos")
_FOLLOWED = ("task", "split_sentences", "protect", "glossary")  # they mean the same in any tokens
_STOCK_DECODERS = (TransformerDecoder, SSRUDecoder, ParallelDecoder)
_STEPS = ("self_attention", "ssru", "cross_attention", "feed_forward")
_BLOCK_PARTS = (*_STEPS, *(f"{name}_residual" for name in _STEPS))


class _Donor(NamedTuple):
    encoder: Any
    decoder: Any
    outer: list[Any]  # the embeddings and the output layer
    tying: dict[str, Any]


def make_student(
    teacher: Any, manifest: Manifest, pairs: Sequence[Any], folder: RunFolder, given: Given
) -> Seq2Seq:
    """`manifest` is the teacher's, with the options that it wrote the targets with."""
    given = {x: folder.record[key] for x, key in _KEPT.items() if key in folder.record} | given
    preset = given.get("preset", "tiny" if len(pairs) < _MANY_PAIRS else "small")
    donor = _donor(teacher, preset, given)
    tokenizer = manifest.text_tokenizer() if donor else _tokenizer(manifest, pairs, folder, given)
    strings = None if donor or "decoder" in given else ShortStrings.of(pairs)
    if strings:  # `train` knows best what learns those
        own: Given = {name: given[name] for name in ("preset", "dropout") if name in given}
        given = strings.model_options(own) | given
    kind = given.get("decoder", "ssru")
    options: Given = {x: given[x] for x in ("attention", "token_dropout") if x in given}
    if kind == "parallel":  # its layers run once for all tokens, and so cost little
        options["upsampling"] = upsampling_for(pairs, tokenizer)
    elif not strings:
        most = max(donor.decoder.num_layers // _SHALLOWER, 1) if donor else _DECODER_LAYERS
        given = {"decoder_layers": min(_DECODER_LAYERS, most)} | given
    if donor:
        student = _heir(donor, tokenizer, kind, given, options)
    else:
        kinds = str(given.get("preset", preset)), given.get("encoder", "transformer"), kind
        depth = given.get("encoder_layers", None if strings else _ENCODER_LAYERS)
        sizes = given.get("dropout", DROPOUT), depth, given.get("decoder_layers")
        student = Seq2Seq(*preset_stacks(*kinds, *sizes, **options), tokenizer)

    defaults: dict[str, Any] = {name: getattr(manifest.defaults, name) for name in _FOLLOWED}
    defaults["beam_size"] = 1
    fixed = network_of(student).decoding.fixed_options
    student.set_search_defaults(**{k: v for k, v in defaults.items() if k not in fixed})
    framing = manifest.text_tokenizer()
    event = Distilled(prefix_of(framing), *own_languages(framing, manifest.provenance))
    settings_of(student).provenance = manifest.provenance.then(event)
    encoder, decoder = student.encoder, student.decoder
    start = " It starts from " + ("the teacher's weights." if donor else "random weights.")
    folder.say(
        f"The student has {encoder.num_layers} + {decoder.num_layers} layers of width "
        f"{decoder.hidden_dim}, the {kind} decoder and {tokenizer.vocab_size:,} tokens."
        + ("" if folder.started else start)
    )
    return student


def _tokenizer(
    manifest: Manifest, pairs: Sequence[Any], folder: RunFolder, given: Given
) -> Tokenizer:
    """Subwords are learnt anew: a large vocabulary would be most of a student's work."""
    if folder.started and folder.tokenizer.exists():
        return Tokenizer.load(folder.tokenizer)
    sides = sides_of(manifest.text_tokenizer())
    has_subwords = any(isinstance(side.vocabulary, SubwordVocabulary) for side in sides.both)
    if not has_subwords and "vocab_size" not in given:
        return manifest.text_tokenizer()
    typed = {found[1] for source, _ in pairs if (found := re.match(f"({LANGUAGE_TAG}) ", source))}
    used = (x for x in sides.special_tokens if any(x in "".join(pair) for pair in pairs))
    return Tokenizer.train(
        pairs,
        given.get("vocab_size"),
        lowercase=all(side.lowercase for side in sides.both),
        special_tokens=sorted({*typed, *used}),
    )


def _donor(teacher: Any, preset: str, given: Given) -> _Donor | None:
    """The teacher, or an ensemble's first member, if the student can have its weights.

    For that it must be a Transformer of the preset's width. By default it may be narrower.
    """
    if not isinstance(teacher, Seq2Seq) or quantized_layers(teacher) or "vocab_size" in given:
        return None
    teacher = merged(teacher)
    layers: list[Any] = network_of(teacher).layers
    tying = {name: settings_of(teacher).arguments[name] for name in _TYING}
    while isinstance(layers[1], EnsembleDecoder):
        layers, tying = [each.members[0] for each in layers], tying | layers[1].tying[0]
    encoder, decoder, *outer = layers
    width, wanted = encoder.hidden_dim, TRANSFORMER_SIZES[preset]["hidden_dim"]
    fits = width == wanted or width < wanted and "preset" not in given
    is_transformer = is_stock(encoder) and type(decoder) in _STOCK_DECODERS
    return _Donor(encoder, decoder, outer, tying) if fits and is_transformer else None


def _heir(
    donor: _Donor, tokenizer: Tokenizer, kind: str, given: Given, options: dict[str, Any]
) -> Seq2Seq:
    """A model like the donor, with all its weights that have a place there."""

    def config(stack: Any, layers: int | None) -> dict[str, Any]:
        known = inspect.signature(TransformerStack.__init__).parameters
        sizes = {name: value for name, value in stack.get_config().items() if name in known}
        own = {"num_layers": layers or stack.num_layers, "dropout": given.get("dropout", DROPOUT)}
        return sizes | own

    writing = config(donor.decoder, given.get("decoder_layers")) | options
    if kind == "ssru" and writing.get("positions") not in POSITIONS:
        writing["positions"] = "sinusoidal"
    encoder = TransformerEncoder(**config(donor.encoder, given.get("encoder_layers")))
    student = Seq2Seq(encoder, DECODERS[kind][0](**writing), tokenizer, **donor.tying)

    parts = list(zip(network_of(student).layers[2:], donor.outer, strict=True))
    for ours, theirs in (student.encoder, donor.encoder), (student.decoder, donor.decoder):
        parts += _same_parts(ours, theirs, ("positions", "input_norm", "norm"))
        # The first, the last and evenly spaced others, as in Shleifer and Rush (2020).
        places = np.linspace(0, theirs.num_layers - 1, ours.num_layers).round().astype(int)
        for block, place in zip(ours.blocks, places, strict=True):
            parts += _same_parts(block, theirs.blocks[place], _BLOCK_PARTS)
    for ours, theirs in parts:
        ours.set_weights(theirs.get_weights())
    return student


def _same_parts(ours: Any, theirs: Any, names: Sequence[str]) -> list[tuple[Any, Any]]:
    both = ((getattr(ours, name, None), getattr(theirs, name, None)) for name in names)
    return [(mine, other) for mine, other in both if mine and type(mine) is type(other)]
