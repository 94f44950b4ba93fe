"""All that the rest of the package reads of a `Seq2Seq`, beside its public members."""

from dataclasses import dataclass
from typing import Any

import keras

from keras_seq2seq.models.network import Network
from keras_seq2seq.runtime.manifest import Footprint, Manifest
from keras_seq2seq.runtime.options import MAX_LENGTH, SearchOptions
from keras_seq2seq.runtime.provenance import Provenance, Trained
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import sides_of


@dataclass
class Settings:
    """What a model remembers beside its layers."""

    arguments: dict[str, Any]  # those of `Seq2Seq` that are plain values
    footprint: Footprint  # taken as the layers were built, before LoRA or `quantize` changes them
    sizes: dict[str, Any]  # likewise
    search_defaults: SearchOptions
    set_by_user: frozenset[str] = frozenset()  # those of them that training must leave alone
    term_style: TermStyle = TermStyle.FORCED
    folds_capitals: bool = False  # it has learnt to read them in small letters
    window: int | None = None  # the most source tokens that its checkpoint was trained on
    needs_language: bool = False  # it has several target languages, and nobody has chosen one
    fine_tuning_rate: float | None = None  # a pretrained model's
    has_new_tokens: bool = False
    provenance: Provenance = Provenance()


def network_of(model: keras.Model) -> Network:
    return model._network


def settings_of(model: keras.Model) -> Settings:
    return model._settings


def record_training(model: keras.Model, training: Trained) -> None:
    settings = settings_of(model)
    settings.provenance = settings.provenance.with_training(training)


def manifest_of(model: keras.Model) -> Manifest:
    """As the model is now: training changes its length rule."""
    network, settings, tokenizer = network_of(model), settings_of(model), model.tokenizer
    forced = len(sides_of(tokenizer).target.prefix_ids) if tokenizer else 0
    return Manifest(
        tokenizer=tokenizer,
        sources=network.space.sources,
        vocab_size=network.space.vocab_size,
        pad_id=network.space.ids.pad,
        eos_id=network.space.ids.end,
        max_source_length=_tightest(
            network.encoder.max_length,
            network.decoding.longest_source,
            network.space.sources.max_length,
        ),
        max_target_length=_tightest(network.decoder.max_length) - forced,
        length_rule=model.length_statistics.rule(pretrained=bool(settings.fine_tuning_rate)),
        defaults=settings.search_defaults,
        fixed_options=(*network.decoding.fixed_options, *network.space.sources.fixed_options),
        term_style=settings.term_style,
        folds_capitals=settings.folds_capitals,
        window=_window(settings, model.length_statistics.longest_source()),
        needs_language=settings.needs_language,
        footprint=settings.footprint,
        sizes=settings.sizes,
        provenance=settings.provenance,
    )


def _window(settings: Settings, longest_source: int) -> int | None:
    if settings.fine_tuning_rate and not settings.window:  # its checkpoint's is not known
        return None
    return max(settings.window or 0, longest_source) or None


def _tightest(*limits: int | None) -> int:
    return min(limit for limit in (*limits, MAX_LENGTH) if limit is not None)
