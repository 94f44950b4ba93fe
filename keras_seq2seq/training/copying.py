"""What a model can learn of copying, and how it then wants a glossary's terms written."""

from collections.abc import Sequence

import numpy as np

from keras_seq2seq.data.copy_pairs import CopyPairs
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.pair_encoder import LengthLimits
from keras_seq2seq.data.pair_rewriting import TermProbe
from keras_seq2seq.models.decoders.parallel import ParallelDecoder
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generators.base import SourceError
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.training.validation import greedy_outputs


def teach_copying(
    model: Seq2Seq, pairs: EncodedPairs, limits: LengthLimits, seed: int
) -> CopyPairs | None:
    """Rewrites some pairs, if that can be done."""
    assert model.tokenizer is not None
    if isinstance(model.decoder, ParallelDecoder):  # its search cannot force a term
        return None
    return CopyPairs.of(pairs, model.tokenizer, _style_to_teach(model), limits, seed)


def choose_term_style(model: Seq2Seq, probes: Sequence[TermProbe]) -> None:
    """Annotations are noise to a model until it has learnt them, and then it copies most terms."""
    assert model.tokenizer is not None
    if not probes:
        return
    try:
        outputs = greedy_outputs(model, [np.array(model.tokenizer.encode(x)) for x, _ in probes])
    except SourceError:  # the training will say what is wrong with the weights
        outputs = []
    copied = sum(term in output for (_, term), output in zip(probes, outputs, strict=False))
    learnt = copied > len(probes) / 2
    settings_of(model).term_style = TermStyle.ANNOTATED if learnt else TermStyle.FORCED


def _style_to_teach(model: Seq2Seq) -> TermStyle:
    assert model.tokenizer is not None
    if settings_of(model).fine_tuning_rate:
        return TermStyle.REPLACED  # an imported vocabulary has no tokens for an annotation
    sides = sides_of(model.tokenizer).both
    subwords = all(isinstance(side.vocabulary, SubwordVocabulary) for side in sides)
    return TermStyle.ANNOTATED if subwords else TermStyle.FORCED
