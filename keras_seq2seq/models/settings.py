"""What a model remembers beside its layers."""

from dataclasses import dataclass
from typing import Any

from keras_seq2seq.runtime.footprint import Footprint
from keras_seq2seq.runtime.options import SearchOptions
from keras_seq2seq.runtime.provenance import Provenance
from keras_seq2seq.runtime.sizes import Sizes
from keras_seq2seq.text.terms import TermStyle


@dataclass
class Settings:
    arguments: dict[str, Any]  # those of `Seq2Seq` that are plain values
    footprint: Footprint  # taken as the layers were built, before LoRA or `quantize` changes them
    sizes: Sizes  # likewise
    search_defaults: SearchOptions
    set_by_user: frozenset[str] = frozenset()  # those of them that training must leave alone
    term_style: TermStyle = TermStyle.FORCED
    folds_capitals: bool = False  # it has learnt to read them in small letters
    window: int | None = None  # the most source tokens that its checkpoint was trained on
    needs_language: bool = False  # it has several target languages, and nobody has chosen one
    fine_tuning_rate: float | None = None  # a pretrained model's
    has_new_tokens: bool = False
    provenance: Provenance = Provenance()
