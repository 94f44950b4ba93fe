"""What `compile`, `fit`, a run and `train` choose for a model: its optimizer and its batches."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import keras
import numpy as np

from keras_seq2seq.backend.keras_optimizers import inner_optimizer, schedule_of
from keras_seq2seq.data.augmentation import CaseVariation, is_cased_prose
from keras_seq2seq.data.batches import BATCH_TOKENS, Batches, BatchOptions
from keras_seq2seq.data.copying import CopyPairs
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.short_strings import ShortStrings
from keras_seq2seq.data.speech import SpeechSampler
from keras_seq2seq.models.decoders.parallel import ParallelDecoder
from keras_seq2seq.models.greedy import greedy_outputs
from keras_seq2seq.models.interface import network_of, settings_of
from keras_seq2seq.models.speech import learn_speech
from keras_seq2seq.models.task import learn_task
from keras_seq2seq.models.transformer_stack import TransformerStack
from keras_seq2seq.objectives.optimizers import WarmupSchedule, make_optimizer
from keras_seq2seq.runtime.generator import SourceError
from keras_seq2seq.runtime.sources import AudioSources
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import sides_of

_WIDEST_FOR_MUON = 128  # its cost grows with the width's cube, and a step's only with the square
_MOST_WARMUP_EPOCHS, _FEWEST_WARMUP_STEPS = 3, 50
_FINE_TUNING_BATCH_TOKENS = 512
_WHISPER_BATCH_TOKENS = 3000  # positions: a minute of sound
_DEFAULTS: WeakSet[Any] = WeakSet()  # the optimizers that were chosen here


def default_optimizer(
    model: keras.Model, peak: float | None = None, accumulate: int = 1, muon: bool | None = None
) -> keras.optimizers.Optimizer:
    """Muon for a narrow Transformer that has learnt nothing yet, and else Adam."""
    pretrained = bool(settings_of(model).fine_tuning_rate)
    if muon is None:
        muon = not (pretrained or model.length_statistics.longest_source()) and all(
            isinstance(each, TransformerStack)
            and each.hidden_dim <= _WIDEST_FOR_MUON
            and each.variable_dtype == "float32"
            for each in (model.encoder, model.decoder)
        )
    adams = model.default_schedule()
    # Muon's updates have a bounded norm, so it bears a higher rate, and sooner.
    factor, warmup = (2.5, max(adams.warmup_steps // 3, 1)) if muon else (1, adams.warmup_steps)
    optimizer = make_optimizer(
        WarmupSchedule(peak or factor * adams.peak, warmup),
        averaging=not pretrained,  # a large model has no memory to spare
        muon=muon,
        gradient_accumulation_steps=accumulate if accumulate > 1 else None,
    )
    _DEFAULTS.add(optimizer)
    return optimizer


def has_unused_default_optimizer(model: keras.Model) -> bool:
    optimizer = inner_optimizer(model)
    return optimizer in _DEFAULTS and not optimizer.built


def shorten_warmup(model: keras.Model, steps_per_epoch: int) -> None:
    """Or the training on a small corpus would end before the default rate had risen."""
    if has_unused_default_optimizer(model):
        most = max(_MOST_WARMUP_EPOCHS * steps_per_epoch, _FEWEST_WARMUP_STEPS)
        schedule = schedule_of(model)
        schedule.warmup_steps = min(schedule.warmup_steps, most)


def default_batch_tokens(model: keras.Model, pairs: Iterable[Any]) -> int:
    hears = isinstance(network_of(model).space.sources, AudioSources)
    if settings_of(model).fine_tuning_rate:
        return _WHISPER_BATCH_TOKENS if hears else _FINE_TUNING_BATCH_TOKENS
    strings = None if hears else ShortStrings.of(pairs)
    return strings.batch_tokens if strings else BATCH_TOKENS


def training_batches(
    model: keras.Model, pairs: EncodedPairs, options: BatchOptions, steps: int | None = None
) -> Batches:
    """They teach what the model can learn of copying and of case. It also learns its task here."""
    learn_task(model, pairs)
    if options.pack is None and not network_of(model).can_pack:
        options = replace(options, pack=False)
    if pairs.has_clips:
        learn_speech(model, pairs)
        return Batches(pairs, options, steps=steps, speech=SpeechSampler(pairs, options.seed))
    rewritten = varied = None
    # The parallel decoder's search cannot force a term.
    if options.learn_copying and not isinstance(model.decoder, ParallelDecoder):
        rewritten = CopyPairs.of(pairs, _style_to_teach(model, pairs), options.seed)
    if options.vary_case and is_cased_prose(pairs):
        varied = CaseVariation(pairs, options.seed, rewritten.indices if rewritten else ())
    settings = settings_of(model)  # one that folds capitals goes on to, on any corpus
    settings.folds_capitals = bool(varied or options.vary_case and settings.folds_capitals)
    return Batches(pairs, options, rewritten, varied, steps)


def choose_term_style(model: keras.Model, batches: Batches) -> None:
    """Annotations are noise to a model until it has learnt them, and then it copies most terms."""
    if not (model.tokenizer and batches.rewritten and (probes := batches.rewritten.probes)):
        return
    try:
        outputs = greedy_outputs(model, [np.array(model.tokenizer.encode(x)) for x, _ in probes])
    except SourceError:  # the training will say what is wrong with the weights
        outputs = []
    copied = sum(term in output for (_, term), output in zip(probes, outputs, strict=False))
    learnt = copied > len(probes) / 2
    settings_of(model).term_style = TermStyle.ANNOTATED if learnt else TermStyle.FORCED


def _style_to_teach(model: keras.Model, pairs: EncodedPairs) -> TermStyle:
    if settings_of(model).fine_tuning_rate:
        return TermStyle.REPLACED  # an imported vocabulary has no tokens for an annotation
    sides = sides_of(pairs.tokenizer).both
    subwords = all(isinstance(side.vocabulary, SubwordVocabulary) for side in sides)
    return TermStyle.ANNOTATED if subwords else TermStyle.FORCED
