"""What a caller must know about a model to generate with it. Both exports store it."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from keras_seq2seq.errors import InputError, check_format_version
from keras_seq2seq.runtime.options import OPTIONS, SearchOptions
from keras_seq2seq.runtime.sources import SOURCE_KINDS, Sources
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer

FORMAT_VERSION = 1


class LengthRule(NamedTuple):
    """By default an output may have ceil(ratio * source length) + margin tokens."""

    ratio: float
    margin: int


@dataclass(frozen=True)
class Manifest:
    tokenizer: Tokenizer | None
    sources: Sources
    pad_id: int
    eos_id: int
    max_source_length: int
    max_target_length: int
    length_rule: LengthRule
    defaults: SearchOptions
    fixed_options: tuple[str, ...]  # those that cannot apply to this model's decoder

    def options(self, given: Mapping[str, Any]) -> SearchOptions:
        """Returns the defaults, overridden by each option that is given and not None."""
        given = {name: value for name, value in given.items() if value is not None}
        names = [option.name for option in OPTIONS]
        for name, value in given.items():
            if name not in names:
                raise InputError(f"{name} is not a search option. They are: {', '.join(names)}.")
            if name in self.fixed_options and value != getattr(self.defaults, name):
                raise InputError(
                    f"{name}={value!r} cannot apply to this model's decoder. Leave {name} out."
                )
        return dataclasses.replace(self.defaults, **given)

    def with_defaults(self, given: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, defaults=self.options(given))

    def option_inputs(self, options: SearchOptions) -> dict[str, int | float]:
        """Returns the options that a graph takes as inputs."""
        values = dataclasses.asdict(options)
        return {name: value for name, value in values.items() if name not in self.fixed_options}

    def to_metadata(self) -> dict[str, str]:
        values = {
            "format_version": FORMAT_VERSION,
            "pad_id": self.pad_id,
            "eos_id": self.eos_id,
            "sources": {"kind": self.sources.kind, **dataclasses.asdict(self.sources)},
            "max_source_length": self.max_source_length,
            "max_target_length": self.max_target_length,
            "length_rule": self.length_rule._asdict(),
            "defaults": dataclasses.asdict(self.defaults),
            "fixed_options": self.fixed_options,
            "tokenizer": self.tokenizer and self.tokenizer.describe(),
        }
        metadata = {key: json.dumps(value) for key, value in values.items()}
        for side in (self.tokenizer.target, self.tokenizer.source) if self.tokenizer else ():
            if isinstance(side.vocabulary, SubwordVocabulary):
                metadata["sentencepiece_model"] = side.vocabulary.assets()["model"]
        return metadata

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], origin: str) -> Self:
        def read(key: str) -> Any:
            try:
                return json.loads(metadata[key])
            except (KeyError, ValueError):
                raise InputError(
                    f"{origin} was not exported by keras-seq2seq: its metadata has no valid {key}."
                ) from None

        check_format_version(origin, read("format_version"), FORMAT_VERSION)
        sources, tokenizer = read("sources"), read("tokenizer")
        return cls(
            tokenizer=tokenizer and Tokenizer.from_description(tokenizer),
            sources=SOURCE_KINDS[sources.pop("kind")](**sources),
            pad_id=read("pad_id"),
            eos_id=read("eos_id"),
            max_source_length=read("max_source_length"),
            max_target_length=read("max_target_length"),
            length_rule=LengthRule(**read("length_rule")),
            defaults=SearchOptions(**read("defaults")),
            fixed_options=tuple(read("fixed_options")),
        )
