"""How a model comes by its task, and by the search options that follow from that."""

from collections.abc import Mapping
from typing import Any

import keras

from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.pair_sample import PairSample
from keras_seq2seq.errors import InputError, first_few
from keras_seq2seq.models.interface import manifest_of, network_of, settings_of
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.text.languages import Languages, lacks_language
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

FOLLOW_THE_PAIRS = ("task", "split_sentences", "protect")  # unless the user has set them
_FEW_PAIRS = 50  # too few to change a task that the model has


def set_defaults(model: keras.Model, options: Mapping[str, Any]) -> None:
    """`set_search_defaults`, for choices that are not the user's."""
    settings, manifest = settings_of(model), manifest_of(model).with_defaults(options)
    kept = settings.set_by_user - {"task", *(x for x in options if options[x] is not None)}
    earlier = {name: getattr(settings.search_defaults, name) for name in kept}
    settings.search_defaults = manifest.defaults.replace(**earlier)
    settings.needs_language = manifest.needs_language
    if manifest.tokenizer is not model.tokenizer:
        model.tokenizer = manifest.tokenizer
        network_of(model).take_sources(manifest.sources)


def learn_task(model: keras.Model, pairs: EncodedPairs) -> None:
    """Sets the task, what follows from it, and whether the model needs a target language."""
    tokenizer, settings = model.tokenizer, settings_of(model)
    if tokenizer is None or not pairs.sources.tokenized:
        return  # a model of vectors transcribes from the start
    check_language(model)
    sample = PairSample.of(pairs)
    settings.needs_language = sample.tagged and lacks_language(tokenizer)

    task = Task(settings.search_defaults.task)
    if task != Task.MAP and len(sample.pairs) < _FEW_PAIRS:
        return
    if "task" not in settings.set_by_user:
        task = sample.task() or task
    found: dict[str, Any] = {"task": task, **task.defaults}
    found["split_sentences"] = found["split_sentences"] and _may_split(tokenizer, sample)
    found["protect"] = found["protect"] and not sample.is_escaped
    settled = {*settings.set_by_user, *network_of(model).decoding.fixed_options}
    set_defaults(model, {name: value for name, value in found.items() if name not in settled})


def check_language(model: keras.Model) -> None:
    """Training would file every target under the language that the tokenizer falls back on."""
    if settings_of(model).needs_language and (languages := Languages.of(model.tokenizer)).forced:
        raise InputError(
            "This model must be told the language of the targets that it trains on. Give "
            "--target-language, or call model.set_search_defaults(target_language=...) before "
            f"you make batches. It has {first_few(languages.codes)}."
        )


def _may_split(tokenizer: Tokenizer, sample: PairSample) -> bool:
    """Not after paragraphs. A special token would reach only the sentence that it stands in."""
    tags = Languages.of(tokenizer).tokens.values()
    only_tags = all(token in tags for token in sides_of(tokenizer).special_tokens)
    return only_tags and not sample.has_paragraphs
