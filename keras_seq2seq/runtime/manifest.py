"""What a caller must know about a model to generate with it. Every export stores it."""

import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from keras_seq2seq.corpus.pairs import read_glossary
from keras_seq2seq.errors import InputError, check_format_version
from keras_seq2seq.runtime import prompts
from keras_seq2seq.runtime.options import (
    MAX_SUPPRESSED,
    Number,
    SearchOptions,
    SearchSwitch,
    Switch,
    Task,
    check_names,
    options_of_kind,
)
from keras_seq2seq.runtime.provenance import Provenance
from keras_seq2seq.runtime.results import OUTPUTS, SPEECH_OUTPUTS
from keras_seq2seq.runtime.sources import AudioSources, Sources
from keras_seq2seq.runtime.sources.tokens import checked_ids
from keras_seq2seq.runtime.upgrade import upgraded_metadata
from keras_seq2seq.text.rewriting import Rewriter
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.terms import Glossary, TermStyle
from keras_seq2seq.text.tokenizer import (
    Tokenizer,
    describe_tokenizer,
    sides_of,
    tokenizer_from_description,
)

GIB = 2**30
FORMAT_VERSION = 3

# The further inputs of a search from left to right, with their ranks. Empty ones ask for nothing.
ARRAY_INPUTS = {
    "suppress_ids": 1,
    "prefix_ids": 2,
    "constraint_ids": 3,
    "row_seeds": 1,
    "constraint_kinds": 2,
}

_SEARCH_INPUTS = options_of_kind(Number, SearchSwitch)
_INPUT_TYPES: dict[object, type] = {int: np.int64, float: np.float32, bool: np.bool_}

_rewriter = lru_cache(8)(Rewriter)  # its tables outlive a call


@dataclass(frozen=True)
class Footprint:
    """A search's memory beside the weights: a row's bytes for each thing that the names say."""

    source_position: int
    source_pair: int  # of positions, in self-attention
    hypothesis: int = 0
    sample: int = 0  # more for a hypothesis that is sampled
    output_token: int = 0  # of a hypothesis
    attended_position: int = 0  # of the source, by a hypothesis
    rerun_pair: int = 0  # of positions, if each hypothesis runs the whole model at each step

    def gib(
        self, source: Any, beam: Any, output: Any, sampled: Any, maximum: Callable[..., Any] = max
    ) -> Any:
        """Takes a row's sizes and 1 or 0, as numbers or, with their `maximum`, as float tensors."""
        hypothesis = (
            self.hypothesis
            + self.sample * sampled
            + self.output_token * output
            + self.attended_position * source
            + self.rerun_pair * (source * source + output * output)
        )
        # The search starts once the encoder has freed its attention scores.
        passing = maximum(self.source_pair * source * source, beam * hypothesis)
        return (self.source_position * source + passing) / float(GIB)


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
    footprint: Footprint = Footprint(0, 0)
    sizes: dict[str, Any] | None = None  # its `parameters`, `encoder` and `decoder`
    provenance: Provenance = Provenance()
    frozen: bool = False  # the file follows its defaults, and has no inputs for others
    graph_tokenizes: bool = False  # the file takes no ids, so a row's source is its UTF-8
    newer_options: tuple[str, ...] = ()  # those that came after the file was exported
    spaces_stand_ins: bool = False
    folds_capitals: bool = False  # it reads a sentence in capitals in small letters
    window: int | None = None  # the most source tokens that it was trained on, if that is known
    needs_language: bool = False  # it has several target languages, and nobody has chosen one

    @property
    def rewriter(self) -> Rewriter:
        rules = self.term_style, self.spaces_stand_ins, self.folds_capitals
        return _rewriter(self.text_tokenizer(), *rules)

    @property
    def source_tokenizer(self) -> Tokenizer | None:
        """The tokenizer, if it encodes the sources too."""
        return self.tokenizer if self.sources.tokenized else None

    @property
    def transcribes(self) -> bool:
        """Then its graph takes recordings of any length, and gives text and times."""
        return isinstance(self.sources, AudioSources)

    @property
    def audio(self) -> AudioSources:
        assert isinstance(self.sources, AudioSources)
        return self.sources

    @property
    def first_timestamp(self) -> int:
        """The id from which on all are timestamps. Without any, it is the vocabulary's size."""
        first = SpeechTokens.of(self.text_tokenizer()).first_timestamp
        return first if first and self.audio.timestamps else self.vocab_size

    @property
    def outputs(self) -> tuple[str, ...]:
        """Those of its graph that Python reads."""
        return SPEECH_OUTPUTS if self.transcribes else OUTPUTS

    @property
    def autoregressive(self) -> bool:
        return "beam_size" not in self.fixed_options

    @property
    def can_protect(self) -> bool:
        return self.defaults.protect if self.frozen else "protect" not in self.fixed_options

    @property
    def can_steer(self) -> bool:
        """Whether a search can be made to write some tokens, and not to repeat itself."""
        return self.autoregressive and not self.frozen

    def options(self, given: Mapping[str, Any]) -> SearchOptions:
        """Returns the defaults, overridden by each option that is given and not None."""
        given = {name: value for name, value in given.items() if value is not None}
        check_names(given)
        if "suppress_tokens" in given:
            given["suppress_tokens"] = self._token_ids(given["suppress_tokens"])
        if "glossary" in given:
            given["glossary"] = self._glossary(given["glossary"])
        if self.frozen and self.tokenizer:
            given = prompts.without_own(self.tokenizer, given)
        for name, value in given.items():
            if value != getattr(self.defaults, name):
                self._check_can_change(name, value)
        given |= prompts.checked_prompt(self.tokenizer, given, self.sources.tokenized)
        options = self.defaults.replace(**given)
        if options.task == self.defaults.task:
            return options
        settled = (*given, *self.fixed_options)
        following = Task(options.task).defaults.items()
        return options.replace(**{name: x for name, x in following if name not in settled})

    def _check_can_change(self, name: str, value: Any) -> None:
        asked = f"{name}={value!r:.40}"
        if name in self.fixed_options:
            part = "" if name in self.sources.fixed_options else "'s decoder"
            raise InputError(f"{asked} cannot apply to this model{part}. Leave {name} out.")
        if self.frozen:
            own = getattr(self.defaults, name)
            has = f"another {name}" if name in prompts.PROMPT else f"{name}={own!r:.40}"
            raise InputError(
                f"A LiteRT file's options are fixed, and this one has {has}. "
                f"For {value!r:.40}, export the model again with that."
            )
        if name in self.newer_options:
            raise InputError(
                f"This file is older than the option {name}, and cannot follow {asked}. "
                "Export the model again."
            )

    def with_defaults(self, given: Mapping[str, Any]) -> Self:
        """The languages and the prefix go into the tokenizer, and so are never among them."""
        options = self.options(given)
        defaults = options.replace(**dict.fromkeys(prompts.PROMPT))
        needs_language = self.needs_language and not options.target_language
        manifest = dataclasses.replace(self, defaults=defaults, needs_language=needs_language)
        if self.tokenizer is None or defaults == options:
            return manifest
        return manifest.with_tokenizer(prompts.with_prompt(self.tokenizer, vars(options)))

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """Takes one that differs from its own only in how it frames a text."""
        sources = self.sources.with_tokenizer(tokenizer)
        return dataclasses.replace(self, tokenizer=tokenizer, sources=sources)

    def option_inputs(self, options: SearchOptions) -> dict[str, np.ndarray]:
        """Returns a value for each optional input of the graph."""
        inputs: dict[str, np.ndarray] = {
            name: np.array(getattr(options, name), _INPUT_TYPES[type(option.default)])
            for name, option in _SEARCH_INPUTS.items()
            if name not in self.fixed_options
        }
        if self.autoregressive:
            arrays = {} if self.transcribes else ARRAY_INPUTS
            inputs |= {name: np.zeros([0] * rank, np.int64) for name, rank in arrays.items()}
            inputs["suppress_ids"] = np.array(options.suppress_tokens, np.int64)
        if self.transcribes:
            inputs["repair"] = np.array(options.repair)
            inputs |= prompts.speech_inputs(self.text_tokenizer(), options)
        elif self.tokenizer:
            inputs |= prompts.prompt_inputs(self.tokenizer, options, self.sources.tokenized)
        return inputs

    def switch_inputs(self) -> dict[str, np.ndarray]:
        """The further optional inputs of a graph that takes text."""
        names = (name for name in options_of_kind(Switch) if name not in _SEARCH_INPUTS)
        given = (name for name in names if name not in self.fixed_options)
        return {name: np.array(getattr(self.defaults, name)) for name in given}

    def target_ids(self, ids: Iterable[Any]) -> tuple[int, ...]:
        """Checks ids that a caller gives for the output."""
        return tuple(checked_ids(list(ids), self.vocab_size).tolist())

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

    def to_metadata(self) -> dict[str, str]:
        values = {
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in _PLAIN},
            "sources": self.sources.describe(),
            "length_rule": self.length_rule._asdict(),
            "footprint": dataclasses.asdict(self.footprint),
            "provenance": self.provenance.describe(),
            "defaults": self.defaults.describe(),
            "term_style": self.term_style,
            "fixed_options": self.fixed_options,
            **prompts.described_prompt(self.tokenizer),  # only for clients
            "tokenizer": self.tokenizer and describe_tokenizer(self.tokenizer),
        }
        return {key: json.dumps(value) for key, value in values.items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], origin: str) -> Self:
        stored = {}
        for key, value in metadata.items():
            with suppress(ValueError):  # other tools add entries of their own
                stored[key] = json.loads(value)
        try:
            check_format_version(origin, stored["format_version"], FORMAT_VERSION)
            return cls._from_values(stored, origin)
        except KeyError as error:
            raise InputError(
                f"{origin} was not exported by keras-seq2seq: its metadata has no valid "
                f"{error.args[0]}."
            ) from None

    @classmethod
    def _from_values(cls, stored: dict[str, Any], origin: str) -> Self:
        tokenizer = stored["tokenizer"] and tokenizer_from_description(stored["tokenizer"])
        if stored["format_version"] < FORMAT_VERSION:
            stored = upgraded_metadata(stored, tokenizer)
        known = stored.get("known_options", stored["defaults"])
        return cls(
            tokenizer=tokenizer,
            term_style=TermStyle(stored["term_style"]),
            newer_options=tuple(x for x in (*_SEARCH_INPUTS, *prompts.PROMPT) if x not in known),
            spaces_stand_ins=stored.get("spaces_stand_ins", False),
            sources=Sources.from_description(stored["sources"]),
            footprint=Footprint(**stored["footprint"]),
            provenance=Provenance.from_description(stored["provenance"], origin),
            length_rule=LengthRule(**stored["length_rule"]),
            defaults=SearchOptions.from_description(stored["defaults"]),
            fixed_options=tuple(stored["fixed_options"]),
            **{name: stored[name] for name in _PLAIN},
        )


_PLAIN = (
    *("vocab_size", "pad_id", "eos_id", "max_source_length", "max_target_length"),
    *("sizes", "folds_capitals", "window", "needs_language"),
)
