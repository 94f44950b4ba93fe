"""What a caller must know about a model to generate with it. Every export stores it."""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from keras_seq2seq.corpus.glossary import read_glossary
from keras_seq2seq.errors import InputError, check_format_version
from keras_seq2seq.runtime import framing
from keras_seq2seq.runtime.footprint import Footprint
from keras_seq2seq.runtime.option_kinds import Number, SearchSwitch, Switch
from keras_seq2seq.runtime.options import (
    MAX_SUPPRESSED,
    OPTIONS,
    SearchOptions,
    check_names,
    options_of_kind,
)
from keras_seq2seq.runtime.provenance import Provenance
from keras_seq2seq.runtime.sizes import Sizes
from keras_seq2seq.runtime.sources import SOURCE_KINDS, Sources, TokenSources
from keras_seq2seq.runtime.text_rules import TEXT_RULES
from keras_seq2seq.text.rewriting import Rewriter
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.terms import Glossary, TermStyle
from keras_seq2seq.text.tokenizer import (
    Tokenizer,
    describe_tokenizer,
    sides_of,
    tokenizer_from_description,
)

IDS_FORMAT, TEXT_FORMAT = 1, 2  # the versions of a file that takes ids, and text

# The further inputs of a search from left to right, with their ranks. Empty ones ask for nothing.
_FIRST_ARRAY_INPUTS = {"suppress_ids": 1, "prefix_ids": 2, "constraint_ids": 3, "row_seeds": 1}
ARRAY_INPUTS = _FIRST_ARRAY_INPUTS | {"constraint_kinds": 2}

# The first release knows these options, and refuses a file that names another among its defaults.
_FIRST_OPTIONS = """beam_size n_best max_length min_length length_penalty early_stopping
    repetition_penalty no_repeat_ngram_size temperature top_k top_p seed split_sentences protect
    suppress_tokens glossary"""
NEWER_OPTIONS = [name for name in OPTIONS if name not in _FIRST_OPTIONS.split()]

_SEARCH_INPUTS = options_of_kind(Number, SearchSwitch)
_INPUT_TYPES: dict[object, type] = {int: np.int64, float: np.float32, bool: np.bool_}

_rewriter = lru_cache(8)(Rewriter)  # its tables outlive a call


class LengthRule(NamedTuple):
    """By default an output may have ceil(ratio * source length) + margin tokens."""

    ratio: float
    margin: int


@dataclass(frozen=True)
class Manifest:
    tokenizer: Tokenizer | None
    sources: Sources
    vocab_size: int
    pad_id: int
    eos_id: int
    max_source_length: int
    max_target_length: int
    length_rule: LengthRule
    defaults: SearchOptions
    fixed_options: tuple[str, ...]  # those that cannot apply to this model's decoder
    term_style: TermStyle = TermStyle.FORCED
    lacks: tuple[str, ...] = ()  # the options and inputs that came after this file was exported
    footprint: Footprint | None = None  # a file that lacks `max_memory` has none
    sizes: Sizes | None = None  # an older file has none
    provenance: Provenance = Provenance()
    frozen: bool = False  # the file follows its defaults, and has no inputs for others
    folds_capitals: bool = False  # it reads a sentence in capitals in small letters

    @property
    def rewriter(self) -> Rewriter:
        # A search without kinds would not take the token "1." for the end of X1.
        apart = "constraint_kinds" in self.lacks
        return _rewriter(self.text_tokenizer(), self.term_style, apart, self.folds_capitals)

    @property
    def source_tokenizer(self) -> Tokenizer | None:
        """None also where the sources are vectors."""
        return self.tokenizer if isinstance(self.sources, TokenSources) else None

    @property
    def autoregressive(self) -> bool:
        return "beam_size" not in self.fixed_options

    @property
    def can_protect(self) -> bool:
        return self.defaults.protect if self.frozen else "protect" not in self.fixed_options

    def options(self, given: Mapping[str, Any]) -> SearchOptions:
        """Returns the defaults, overridden by each option that is given and not None."""
        given = {name: value for name, value in given.items() if value is not None}
        check_names(given)
        if "suppress_tokens" in given:
            given["suppress_tokens"] = self._token_ids(given["suppress_tokens"])
        if "glossary" in given:
            given["glossary"] = self._glossary(given["glossary"])
        if self.frozen and self.tokenizer:
            given = framing.without_own(self.tokenizer, given)
        for name, value in given.items():
            if name in self.fixed_options and value != getattr(self.defaults, name):
                raise InputError(
                    f"{name}={value!r:.40} cannot apply to this model's decoder. Leave {name} out."
                )
            if self.frozen and value != (own := getattr(self.defaults, name)):
                has = f"another {name}" if name in framing.FRAMING else f"{name}={own!r:.40}"
                raise InputError(
                    f"A LiteRT file's options are fixed, and this one has {has}. "
                    f"For {value!r:.40}, export the model again with that."
                )
            if name in self.lacks and value != getattr(self.defaults, name):
                raise InputError(
                    f"This file is older than the option {name}, and cannot follow "
                    f"{name}={value!r:.40}. Export the model again."
                )
        return self.defaults.replace(**given | framing.checked(self.source_tokenizer, given))

    def with_defaults(self, given: Mapping[str, Any]) -> Self:
        """The languages and the prefix go into the tokenizer, and so are never among them."""
        options = self.options(given)
        defaults = options.replace(**dict.fromkeys(framing.FRAMING))
        manifest = dataclasses.replace(self, defaults=defaults)
        if self.tokenizer is None or defaults == options:
            return manifest
        return manifest.with_tokenizer(framing.with_framing(self.tokenizer, vars(options)))

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """Takes one that differs from its own only in how it frames a text."""
        return dataclasses.replace(self, tokenizer=tokenizer, sources=TokenSources.of(tokenizer))

    def option_inputs(self, options: SearchOptions) -> dict[str, np.ndarray]:
        """Returns a value for each optional input of the graph."""
        inputs: dict[str, np.ndarray] = {
            name: np.array(getattr(options, name), _INPUT_TYPES[type(option.default)])
            for name, option in _SEARCH_INPUTS.items()
            if name not in self.fixed_options
        }
        if self.autoregressive:
            inputs |= {name: np.zeros([0] * n, np.int64) for name, n in ARRAY_INPUTS.items()}
            inputs["suppress_ids"] = np.array(options.suppress_tokens, np.int64)
        if self.source_tokenizer and "prefix" not in self.lacks:
            inputs |= framing.graph_inputs(self.source_tokenizer, options)
        return {name: value for name, value in inputs.items() if name not in self.lacks}

    def switch_inputs(self) -> dict[str, np.ndarray]:
        """The further optional inputs of a graph that takes text."""
        names = (name for name in options_of_kind(Switch) if name not in _SEARCH_INPUTS)
        given = (name for name in names if name not in self.fixed_options)
        return {name: np.array(getattr(self.defaults, name)) for name in given}

    def target_ids(self, ids: Iterable[Any]) -> tuple[int, ...]:
        """Checks ids that a caller gives for the output."""
        array = np.array(list(ids))
        if array.ndim != 1 or array.size and array.dtype.kind not in "iu":
            raise InputError(f"Expected a str or a list of ids; got {ids!r:.80}.")
        outside = array[(array < 0) | (array >= self.vocab_size)]
        if outside.size:
            raise InputError(f"Id {outside[0]} is outside the vocabulary of {self.vocab_size}.")
        return tuple(array.tolist())

    def text_tokenizer(self) -> Tokenizer:
        if self.tokenizer is None:
            raise InputError("This model has no tokenizer, so it takes ids and not text.")
        return self.tokenizer

    def _token_ids(self, tokens: Iterable[int | str]) -> tuple[int, ...]:
        """A text stands for each token that spells it, with or without a space before it."""
        ids: list[Any] = []
        for token in [tokens] if isinstance(tokens, str) else tokens:
            if not isinstance(token, str):
                ids.append(token)
            elif found := sides_of(self.text_tokenizer()).target.ids_of_token(token):
                ids += found
            else:
                raise InputError(f"{token!r} is not a single token, so it cannot be suppressed.")
        if len(ids) > MAX_SUPPRESSED:
            raise InputError(f"At most {MAX_SUPPRESSED:,} tokens can be suppressed.")
        return self.target_ids(ids)

    def _glossary(self, given: Any) -> Glossary | None:
        if isinstance(given, Glossary):
            return given
        entries: list[tuple[str, str, Any]]
        if isinstance(given, str | os.PathLike):
            entries = read_glossary(given)
        else:
            pairs = given.items() if isinstance(given, Mapping) else given
            entries = [(source, target, "The glossary") for source, target in pairs]
        if entries:
            self.text_tokenizer()
        return Glossary.of(entries) if entries else None

    def to_metadata(self, takes_text: bool = False) -> dict[str, str]:
        defaults = self.defaults.describe()
        newer = {name: defaults.pop(name) for name in NEWER_OPTIONS}
        terms = defaults["glossary"]
        if terms:  # for clients that force ids; with -1 the search refuses what they cannot serve
            forced = _rewriter(self.text_tokenizer(), TermStyle.FORCED).term_ids
            defaults["glossary"] = {words: forced(term) or [-1] for words, term in terms.items()}
        values = {
            "format_version": TEXT_FORMAT if takes_text else IDS_FORMAT,
            **{name: getattr(self, name) for name in _NUMBERS},
            "sources": {"kind": self.sources.kind, **dataclasses.asdict(self.sources)},
            "length_rule": self.length_rule._asdict(),
            "footprint": self.footprint and dataclasses.asdict(self.footprint),
            "sizes": self.sizes,
            "provenance": self.provenance.describe(),
            "defaults": defaults,
            "newer_defaults": newer,
            "glossary": terms,
            "term_style": self.term_style,
            "folds_capitals": self.folds_capitals,
            "steering_inputs": list(ARRAY_INPUTS),
            "fixed_options": self.fixed_options,
            "tokenizer": self.tokenizer and describe_tokenizer(self.tokenizer),
        }
        metadata = {key: json.dumps(value) for key, value in values.items()}
        if takes_text:  # the rest is for a client that must handle text by itself
            return metadata
        metadata["text_rules"] = json.dumps(TEXT_RULES)
        for side in (
            (sides_of(self.tokenizer).target, sides_of(self.tokenizer).source)
            if self.tokenizer
            else ()
        ):
            if side.vocabulary.kind == SubwordVocabulary.kind:
                metadata["sentencepiece_model"] = side.vocabulary.assets()["model"]
        return metadata

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], origin: str) -> Self:
        def read(key: str, formerly: Any = None) -> Any:
            try:
                return json.loads(metadata[key]) if key in metadata or not formerly else formerly
            except (KeyError, ValueError):
                raise InputError(
                    f"{origin} was not exported by keras-seq2seq: its metadata has no valid {key}."
                ) from None

        check_format_version(origin, read("format_version"), TEXT_FORMAT)
        sources, described, defaults = read("sources"), read("tokenizer"), read("defaults")
        tokenizer = described and tokenizer_from_description(described)
        if "glossary" in metadata:
            defaults["glossary"] = read("glossary")
        if "newer_defaults" in metadata:
            defaults |= read("newer_defaults")
        later = [name for name in NEWER_OPTIONS if name not in defaults]
        defaults |= {name: OPTIONS[name].formerly for name in later}
        arrays = read("steering_inputs", _FIRST_ARRAY_INPUTS)
        footprint, sizes, provenance = (
            read(key) if key in metadata else None for key in ("footprint", "sizes", "provenance")
        )
        return cls(
            tokenizer=tokenizer,
            term_style=TermStyle(read("term_style", TermStyle.FORCED)),
            folds_capitals="folds_capitals" in metadata and bool(read("folds_capitals")),
            lacks=(*later, *(ARRAY_INPUTS.keys() - arrays)),
            sources=SOURCE_KINDS[sources.pop("kind")](**sources),
            footprint=footprint and Footprint(**footprint),
            sizes=sizes,
            provenance=Provenance.from_description(provenance, origin),
            length_rule=LengthRule(**read("length_rule")),
            defaults=SearchOptions.from_description(defaults, tokenizer),
            fixed_options=tuple(read("fixed_options")),
            **{name: read(name) for name in _NUMBERS},
        )


_NUMBERS = ("vocab_size", "pad_id", "eos_id", "max_source_length", "max_target_length")
